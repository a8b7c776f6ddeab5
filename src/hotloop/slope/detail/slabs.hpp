#pragma once

// A crack that just reaches a seam frees a slab with no strong soil to shear at its head. That minimum is too
// narrow for a search to find, since a slab that is a little shorter has no crack. So these are drawn
// outright.

#include "hotloop/slope/detail/mouths.hpp"

namespace hotloop::slope::detail {

inline constexpr int slabs_per_mouth = 28;

/// One of the slabs from a mouth to where its seam first lies as deep as a crack. It is empty if there is no
/// such place within the mouth's `entry`.
Polyline slab_to_crack(const Geometry& geometry, const Mouth& mouth, int slab, double crack_depth);

}  // namespace hotloop::slope::detail
