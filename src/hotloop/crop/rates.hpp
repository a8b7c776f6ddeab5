#pragma once

// The daily rates of the three models, from the day's mean temperature T in Celsius. V is float, double, or
// Lanes that hold several cells. They may be called from any kernel, and give the bits that develop() adds.
#include <numbers>

#include "hotloop/core/index.hpp"
#include "hotloop/simd/lane_squash.hpp"
#include "hotloop/simd/scalar_or_lanes.hpp"

namespace hotloop::crop {

// Make this once for a cell, outside the loop over its days. Options explains the parameters.
template <class L>
struct LogisticParameters {
  L fastest, a_in_base2, th;

  LogisticParameters() = default;
  HOTLOOP_INLINE LogisticParameters(const L& g, const L& a, const L& half_rate_at)
      : fastest(max(0, 1 / g)), a_in_base2(a * std::numbers::log2e), th(half_rate_at) {}
};

//     rate = max(0, 1 / g) / (1 + exp(-a (T - th)))
template <class V>
HOTLOOP_INLINE V logistic_rate(const V& celsius, const LogisticParameters<AsLanes<V>>& cell) {
  const auto exponent = clamp(cell.a_in_base2 * (celsius - cell.th), -squash_limit, squash_limit);
  return from_lanes<V>(cell.fastest * logistic_base2(exponent));
}

//     rate = max(0, T - base)
template <class V>
HOTLOOP_INLINE V degree_day_rate(const V& celsius, const AsLanes<V>& base) {
  return from_lanes<V>(max(0, celsius - base));
}

// The secant and the tangent of the sun's declination on one day.
template <class T>
struct Sun {
  T secant, tangent;

  // By SIMRIW's formula. Day 0 is 1 January.
  HOTLOOP_FUNCTION static Sun on(Index day) {
    const double orbit =
        0.2163108 + 2 * std::atan(0.9671396 * std::tan(0.0086 * static_cast<double>(day + 1 - 186)));
    const double declination = std::asin(0.39795 * std::cos(orbit));
    return {static_cast<T>(1 / std::cos(declination)), static_cast<T>(std::tan(declination))};
  }
};

template <class L>
struct StagedParameters {
  L fastest, a, th, b, lc, dvi_star, twilight, tan_latitude;

  HOTLOOP_INLINE static StagedParameters of(const L& g, const L& a, const L& th, const L& b, const L& lc,
                                            const L& dvi_star, const L& latitude) {
    constexpr double sine_of_sunset = 0.014543315936696236;  // The sun is then 0.8333 degrees down.
    const L radians = latitude * (std::numbers::pi / 180);
    const L cosine = abs(cos(radians));  // Rounding can take a pole just past 90 degrees.
    return {max(0, 1 / g), a, th, b, lc, dvi_star, sine_of_sunset / cosine, sin(radians) / cosine};
  }
};

// The stage follows from `index`, that of the day before. L is the length of the day in hours.
//
//     index < dvi_star:   rate = logistic rate
//     up to 1:            rate = logistic rate * (1 - exp(b min(L - lc, 0)))
//     index > 1:          rate = (1 - exp(-0.071 max(T - 6.4, 0))) / 30.7
template <class V>
HOTLOOP_INLINE V staged_rate(const V& celsius, const AsLanes<V>& index,
                             const Sun<typename AsLanes<V>::value_type>& sun,
                             const StagedParameters<AsLanes<V>>& cell) {
  const AsLanes<V> t = celsius;
  const auto ripens = index > 1;
  const auto response = exp(select(ripens, -0.071 * max(0, t - 6.4), cell.a * (cell.th - t)));
  const auto rate = select(ripens, 1 - response, cell.fastest) / select(ripens, 30.7, 1 + response);

  const auto senses_day_length = (index >= cell.dvi_star) & !ripens;
  if (none(senses_day_length)) return from_lanes<V>(rate);
  const auto q = fma(cell.twilight, sun.secant, cell.tan_latitude * sun.tangent);
  const auto hours = 24 - 24 / std::numbers::pi * acos(clamp(q, -1, 1));
  return from_lanes<V>(select(senses_day_length, rate * (1 - exp(cell.b * min(0, hours - cell.lc))), rate));
}

}  // namespace hotloop::crop
