#include "brute_force.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hotloop/core/random.hpp"

namespace hotloop::slope::testing {
namespace {

double log_uniform(Random& random, double low, double high) {
  return low * std::pow(high / low, random.uniform());
}

bool chance(Random& random, double probability) { return random.uniform() < probability; }

Polyline random_ground(Random& random) {
  Polyline ground{{0, 0}};
  const auto go = [&](double run, double rise) {
    ground.push_back({ground.back().x + run, ground.back().y + rise});
  };
  const auto flat = [&] {
    go(chance(random, 0.25) ? log_uniform(random, 100, 3000) : random.uniform(10, 60), 0);
  };
  const auto face = [&](double rise) {
    const double degrees = chance(random, 0.25) ? random.uniform(60, 89.9) : random.uniform(12, 55);
    go(std::abs(rise) / std::tan(degrees * std::numbers::pi / 180), rise);
  };
  flat();
  const std::int64_t kind = random.below(5);
  const std::int64_t faces = kind == 1 ? 2 + random.below(4) : 1;
  for (int i = 0; i < faces; ++i) {
    if (i > 0) go(log_uniform(random, 1, 40), 0);
    face(log_uniform(random, 2, 20) * (kind == 3 ? -1 : 1));
  }
  if (kind == 2 || kind == 3) {
    go(log_uniform(random, 2, 30), 0);
    face(-ground.back().y * random.uniform(0.5, 1.3));
  }
  for (int i = 0; kind == 4 && i < 10; ++i) {
    const double run = random.uniform(1, 9);
    go(run, run * random.uniform(-0.25, 0.9));
  }
  flat();
  return ground;
}

Layer random_soil(Random& random) {
  const double unit_weight = random.uniform(16, 23);
  if (chance(random, 0.2)) return {unit_weight, random.uniform(15, 90), 0};
  if (chance(random, 0.12)) return {unit_weight, 0, random.uniform(28, 42)};
  return {unit_weight, log_uniform(random, 1, 50), random.uniform(12, 38)};
}

// A line across the section that wanders round a level under the sloping part.
Polyline random_line(Random& random, const Polyline& ground, double level, double wander) {
  const double from = ground[1].x - 8;
  const double to = ground[ground.size() - 2].x + 8;
  const double dip = wander * random.uniform(-1, 1);
  Polyline line{{0, level - dip}};
  for (int i = 0; i < 4; ++i) {
    line.push_back(
        {std::lerp(from, to, i / 3.0), level + dip * (i / 1.5 - 1) + wander * random.uniform(-0.3, 0.3)});
  }
  line.push_back({ground.back().x, level + dip});
  return line;
}

void add_random_layers(Random& random, Section& section, double highest) {
  section.layers = {random_soil(random)};
  double level = highest;
  for (std::int64_t i = random.below(4); i > 0; --i) {
    level = std::lerp(level, section.base_elevation.value_or(0), random.uniform(0.1, 0.7));
    Layer layer = random_soil(random);
    layer.top = random_line(random, section.ground, level, chance(random, 0.5) ? 0 : random.uniform(0, 5));
    const Polyline& above = section.layers.back().top;
    for (std::size_t k = 0; k < above.size(); ++k) layer.top[k].y = std::min(layer.top[k].y, above[k].y);
    if (chance(random, 0.35)) {
      section.layers.push_back({18, random.uniform(0, 8), random.uniform(5, 16), layer.top});
      const double thickness = log_uniform(random, 0.05, 1.5);
      for (Point& point : layer.top) point.y -= thickness;
    }
    section.layers.push_back(layer);
  }
}

// Circles through two places on the ground, of which one or both are often corners.
Circle random_circle(Random& random, const Section& section, const std::vector<double>& breaks) {
  const Polyline& ground = section.ground;
  const double size =
      log_uniform(random, 0.2, chance(random, 0.9) ? 150 : ground.back().x - ground.front().x);
  const std::size_t piece = random.below(std::ssize(breaks) - 1);
  const auto near = [&](double x) {
    return std::clamp(x + size * random.uniform(-1, 1), ground.front().x, ground.back().x);
  };
  double a = chance(random, 0.4) ? random.uniform(breaks[piece], breaks[piece + 1])
                                 : breaks[piece + random.below(2)];
  const double b = near(a);
  if (chance(random, 0.5)) a = near(a);
  const Point p{std::min(a, b), height_at(ground, std::min(a, b))};
  const Point q{std::max(a, b), height_at(ground, std::max(a, b))};
  const double widest = std::numbers::pi / 2 - std::abs(std::atan2(q.y - p.y, q.x - p.x));
  const double half_angle = widest * std::min(1.0, random.uniform(0.02, 1.1));
  const double reach = 0.5 / std::tan(half_angle);
  return {(p.x + q.x) / 2 - reach * (q.y - p.y), (p.y + q.y) / 2 + reach * (q.x - p.x),
          std::hypot(q.x - p.x, q.y - p.y) / 2 / std::sin(half_angle)};
}

// Keeps the circle's lowest point, or its distance from a corner of the ground, more often than chance would.
Circle nearby_circle(Random& random, const Section& section, const Circle& circle, double spread) {
  const auto jitter = [&] { return spread * circle.radius * random.uniform(-1, 1); };
  Circle moved{circle.xc + jitter(), circle.yc + jitter(), 0};
  const auto gap = [&](const Point& p) {
    return std::abs(std::hypot(p.x - circle.xc, p.y - circle.yc) - circle.radius);
  };
  const Point pivot = std::ranges::min(section.ground, {}, gap);
  moved.radius =
      circle.radius + (chance(random, 0.5) ? moved.yc - circle.yc
                                           : std::hypot(pivot.x - moved.xc, pivot.y - moved.yc) -
                                                 std::hypot(pivot.x - circle.xc, pivot.y - circle.yc));
  if (chance(random, 0.5)) moved.radius += jitter() * random.uniform();
  return moved;
}

std::vector<double> factors_of(const Section& section, const Options& options,
                               const std::vector<Circle>& circles) {
  std::vector<double> factors(circles.size());
  factors_of_safety(Executor(), section, Array(&circles.front().xc, {std::ssize(circles), 3}), factors,
                    options);
  for (std::size_t i = 0; i < circles.size(); ++i) {
    const bool is_cut = circles[i].yc - circles[i].radius < section.base_elevation.value_or(-HUGE_VAL);
    if (is_cut || std::isnan(factors[i])) factors[i] = HUGE_VAL;
  }
  return factors;
}

}  // namespace

Section random_section(std::uint64_t seed) {
  Random random(seed);
  Section section{.ground = random_ground(random)};
  const auto [lowest, highest] = std::ranges::minmax(section.ground, {}, &Point::y);
  section.base_elevation = lowest.y - (chance(random, 0.1) ? 0 : log_uniform(random, 1, 40));
  add_random_layers(random, section, highest.y);
  if (chance(random, 0.35)) {
    section.water_unit_weight = 9.81;
    const double pond = std::lerp(lowest.y, highest.y, random.uniform(-0.5, 0.7));
    const double share = random.uniform(0, 0.8);
    for (const Point& p : section.ground)
      section.piezometric_line.push_back({p.x, pond + share * std::max(0.0, p.y - pond)});
  } else if (chance(random, 0.2)) {
    section.ru = random.uniform(0, 0.4);
  }
  if (chance(random, 0.25)) section.seismic_kh = random.uniform(0, 0.25);
  while (chance(random, 0.3)) {
    const double from =
        random.uniform(section.ground[1].x - 5, section.ground[section.ground.size() - 2].x + 8);
    section.strip_loads.push_back({from, from + log_uniform(random, 1, 15), log_uniform(random, 5, 150)});
  }
  return section;
}

Section random_seam_section(std::uint64_t seed) {
  Random random(seed, 1);
  Section section = random_section(seed);
  const auto [lowest, highest] = std::ranges::minmax(section.ground, {}, &Point::y);
  const double height = highest.y - lowest.y;
  const auto soil = [&](const Polyline& top) {
    return Layer{random.uniform(17, 22), height * random.uniform(0.8, 3.5), random.uniform(15, 36), top};
  };
  section.base_elevation = lowest.y - height * random.uniform(0.7, 2);
  section.layers = {soil({})};
  const double wander = chance(random, 0.3) ? 0 : height * random.uniform(0, 0.35);
  Polyline line = random_line(random, section.ground, lowest.y + height * random.uniform(-0.4, 0.5), wander);
  for (int seams = chance(random, 0.3) ? 2 : 1; seams > 0; --seams) {
    const double cohesion = chance(random, 0.5) ? 0 : height * random.uniform(0, 0.8);
    section.layers.push_back({18, cohesion, random.uniform(cohesion > 0 ? 0 : 8, 16), line});
    const double thickness = log_uniform(random, 0.02, 1.5);
    for (Point& point : line) point.y -= thickness;
    section.layers.push_back(soil(line));
    const double gap = height * random.uniform(0.1, 0.4);
    for (Point& point : line) point.y -= gap;
  }
  return section;
}

Section densely_surveyed(Section section, double roughness) {
  constexpr int steps = 197;
  Random random(5);
  const Polyline drawn = section.ground;
  const double from = std::max(drawn[1].x - 15, drawn.front().x + 1);
  const double to = std::min(drawn[drawn.size() - 2].x + 15, drawn.back().x - 1);
  section.ground = {drawn.front()};
  for (int i = 0; i <= steps; ++i) {
    const double x = std::lerp(from, to, (i + random.uniform(-0.3, 0.3)) / steps);
    section.ground.push_back({x, height_at(drawn, x) + random.uniform(0, roughness)});
  }
  section.ground.push_back(drawn.back());
  return section;
}

Lowest brute_force(const Section& section, const Options& options, int circles) {
  constexpr int starts = 12;
  constexpr int stages = 20;
  Random random(1);
  const std::vector<double> breaks = break_points(section);
  std::vector<Lowest> best(starts, {HUGE_VAL, {}});
  std::vector<Circle> batch(circles);
  for (int stage = 0; stage <= stages; ++stage) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i] = stage == 0 ? random_circle(random, section, breaks)
                            : nearby_circle(random, section, best[i * starts / batch.size()].circle,
                                            0.2 * std::pow(0.75, stage));
    }
    const std::vector<double> factors = factors_of(section, options, batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      Lowest& kept = best[i * starts / batch.size()];
      if (factors[i] < kept.factor) kept = {factors[i], batch[i]};
    }
    batch.resize(circles / stages);
  }
  return std::ranges::min(best, {}, &Lowest::factor);
}

}  // namespace hotloop::slope::testing
