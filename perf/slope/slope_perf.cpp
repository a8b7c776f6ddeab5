#include "hotloop/slope/slope.hpp"

#include <cmath>

#include "hotloop/core/random.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

using slope::Method;

// The uniform 1:2 slope of the ACADS review (Giam and Donald, 1989), whose factor by Bishop is 0.985.
slope::Section uniform_section() {
  return {.ground = {{0, 25}, {30, 25}, {50, 35}, {90, 35}}, .base_elevation = 20, .layers = {{20, 3, 19.6}}};
}

// Four benches, four soils, water and a load.
slope::Section benched_section() {
  return {
      .ground =
          {{0, 0}, {40, 0}, {50, 8}, {55, 8}, {65, 16}, {70, 16}, {80, 24}, {85, 24}, {95, 32}, {160, 32}},
      .base_elevation = -20,
      .layers = {{19, 12, 33},
                 {20, 20, 28, {{0, 15}, {160, 22}}},
                 {18, 4, 16, {{0, -2}, {160, 3}}},
                 {22, 40, 36, {{0, -3}, {160, 2}}}},
      .piezometric_line = {{0, 2}, {45, 2}, {160, 14}},
      .water_unit_weight = 9.81,
      .strip_loads = {{98, 106, 40}}};
}

// Items are valid circles. They come in random order, so neighbouring lanes have little in common.
template <Method Chosen>
void slope_circles(benchmark::State& state) {
  const Executor where = executor();
  const Index count = where.is_device() ? 4'000'000 : 100'000;
  Random random(0);
  std::vector<double> rows;
  for (Index i = 0; i < count; ++i) {
    const double yc = random.uniform(38, 58);
    rows.insert(rows.end(), {random.uniform(28, 44), yc, yc - random.uniform(20.5, 28.5)});
  }
  const Array circles = Array(rows.data(), {count, 3}).to(where.memory());
  const Array factors = Array::empty(DType::float64, {count}, where.memory());
  const slope::Section section = uniform_section();
  const auto solve = [&] {
    return slope::factors_of_safety(where, section, circles, factors, {.method = Chosen});
  };
  measure(state, {.items = solve().valid}, solve);
  double lowest = HUGE_VAL;
  for (const double factor : factors.to_vector<double>()) lowest = std::fmin(lowest, factor);
  check(state, lowest > 0.93 && lowest < 1, "the lowest factor is wrong");
}
HOTLOOP_BENCHMARK(slope_circles<Method::ordinary>);
HOTLOOP_BENCHMARK(slope_circles<Method::bishop>);
HOTLOOP_BENCHMARK(slope_circles<Method::spencer>);

template <Method Chosen>
void slope_search(benchmark::State& state) {
  const bool benched = state.range(0) == 1;
  slope::Section section = benched ? benched_section() : uniform_section();
  section.search_for = slope::SearchFor::circles;
  slope::Result result = slope::analyze(executor(), section, {.method = Chosen});
  measure(state, {.items = result.circles.valid},
          [&] { result = slope::analyze(executor(), section, {.method = Chosen}); });
  section.circle = result.circle;
  const double expected =
      benched ? slope::analyze(executor(), section, {.method = Chosen, .slices = 1000}).factor_of_safety
              : 0.985;
  check(state, std::abs(result.factor_of_safety / expected - 1) < 2e-3, "the factor is wrong");
}
HOTLOOP_BENCHMARK(slope_search<Method::bishop>)->ArgName("benched")->Arg(0)->Arg(1);
HOTLOOP_BENCHMARK(slope_search<Method::spencer>)->ArgName("benched")->Arg(0)->Arg(1);

// The default search, of circles and polylines. Items are polylines.
void slope_search_of_both_kinds(benchmark::State& state) {
  slope::Section section = state.range(0) == 1 ? benched_section() : uniform_section();
  slope::Result result = slope::analyze(executor(), section);
  measure(state, {.items = result.polylines.valid}, [&] { result = slope::analyze(executor(), section); });
  check(state, result.polyline_factor < 1.01 * result.circle_factor, "the polyline is safer than the circle");
}
HOTLOOP_BENCHMARK(slope_search_of_both_kinds)->ArgName("benched")->Arg(0)->Arg(1);

// Items are samples.
void slope_monte_carlo(benchmark::State& state) {
  const bool fixed = state.range(0) == 1;
  const Index samples = fixed ? 100'000 : (executor().is_device() ? 20'000 : 100);
  slope::Section section = uniform_section();
  slope::Options options{.circles_only = true};
  if (fixed) slope::fix_critical_circle(executor(), section, options);
  const std::vector<slope::RandomVariable> variables{
      {"cohesion", slope::Distribution::lognormal, 3, 0.5},
      {"friction_angle_deg", slope::Distribution::normal, 19.6, 1}};
  slope::Reliability reliability;
  measure(state, {.items = samples}, [&] {
    reliability =
        reliability_of(analyze_trials(executor(), section, random_trials(variables, samples), options).slips);
  });
  check(state, std::abs(reliability.mean - 0.985) < 0.02, "the mean factor is wrong");
}
HOTLOOP_BENCHMARK(slope_monte_carlo)->ArgName("fixed_circle")->Arg(0)->Arg(1);

}  // namespace
}  // namespace hotloop::perf
