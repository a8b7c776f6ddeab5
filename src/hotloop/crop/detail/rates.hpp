#pragma once

// The daily rates of the three models. Each makes its Cell once, from the parameters that it lists, and is
// then asked for the rate of each day, given the temperature in Celsius and the index of the day before.
#include <numbers>

#include "hotloop/array/functor.hpp"
#include "hotloop/simd/lane_squash.hpp"

namespace hotloop::crop::detail {

template <class T>
struct LogisticRate {
  using Parameters = Types<T, T, T>;
  static constexpr double nanoseconds = 0.07 * sizeof(T);
  static constexpr bool needs_index = false;

  template <class L>
  struct Cell {
    L fastest, doublings_per_degree, th;
  };

  template <class L>
  HOTLOOP_INLINE static auto accepts(const L& g, const L& /*a*/, const L& /*th*/) {
    return g != 0;
  }
  template <class L>
  HOTLOOP_INLINE static Cell<L> cell(const L& g, const L& a, const L& th) {
    return {max(0, 1 / g), a * std::numbers::log2e, th};
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const Cell<L>& cell, const L& t, const L& /*index*/, Index /*step*/) const {
    // 1 / (1 + exp(-a (t - th))), in two thirds of the operations.
    const L doublings = clamp(cell.doublings_per_degree * (t - cell.th), -squash_limit, squash_limit);
    return cell.fastest * logistic_base2(doublings);
  }
};

template <class T>
struct DegreeDayRate {
  using Parameters = Types<T>;
  static constexpr double nanoseconds = 0.04 * sizeof(T);
  static constexpr bool needs_index = false;

  template <class L>
  using Cell = L;

  template <class L>
  HOTLOOP_INLINE static typename L::mask_type accepts(const L& /*base*/) {
    return true;
  }
  template <class L>
  HOTLOOP_INLINE static L cell(const L& base) {
    return base;
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const L& base, const L& t, const L& /*index*/, Index /*step*/) const {
    return max(0, t - base);
  }
};

// The declination P of the sun on one day, as day length needs it.
template <class T>
struct Sun {
  T secant, tangent;

  // As SIMRIW has it; day 0 is 1 January.
  static Sun on(Index day) {
    const double orbit =
        0.2163108 + 2 * std::atan(0.9671396 * std::tan(0.0086 * static_cast<double>(day + 1 - 186)));
    const double declination = std::asin(0.39795 * std::cos(orbit));
    return {static_cast<T>(1 / std::cos(declination)), static_cast<T>(std::tan(declination))};
  }
};

template <class T>
struct StagedRate {
  using Parameters = Types<T, T, T, T, T, T, T>;
  static constexpr double nanoseconds = 0.2 * sizeof(T);
  static constexpr bool needs_index = true;
  static constexpr double radians = std::numbers::pi / 180;

  const Sun<T>* sun;  // for each step

  template <class L>
  struct Cell {
    L fastest, a, th, b, lc, dvi_star, twilight, tan_latitude;
  };

  template <class L>
  HOTLOOP_INLINE static auto accepts(const L& g, const L& /*a*/, const L& /*th*/, const L& /*b*/,
                                     const L& /*lc*/, const L& /*dvi_star*/, const L& latitude) {
    return (g != 0) & !(abs(latitude) > 90);
  }
  template <class L>
  HOTLOOP_INLINE static Cell<L> cell(const L& g, const L& a, const L& th, const L& b, const L& lc,
                                     const L& dvi_star, const L& latitude) {
    constexpr double sine_of_sunset = 0.014543315936696236;  // of 0.8333 degrees
    const L cosine = abs(cos(latitude * radians));           // Rounding can take a pole just past 90 degrees.
    return {max(0, 1 / g), a, th, b, lc, dvi_star, sine_of_sunset / cosine, sin(latitude * radians) / cosine};
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const Cell<L>& cell, const L& t, const L& index, Index step) const {
    const auto ripens = index > 1;
    const L response = exp(select(ripens, -0.071 * max(0, t - 6.4), cell.a * (cell.th - t)));
    const L rate = select(ripens, 1 - response, cell.fastest) / select(ripens, 30.7, 1 + response);

    const auto senses_day_length = (index >= cell.dvi_star) & !ripens;
    if (none(senses_day_length)) return rate;
    const L q = fma(cell.twilight, sun[step].secant, cell.tan_latitude * sun[step].tangent);
    const L hours = 24 - 24 / std::numbers::pi * acos(clamp(q, -1, 1));
    return select(senses_day_length, rate * (1 - exp(cell.b * min(0, hours - cell.lc))), rate);
  }
};

}  // namespace hotloop::crop::detail
