#pragma once

#include "hotloop/slope/detail/geometry.hpp"

namespace hotloop::slope::detail {

/// The part of a section's `surface` that is underground, in the frame of its geometry. Throws, and names the
/// point at fault, unless that cuts off one mass that can move.
Polyline underground_part(const Section& section, const Geometry& geometry);

}  // namespace hotloop::slope::detail
