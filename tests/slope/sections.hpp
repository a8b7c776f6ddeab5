#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/slope/slope.hpp"
#include "support/executors.hpp"

namespace hotloop::slope::testing {

using hotloop::testing::all_executors;
using hotloop::testing::fails_with;

inline constexpr std::array all_methods{Method::ordinary,         Method::ordinary_effective_weight,
                                        Method::bishop,           Method::janbu_simplified,
                                        Method::janbu_corrected,  Method::spencer,
                                        Method::morgenstern_price};

// Sanitizers slow the lanes twentyfold, and need no statistics.
#ifdef __SANITIZE_ADDRESS__
inline constexpr std::uint64_t random_sections = 3;
#else
inline constexpr std::uint64_t random_sections = 30;
#endif

inline double tan_deg(double degrees) { return std::tan(degrees * std::numbers::pi / 180); }

/// 10 high, with its toe at (30, 0).
inline Section uniform_slope(double degrees, const Layer& soil) {
  return {.ground = {{0, 0}, {30, 0}, {30 + 10 / tan_deg(degrees), 10}, {100, 10}},
          .base_elevation = -10,
          .layers = {soil}};
}

/// Three soils, of which one pinches out, with a pond, seepage, two loads and an earthquake.
inline Section busy_slope() {
  return {.ground = {{0, 0}, {20, 0}, {30, 6}, {34, 6}, {44, 12}, {80, 13}},
          .base_elevation = -9,
          .layers = {{18, 8, 31},
                     {20, 14, 22, {{0, 3}, {40, 5}, {80, 9}}},
                     {17, 20, 14, {{0, -1}, {30, -2}, {50, 6}, {80, 1}}}},
          .piezometric_line = {{0, 2}, {24, 2}, {45, 6}, {80, 8}},
          .water_unit_weight = 9.81,
          .seismic_kh = 0.08,
          .strip_loads = {{45, 50, 25}, {31, 47, 6}}};
}

/// A weak seam that dips out of a wet slope. It fails, although every circle has a factor above 1.1.
inline Section seamed_slope() {
  return {.ground = {{0, 0}, {25, 0}, {49, 12}, {70, 12}},
          .base_elevation = -12,
          .layers = {{19, 28, 20}, {19, 0, 10, {{0, -9}, {70, 10}}}, {19, 28, 20, {{0, -9.6}, {70, 9.4}}}},
          .piezometric_line = {{0, 0}, {25, 0}, {48, 8}, {70, 10.5}},
          .water_unit_weight = 9.81};
}

/// The busy slope with a wet crack, a line load, a load that varies, an anchor and a nail.
inline Section equipped_slope() {
  Section section = busy_slope();
  section.strip_loads[0].pressure_to = 60;
  section.line_loads = {{42, 90, -25}};
  section.reinforcement = {{{25, 3}, {60, -4}, 120, true}, {{39, 9}, {65, 4}, 80, false}};
  section.tension_crack = {2.5, 1.5};
  return section;
}

inline Section with_circle(Section section, const Circle& circle) {
  section.circle = circle;
  return section;
}

inline Section with_surface(Section section, const Polyline& surface) {
  section.surface = surface;
  return section;
}

/// As `analyze`, but a search tries only circles.
inline Result on_circles(const Executor& executor, Section section, const Options& options = {}) {
  section.search_for = SearchFor::circles;
  return analyze(executor, section, options);
}

inline double factor_of(const Section& section, const Options& options = {}) {
  return on_circles(Executor(), section, options).factor_of_safety;
}

}  // namespace hotloop::slope::testing
