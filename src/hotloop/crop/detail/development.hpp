#pragma once

// The one scan behind develop(): the running index, the first day at the threshold, and missing days.
#include "hotloop/array/functor.hpp"
#include "hotloop/crop/crop.hpp"
#include "hotloop/crop/rates.hpp"
#include "hotloop/kokkos_ext/views.hpp"

namespace hotloop::crop::detail {

// Each of these gives the scan one model of rates.hpp, and says which of its parameters are out of range.
template <class T>
struct Logistic {
  using Parameters = Types<T, T, T>;
  static constexpr double nanoseconds = 0.07 * sizeof(T);

  template <class L>
  HOTLOOP_INLINE static LogisticParameters<L> prepare(bool& refused, const L& g, const L& a, const L& th) {
    refused |= any(g == 0);
    return {g, a, th};
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const LogisticParameters<L>& cell, const L& celsius, const L&, Index) const {
    return logistic_rate(celsius, cell);
  }
};

template <class T>
struct DegreeDays {
  using Parameters = Types<T>;
  static constexpr double nanoseconds = 0.04 * sizeof(T);

  template <class L>
  HOTLOOP_INLINE static L prepare(bool& /*refused*/, const L& base) {
    return base;
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const L& base, const L& celsius, const L&, Index) const {
    return degree_day_rate(celsius, base);
  }
};

template <class T, class Exec>
struct Staged {
  using Parameters = Types<T, T, T, T, T, T, T>;
  static constexpr double nanoseconds = 0.2 * sizeof(T);

  ViewOf<Exec, const Sun<T>> suns;  // by step

  template <class L>
  HOTLOOP_INLINE static StagedParameters<L> prepare(bool& refused, const L& g, const L& a, const L& th,
                                                    const L& b, const L& lc, const L& dvi_star,
                                                    const L& latitude) {
    refused |= any((g == 0) | (abs(latitude) > 90));
    return StagedParameters<L>::of(g, a, th, b, lc, dvi_star, latitude);
  }
  template <class L>
  HOTLOOP_INLINE L operator()(const StagedParameters<L>& cell, const L& celsius, const L& index,
                              Index step) const {
    return staged_rate(celsius, index, suns(step), cell);
  }
};

template <class T>
struct Thermometer {
  T scale, offset;  // to Celsius
  T middle, reach;  // of the range of air temperatures, in Celsius
  T fill_value;

  explicit Thermometer(const Options& options)
      : scale(static_cast<T>(to_celsius(options.unit).scale)),
        offset(static_cast<T>(to_celsius(options.unit).offset)),
        middle(static_cast<T>((hottest_air(options.unit) + coldest_air(options.unit)) / 2)),
        reach(static_cast<T>((hottest_air(options.unit) - coldest_air(options.unit)) / 2)),
        fill_value(static_cast<T>(options.fill_value)) {}

  // A temperature that no air has becomes NaN. Unless it is the fill value, refuse(its lanes) is called.
  template <class L, class Refuse>
  HOTLOOP_INLINE L celsius(const L& temperature, const Refuse& refuse) const {
    const L converted = fma(temperature, scale, offset);
    const auto unlike_air = abs(converted - middle) > reach;
    if (none(unlike_air)) return converted;
    refuse(unlike_air & (temperature != fill_value));
    return select(unlike_air, std::numeric_limits<T>::quiet_NaN(), converted);
  }
};

// A map that finds the rates of all days at once, for a model that does not need the index. No rate is
// negative, so -1 marks a temperature that is refused.
template <class T, class Rate, class Parameters = typename Rate::Parameters>
struct DailyRates;

template <class T, class Rate, class... Parameter>
struct DailyRates<T, Rate, Types<Parameter...>> {
  using Inputs = Types<T, Parameter...>;
  using Outputs = Types<T>;
  static constexpr double nanoseconds = Rate::nanoseconds;

  Thermometer<T> thermometer;

  template <int N>
  HOTLOOP_INLINE Lanes<T, N> operator()(const Lanes<T, N>& temperature,
                                        const Lanes<Parameter, N>&... parameters) const {
    Mask<T, N> refused = false;
    const auto celsius = thermometer.celsius(temperature, [&](const Mask<T, N>& lanes) { refused = lanes; });
    bool checked_by_the_scan = false;
    return select(refused, -1,
                  Rate{}(Rate::prepare(checked_by_the_scan, parameters...), celsius, celsius, 0));
  }
};

template <class T, class Rate, class Parameters = typename Rate::Parameters>
struct Development;

template <class T, class Rate, class... Parameter>
struct Development<T, Rate, Types<Parameter...>> {
  // The index and the first day to go on from, the start, the threshold, and the parameters of the model.
  using Cells = Types<T, std::int32_t, T, T, Parameter...>;
  using Inputs = Types<T>;
  using Outputs = Types<T>;
  using Finals = Types<T, std::int32_t>;
  static constexpr double nanoseconds = Rate::nanoseconds;

  // Days are as wide as T, so that comparisons of days and of temperatures give the same kind of mask.
  using Day = std::conditional_t<sizeof(T) == 4, std::int32_t, T>;
  static constexpr Day no_day = most_days;

  template <int N>
  struct State {
    decltype(Rate::prepare(std::declval<bool&>(), Lanes<Parameter, N>()...)) parameters;
    Lanes<T, N> index, threshold;
    Lanes<Day, N> start, first_day;
  };

  Rate rate;
  Thermometer<T> thermometer;
  Index first;           // the day of step 0
  Index earliest_start;  // a cell that starts before this lacks days
  int* refused;          // set for a value that is out of range, which the host then looks for

  template <int N, class L>
  HOTLOOP_INLINE void start(State<N>& state, const L& index, const Lanes<std::int32_t, N>& first_day,
                            const L& start, const L& threshold,
                            const Lanes<Parameter, N>&... parameters) const {
    bool is_refused = any((start < 0) | (start > floor(start)));
    state.parameters = Rate::prepare(is_refused, parameters...);
    if (is_refused) *refused = 1;
    const auto missing = (!(start >= earliest_start)) | isnan(threshold) | (isnan(parameters) | ...);
    state.index = select(missing, std::numeric_limits<T>::quiet_NaN(), index);
    state.threshold = threshold;
    state.start = cast<Day>(min(max(start, 0), T{no_day}));
    state.first_day = cast<Day>(select(first_day < 0, most_days, first_day));
  }

  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& state, Index step, const L& temperature, L& index) const {
    const L celsius =
        thermometer.celsius(temperature, [&](const auto& lanes) { refuse(state, step, lanes); });
    add(state, step, rate(state.parameters, celsius, state.index, step), index);
  }

  // A bad temperature matters only from the start of its cell on.
  template <int N>
  HOTLOOP_INLINE void refuse(const State<N>& state, Index step, const Mask<T, N>& lanes) const {
    if (any(lanes & (state.start <= static_cast<Day>(first + step)))) *refused = 1;
  }

  template <int N, class L>
  HOTLOOP_INLINE void add(State<N>& state, Index step, const L& today, L& index) const {
    const auto day = static_cast<Day>(first + step);
    const Mask<T, N> growing = state.start <= day;
    // Adding -0 changes no number, and keeps the selection out of the chain of additions.
    index = state.index += select(growing, today, -T{0});
    state.first_day =
        select(growing & (index >= state.threshold), min(state.first_day, day), state.first_day);
  }

  template <int N, class L>
  HOTLOOP_INLINE void finish(const State<N>& state, L& final, Lanes<std::int32_t, N>& first_day) const {
    using Days = Lanes<Day, N>;
    const Days code = select(isnan(state.index), Days(missing_day_first), Days(never_reached));
    final = state.index;
    first_day = cast<std::int32_t>(select(state.first_day == Day{no_day}, code, state.first_day));
  }
};

// The same scan over the output of DailyRates. Its cells are few, so each gets a work item of its own.
template <class T, class Rate>
struct DevelopmentFromRates : Development<T, Rate> {
  static constexpr int lanes = 1;

  template <class State, class L>
  HOTLOOP_INLINE void step(State& state, Index step, const L& today, L& index) const {
    if (any(today < 0)) this->refuse(state, step, today < 0);
    this->add(state, step, today, index);
  }
};

}  // namespace hotloop::crop::detail
