#pragma once

#include <compare>
#include <vector>

#include "hotloop/slope/detail/geometry.hpp"

namespace hotloop::slope::detail {

/// The two ends of a family of arcs. Each is a *station*: a distance along the ground.
struct Window {
  double left = 0;
  double right = 0;
  int direction = 0;    ///< 1 if the mass must slide to the left, -1 to the right, 0 either way.
  double reach = 0.21;  ///< How far the ends of its neighbours lie from its own, as a share of its length.

  auto operator<=>(const Window&) const = default;
  /// The same arcs, whatever their reach.
  bool operator==(const Window& other) const {
    return left == other.left && right == other.right && direction == other.direction;
  }
};

/// Where a search starts. It depends on the shape of the section alone, so trials share it.
struct Survey {
  std::vector<Window> windows;  ///< In order.
  std::vector<double>
      stops;    ///< In order, the ends of the ground and the stations where the factor has a kink.
  Range entry;  ///< Stations.
  Range exit;
};

/// Windows of every size, from the whole section down to each of its details, around everything that could
/// start a slide. Featureless ground gets only large ones, so its length costs next to nothing.
Survey plan_survey(const Geometry& geometry, const Options& options);

}  // namespace hotloop::slope::detail
