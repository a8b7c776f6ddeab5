#include "hotloop/slope/detail/slabs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace hotloop::slope::detail {
namespace {

// A slab follows the floor for a share of its way, and then rises to a share of the seam's thickness. With no
// share on the floor, it goes straight from its exit.
struct Path {
  double along, rise;
};
constexpr std::array<Path, 7> paths{
    {{0.5, 0}, {0, 0.5}, {0.5, 0.5}, {0.8, 0.5}, {0, 0.999}, {0.5, 0.999}, {0.8, 0.999}}};
constexpr std::array exit_shares{0.0, 0.3, 0.55, 0.7};
static_assert(paths.size() * exit_shares.size() == slabs_per_mouth);

}  // namespace

Polyline slab_to_crack(const Geometry& geometry, const Mouth& mouth, int slab, double crack_depth) {
  const Path& path = paths.at(slab % paths.size());
  const Polyline& ground = geometry.local.ground;
  const Polyline floor = geometry.line(mouth.floor);
  const Polyline& roof = geometry.local.layers[mouth.roof].top;
  const auto level = [&](double x) { return std::lerp(height_at(floor, x), height_at(roof, x), path.rise); };
  // The foot goes a hair deeper, so that rounding cannot close the crack.
  const auto lack = [&](double x) {
    return crack_depth + 1e-6 * geometry.scale - height_at(ground, x) + level(x);
  };
  const auto first = std::ranges::upper_bound(geometry.panels, mouth.on_floor.x, {}, &Panel::right);
  const auto panel =
      std::find_if(first, geometry.panels.end(), [&](const Panel& p) { return lack(p.right) < 0; });
  if (lack(mouth.on_floor.x) <= 0 || panel == geometry.panels.end()) return {};
  const double left = std::max(panel->left, mouth.on_floor.x);
  const double foot = std::lerp(left, panel->right, lack(left) / (lack(left) - lack(panel->right)));
  if (foot < mouth.entry.from || foot > mouth.entry.to) return {};

  const double heel = std::lerp(mouth.on_floor.x, foot, path.along);
  const double exit = std::lerp(mouth.exit.from, mouth.exit.to, exit_shares.at(slab / paths.size()));
  Polyline points{{exit, height_at(ground, exit)}, {foot, level(foot)}};
  if (path.along > 0) points.insert(points.begin() + 1, {mouth.on_floor, {heel, height_at(floor, heel)}});
  return above(points, floor);
}

}  // namespace hotloop::slope::detail
