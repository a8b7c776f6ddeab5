#pragma once

// The models of rates.hpp as the kernels of develop() take them, and the check of each temperature.
#include "hotloop/array/functor.hpp"
#include "hotloop/crop/crop.hpp"
#include "hotloop/crop/rates.hpp"
#include "hotloop/kokkos_ext/views.hpp"

namespace hotloop::crop::detail {

// Each model names its temperatures and parameters. `prepare` says if a parameter is out of range, and the
// call gives the rate from the prepared cell, the index so far, the step and the temperatures in Celsius.
template <class T>
struct Logistic {
  using Temperatures = Types<T>;
  using Parameters = Types<T, T, T>;
  template <class L>
  using Cell = LogisticParameters<L>;
  static constexpr double nanoseconds = 0.07 * sizeof(T);

  template <class L>
  HOTLOOP_INLINE static LogisticParameters<L> prepare(bool& refused, const L& g, const L& a, const L& th) {
    refused |= any(g == 0);
    return {g, a, th};
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const LogisticParameters<L>& cell, const L&, Index, const L& mean) const {
    return logistic_rate(mean, cell);
  }
};

template <class T>
struct DegreeDays {
  using Temperatures = Types<T>;
  using Parameters = Types<T, T>;
  static constexpr double nanoseconds = 0.04 * sizeof(T);

  template <class L>
  struct Cell {
    L base, cutoff;
  };

  template <class L>
  HOTLOOP_INLINE static Cell<L> prepare(bool& refused, const L& base, const L& cutoff) {
    refused |= any(cutoff <= base);
    return {base, cutoff};
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const Cell<L>& cell, const L&, Index, const L& mean) const {
    return degree_day_rate(mean, cell.base, cell.cutoff);
  }
};

// One kernel serves both methods.
template <class T>
struct DegreeDaysOfExtremes : DegreeDays<T> {
  using Temperatures = Types<T, T>;
  static constexpr double nanoseconds = 0.1 * sizeof(T);

  bool by_sine;

  template <class Levels, class L>
  HOTLOOP_INLINE L operator()(const Levels& cell, const L&, Index, const L& low, const L& high) const {
    return by_sine ? single_sine_rate(low, high, cell.base, cell.cutoff)
                   : maize_rate(low, high, cell.base, cell.cutoff);
  }
};

template <class T, class Exec>
struct Staged {
  using Temperatures = Types<T>;
  using Parameters = Types<T, T, T, T, T, T, T>;
  template <class L>
  using Cell = StagedParameters<L>;
  static constexpr double nanoseconds = 0.2 * sizeof(T);
  static constexpr bool needs_index = true;

  ViewOf<Exec, const Sun<T>> suns;  // by step

  template <class L>
  HOTLOOP_INLINE static StagedParameters<L> prepare(bool& refused, const L& g, const L& a, const L& th,
                                                    const L& b, const L& lc, const L& dvi_star,
                                                    const L& latitude) {
    refused |= any((g == 0) | (abs(latitude) > 90));
    return StagedParameters<L>::of(g, a, th, b, lc, dvi_star, latitude);
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const StagedParameters<L>& cell, const L& index, Index step,
                              const L& mean) const {
    return staged_rate(mean, index, suns(step), cell);
  }
};

template <class Rate>
inline constexpr bool rate_needs_index = requires {
  requires Rate::needs_index;
};

template <class T>
struct Thermometer {
  T scale, offset;  // to Celsius
  T middle, reach;  // of the range of air temperatures, in Celsius
  T fill_value;

  explicit Thermometer(Unit unit, double fill = std::numeric_limits<double>::quiet_NaN())
      : scale(static_cast<T>(to_celsius(unit).scale)),
        offset(static_cast<T>(to_celsius(unit).offset)),
        middle(static_cast<T>((hottest_air(unit) + coldest_air(unit)) / 2)),
        reach(static_cast<T>((hottest_air(unit) - coldest_air(unit)) / 2)),
        fill_value(static_cast<T>(fill)) {}

  template <int N>
  [[nodiscard]] HOTLOOP_INLINE Mask<T, N> is_unlike_air(const Lanes<T, N>& temperature) const {
    return abs(fma(temperature, scale, offset) - middle) > reach;
  }

  // A temperature that no air has becomes NaN. Unless it is the fill value, refuse(its lanes) is called.
  template <class L, class Refuse>
  HOTLOOP_INLINE L celsius(const L& temperature, const Refuse& refuse) const {
    const L converted = fma(temperature, scale, offset);
    const auto unlike_air = is_unlike_air(temperature);
    if (__builtin_expect(none(unlike_air), 1)) return converted;
    refuse(unlike_air & (temperature != fill_value));
    return select(unlike_air, std::numeric_limits<T>::quiet_NaN(), converted);
  }
};

// An impossible minimum or maximum is passed on in place of the mean, so that the model reports it.
template <class T>
struct MeanOfExtremes {
  using Inputs = Types<T, T>;
  using Outputs = Types<T>;
  static constexpr double nanoseconds = 0.04 * sizeof(T);

  Thermometer<T> thermometer;

  template <class L>
  HOTLOOP_INLINE L operator()(const L& low, const L& high) const {
    return select(thermometer.is_unlike_air(low), low,
                  select(thermometer.is_unlike_air(high), high, (low + high) / 2));
  }
};

// No rate is negative, so DailyRates marks what has none with these.
inline constexpr int refused_temperature = -1;
inline constexpr int missing_parameter = -2;

// A map that finds the rates of all days at once, for a model that does not need the index.
template <class T, class Rate, class Temperatures = typename Rate::Temperatures,
          class Parameters = typename Rate::Parameters>
struct DailyRates;

template <class T, class Rate, class... Temperature, class... Parameter>
struct DailyRates<T, Rate, Types<Temperature...>, Types<Parameter...>> {
  using Inputs = Types<Temperature..., Parameter...>;
  using Outputs = Types<T>;
  static constexpr double nanoseconds = Rate::nanoseconds;

  Rate rate;
  Thermometer<T> thermometer;
  int* refused;

  template <int N>
  HOTLOOP_INLINE Lanes<T, N> operator()(const Lanes<Temperature, N>&... temperatures,
                                        const Lanes<Parameter, N>&... parameters) const {
    bool is_refused = false;
    const auto cell = Rate::prepare(is_refused, parameters...);
    if (is_refused) *refused = 1;
    Mask<T, N> unlike_air = false;
    const auto note = [&](const Mask<T, N>& lanes) { unlike_air |= lanes; };
    const auto today = rate(cell, Lanes<T, N>(0), 0, thermometer.celsius(temperatures, note)...);
    return select((isnan(parameters) | ...), missing_parameter,
                  select(unlike_air, refused_temperature, today));
  }
};

}  // namespace hotloop::crop::detail
