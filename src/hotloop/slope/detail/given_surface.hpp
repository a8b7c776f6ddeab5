#pragma once

#include "hotloop/slope/detail/geometry.hpp"

namespace hotloop::slope::detail {

/// The geometry in which a method solves a surface. A block for `squeezing` must move to the left there.
Geometry geometry_for(const Section& section, std::optional<Method> method, const Polyline& surface);

/// The part of a section's `surface` that is underground, or all of a block, in the frame of its geometry.
/// Throws, and names the point at fault, unless that cuts off one mass that can move.
Polyline underground_part(const Section& section, std::optional<Method> method, const Geometry& geometry);

}  // namespace hotloop::slope::detail
