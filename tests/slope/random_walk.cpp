#include "random_walk.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope::testing {
namespace {

struct Walker {
  Polyline points;
  double factor = HUGE_VAL;
};

class Walks {
 public:
  Walks(const Section& section, double min_depth)
      : geometry_(section), section_(geometry_.local), given_(section), min_depth_(min_depth) {}

  // Down from the ground, along the middle or the floor of a layer or else through the soil, and up again.
  Polyline start() {
    const Polyline& ground = section_.ground;
    const double size = geometry_.scale * std::pow(2, random_.uniform(-3, 3.5));
    const double corner = ground[1 + random_.below(std::ssize(ground) - 2)].x;
    const double left = corner - (random_.below(4) == 0 ? 0 : size * random_.uniform(-0.3, 1));
    const double right = left + size;
    const double a = left + size * random_.uniform(0.01, 0.5);
    const double b = right - size * random_.uniform(0.01, 0.5);
    const std::size_t layer = random_.below(std::ssize(section_.layers));
    const double depth = size * random_.uniform(0.02, 0.3);
    const auto low = [&](double x) {
      const double chord = std::lerp(height_at(ground, left), height_at(ground, right), (x - left) / size);
      return Point{x, layer == 0 ? chord - depth : height_at(section_.layers[layer].top, x)};
    };
    Polyline points{{left, 0}, low(a)};
    for (const Point& bend : section_.layers[layer].top) {
      if (a < bend.x && bend.x < b) points.push_back(bend);
    }
    points.insert(points.end(), {low(b), {right, 0}});
    return points;
  }

  Polyline step(Polyline points) {
    const double size = (points.back().x - points.front().x) * std::pow(2, random_.uniform(-10, -2));
    const auto jitter = [&] { return size * random_.normal(); };
    const std::size_t i = random_.below(std::ssize(points));
    const bool inner = i > 0 && i + 1 < points.size();
    const auto slide_along = [&](const Point& other) {
      const double share = jitter() / std::hypot(other.x - points[i].x, other.y - points[i].y);
      points[i] = {std::lerp(points[i].x, other.x, share), std::lerp(points[i].y, other.y, share)};
    };
    const std::int64_t move = random_.below(8);
    if (move == 0 && i > 0 && points.size() < 16) {
      const double x = std::lerp(points[i - 1].x, points[i].x, random_.uniform(0.05, 0.95));
      points.insert(points.begin() + i, {x, height_at(points, x) - 0.2 * std::abs(jitter())});
    } else if (move == 1 && inner) {
      points.erase(points.begin() + i);
    } else if (move == 2 && inner) {
      slide_along(points[random_.below(2) == 0 ? i - 1 : i + 1]);
    } else if (move == 3 && inner) {
      points[i].x += jitter();
      const auto gap = [&](const Layer& layer) {
        return std::abs(height_at(layer.top, points[i].x) - points[i].y);
      };
      points[i].y = height_at(std::ranges::min_element(std::span(section_.layers).subspan(1), {}, gap)->top,
                              points[i].x);
    } else if (move == 4 && inner) {
      // One limb moves along the piece that joins it to the rest.
      const bool left = random_.below(2) == 0;
      const Point before = points[i];
      slide_along(points[left ? i + 1 : i - 1]);
      for (std::size_t k = left ? 0 : i + 1; k < (left ? i : points.size()); ++k)
        points[k].x += points[i].x - before.x;
    } else {
      points[i] = {points[i].x + jitter(), points[i].y + 0.5 * jitter()};
    }
    return points;
  }

  // Each walker takes the polyline that is proposed for it, if that is lower.
  void try_out(std::vector<Walker>& walkers, std::vector<Polyline> proposals, int slices) const {
    for (Polyline& points : proposals) {
      for (Point* end : {&points.front(), &points.back()}) {
        end->x = std::clamp(end->x, 0.0, section_.ground.back().x);
        end->y = height_at(section_.ground, end->x);
      }
      if (!is_admissible(points)) points.clear();
    }
    detail::ParameterTable table(given_, walkers.size());
    for (std::size_t i = 0; i < walkers.size(); ++i) table.set(i, given_);
    const auto solved_by = [&](Method method) {
      std::vector<Slip> slips(walkers.size());
      detail::solve_on_polylines(Executor::host(1),
                                 {geometry_, {}, table, {.slices = slices, .min_depth = min_depth_}}, method,
                                 proposals, slips);
      return slips;
    };
    const std::vector<Slip> roots = solved_by(Method::spencer);
    const std::vector<Slip> sheared = solved_by(Method::janbu_sheared);
    for (std::size_t i = 0; i < walkers.size(); ++i) {
      const double factor =
          std::fmin(roots[i].factor_of_safety + 3 * roots[i].shortfall, 1.03 * sheared[i].factor_of_safety);
      if (factor < walkers[i].factor) walkers[i] = {std::move(proposals[i]), factor};
    }
  }

 private:
  [[nodiscard]] bool is_admissible(const Polyline& points) const {
    if (points.back().x - points.front().x < 0.01 * geometry_.scale) return false;
    for (std::size_t i = 1; i < points.size(); ++i) {
      const auto slope = [&](std::size_t k) {
        return (points[k].y - points[k - 1].y) / (points[k].x - points[k - 1].x);
      };
      if (points[i].x <= points[i - 1].x || std::abs(slope(i)) > 3.732 || points[i].y < geometry_.base)
        return false;
      if (i == 1) continue;
      const auto has_it = [&](const Layer& layer) {
        const auto bend = std::ranges::find(layer.top, points[i - 1].x, &Point::x);
        if (bend == layer.top.end() || bend->y != points[i - 1].y) return false;
        return bend->y >
               (height_at(layer.top, bend->x - 0.01) + height_at(layer.top, bend->x + 0.01)) / 2 + 1e-9;
      };
      if (slope(i) * slope(i - 1) < -1 ||
          (slope(i) < slope(i - 1) - 1e-9 && std::ranges::none_of(section_.layers, has_it)))
        return false;
    }
    return true;
  }

  detail::Geometry geometry_;
  const Section& section_;
  const Section& given_;
  double min_depth_;
  Random random_{7};
};

}  // namespace

// Each stage takes an equal share of the tries, and leaves the better third of the walkers to the next.
double lowest_by_random_walks(const Section& section, double min_depth, int tries) {
  constexpr int stages = 5;
  Walks walks(section, min_depth);
  std::vector<Walker> walkers(162);
  for (int stage = 0; stage < stages; ++stage) {
    const int slices = stage + 1 == stages ? 50 : 16;
    std::vector<Polyline> proposals(walkers.size());
    for (std::size_t i = 0; stage > 0 && i < walkers.size(); ++i) {
      proposals[i] = walkers[i].factor < HUGE_VAL ? walkers[i].points : walks.start();
      walkers[i].factor = HUGE_VAL;
    }
    if (stage > 0) walks.try_out(walkers, proposals, slices);
    for (int step = 0; step < tries / stages / std::ssize(walkers); ++step) {
      for (std::size_t i = 0; i < walkers.size(); ++i)
        proposals[i] =
            stage == 0 || walkers[i].points.empty() ? walks.start() : walks.step(walkers[i].points);
      walks.try_out(walkers, proposals, slices);
    }
    std::ranges::stable_sort(walkers, {}, &Walker::factor);
    if (stage > 0) walkers.resize(walkers.size() / 3);
  }
  return walkers.front().factor;
}

}  // namespace hotloop::slope::testing
