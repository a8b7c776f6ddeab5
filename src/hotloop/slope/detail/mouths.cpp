#include "hotloop/slope/detail/mouths.hpp"

#include <algorithm>
#include <functional>

namespace hotloop::slope::detail {
namespace {

// A seam may be drawn as this many layers.
constexpr int most_layers = 8;

// A place along a roof, with the thickest cover that lies on it from there to its next outcrop.
struct Spot {
  double x, cover;
  double bend = 0;  // The rise in the slope of the ground.
};

std::vector<Spot> outcrops_and_toes(const Polyline& ground, const Polyline& roof, double hair) {
  std::vector<Spot> spots;
  std::vector<Spot> toes;
  const std::vector<double> xs = corners_and_crossings(ground, roof);
  double thickest = 0;
  for (auto x = xs.rbegin(); x != xs.rend(); ++x) {
    const double cover = height_at(ground, *x) - height_at(roof, *x);
    if (cover < hair && thickest > 0) spots.push_back({*x, thickest});
    thickest = cover < hair ? 0 : std::max(thickest, cover);
    if (cover < hair || cover > 0.7 * thickest) continue;
    // Over a long step, so that the noise of a survey makes no toes.
    const double step = thickest / 4;
    const double bend =
        height_at(ground, *x + step) - 2 * height_at(ground, *x) + height_at(ground, *x - step);
    if (bend > 0.3 * step) toes.push_back({*x, thickest, bend / step});
  }
  std::ranges::stable_sort(toes, std::greater{}, &Spot::bend);
  for (const Spot& toe : toes) {
    const auto is_near = [&](const Spot& other) {
      return other.bend > 0 && std::abs(other.x - toe.x) < toe.cover / 4;
    };
    if (std::ranges::none_of(spots, is_near)) spots.push_back(toe);
  }
  return spots;
}

}  // namespace

std::vector<Mouth> find_mouths(const Geometry& geometry, const Options& options) {
  const Polyline& ground = geometry.local.ground;
  const int layers = static_cast<int>(geometry.local.layers.size());
  const double hair = shortest_slide * geometry.scale;
  const Range exits = geometry.x_within(options.exit);
  const Range entries = geometry.x_within(options.entry);
  std::vector<Mouth> mouths;
  for (int roof = 1; roof < layers; ++roof) {
    const Polyline& top = geometry.local.layers[roof].top;
    for (const Spot& spot : outcrops_and_toes(ground, top, hair)) {
      for (int floor = roof + 1; floor <= std::min(layers, roof + most_layers); ++floor) {
        const Polyline line = geometry.line(floor);
        const auto depth_at = [&](double x) { return height_at(ground, x) - height_at(line, x); };
        const double bottom = height_at(line, spot.x);
        const double thickness = std::min(height_at(top, spot.x) - bottom, depth_at(spot.x));
        // Under a thinner cover, a layer fails as deep soil does.
        if (thickness < hair || thickness > 4 * spot.cover || bottom < geometry.base) continue;
        double first = spot.x - 4 * depth_at(spot.x);
        for (const double x : corners_and_crossings(ground, line)) {
          if (x < spot.x && depth_at(x) < hair) first = std::max(first, x);
        }
        // A toe needs some length, even on a vertical face.
        const double x = std::max(spot.x, first + hair);
        const Range exit{std::max(first, exits.from), std::min(spot.x, exits.to)};
        if (exit.from > exit.to) continue;
        mouths.push_back({{x, height_at(line, x)}, roof, floor, exit, entries, 4 * (spot.cover + thickness)});
      }
    }
  }
  return mouths;
}

}  // namespace hotloop::slope::detail
