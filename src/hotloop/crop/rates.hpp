#pragma once

// The daily rates of the models, from the day's mean temperature T or its extremes, in Celsius. V is float,
// double, or Lanes that hold several cells. They may be called from any kernel, and give the bits that
// develop() adds.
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

//     rate = max(0, min(T, cutoff) - base)
template <class V>
HOTLOOP_INLINE V degree_day_rate(const V& celsius, const AsLanes<V>& base, const AsLanes<V>& cutoff) {
  return from_lanes<V>(degree_day_rate(min(cutoff, celsius), base));
}

// The 30/10 method, or 86/50 in Fahrenheit: the mean of the degree days of the two extremes.
template <class V>
HOTLOOP_INLINE V maize_rate(const V& minimum, const V& maximum, const AsLanes<V>& base,
                            const AsLanes<V>& cutoff) {
  return (degree_day_rate(minimum, base, cutoff) + degree_day_rate(maximum, base, cutoff)) / 2;
}

namespace detail {

// The mean over a period of max(0, sin(x) - q), for q = 1 - u from 0 to 1. That is
// (sqrt(1 - q^2) - q acos(q)) / pi, or u^1.5 times a smooth function, of which these are Chebyshev fits.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> crest_of_sine(const Lanes<T, N>& u) {
  if constexpr (sizeof(T) == 4) {
    return u * sqrt(u) *
           polynomial(u, 1.67854201e-4F, -1.57132001e-5F, 6.58537087e-4F, 2.38619782e-3F, 0.0150075625F,
                      0.300105406F);
  } else {
    return u * sqrt(u) *
           polynomial(u, 2.8760884544506675e-07, -1.66143779066992e-06, 4.67512872216398e-06,
                      -7.853347299769775e-06, 9.160156898052893e-06, -6.9471832826771845e-06,
                      5.028557892767723e-06, 3.6974046810308023e-07, 6.3132829342577186e-06,
                      1.6159092935630267e-05, 4.8435243094739264e-05, 0.000155415189624419,
                      0.0005582319374665867, 0.0024115615582600176, 0.015005271935986225, 0.3001054387190353);
  }
}

}  // namespace detail

// The mean over a day of max(0, min(T, cutoff) - base), where T is a sine curve between the extremes: the
// method of Baskerville & Emin (1969), with a horizontal cutoff. It differs from the rate of the daily mean
// by the part of the curve that lies across each of the two levels.
template <class V>
HOTLOOP_INLINE V single_sine_rate(const V& minimum, const V& maximum, const AsLanes<V>& base,
                                  const AsLanes<V>& cutoff) {
  using L = AsLanes<V>;
  const L mean = (minimum + maximum) / 2;
  const L amplitude = abs(L(maximum - minimum)) / 2;
  const L per_degree = 1 / max(1e-20, amplitude);
  const L across_base = detail::crest_of_sine(max(0, 1 - abs(base - mean) * per_degree));
  const L across_cutoff = detail::crest_of_sine(max(0, 1 - abs(cutoff - mean) * per_degree));
  return from_lanes<V>(
      max(0, fma(amplitude, across_base - across_cutoff, degree_day_rate(mean, base, cutoff))));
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
