#pragma once

#include <vector>

#include "hotloop/slope/detail/geometry.hpp"

namespace hotloop::slope::detail {

/// A place where a seam may be pressed out or slid along to the left, and the limits of the blocks that are
/// tried there.
struct Mouth {
  Point on_floor;
  int roof, floor;    ///< Lines of the geometry.
  Range exit, entry;  ///< In x.
  double reach;       ///< The longest block.
};

/// Wherever the top of a layer goes under the ground, or passes shallowly under the toe of a face. They
/// depend on the shape of the section alone, so trials share them.
std::vector<Mouth> find_mouths(const Geometry& geometry, const Options& options);

}  // namespace hotloop::slope::detail
