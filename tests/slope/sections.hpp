#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/slope/slope.hpp"
#include "support/executors.hpp"

namespace hotloop::slope::testing {

using hotloop::testing::all_executors;
using hotloop::testing::fails_with;

inline constexpr std::array all_methods{Method::ordinary,        Method::ordinary_effective_weight,
                                        Method::bishop,          Method::janbu_simplified,
                                        Method::janbu_corrected, Method::spencer};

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

inline double factor_of(const Section& section, const Options& options = {}) {
  return analyze(Executor(), section, options).factor_of_safety;
}

}  // namespace hotloop::slope::testing
