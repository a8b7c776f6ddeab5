#pragma once

// The scan that all models share: the running index, the first day at the threshold, and missing days.
#include "hotloop/array/functor.hpp"
#include "hotloop/crop/crop.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::crop::detail {

template <class T, class Rate, class Parameters = typename Rate::Parameters>
struct Development;

template <class T, class Rate, class... Parameter>
struct Development<T, Rate, Types<Parameter...>> {
  using Cells = Types<T, std::int32_t, T, T, Parameter...>;
  using Inputs = Types<T>;
  using Outputs = Types<T>;
  using Finals = Types<T, std::int32_t>;
  static constexpr double nanoseconds = Rate::nanoseconds;

  // As wide as T, so that days and temperatures share their masks.
  using Day = std::conditional_t<sizeof(T) == 4, std::int32_t, T>;
  static constexpr Day no_day = most_days;

  template <int N>
  struct State {
    typename Rate::template Cell<Lanes<T, N>> cell;
    Lanes<T, N> index, threshold;
    Lanes<Day, N> start, first_day;
  };

  Rate rate;
  T scale, offset;  // to Celsius
  T middle, reach;  // of the range that air has, in Celsius
  T fill_value;
  Index first;           // the day of step 0
  Index earliest_start;  // of a cell that lacks no days
  int* refused;          // set for a value that is out of range, which the host then looks for

  template <int N, class L>
  HOTLOOP_INLINE void start(State<N>& state, const L& index, const Lanes<std::int32_t, N>& first_day,
                            const L& start, const L& threshold,
                            const Lanes<Parameter, N>&... parameters) const {
    if (any((start < 0) | (start > floor(start)) | !Rate::accepts(parameters...))) *refused = 1;
    const auto missing = (!(start >= earliest_start)) | isnan(threshold) | (isnan(parameters) | ...);
    state.cell = Rate::cell(parameters...);
    state.index = select(missing, std::numeric_limits<T>::quiet_NaN(), index);
    state.threshold = threshold;
    state.start = cast<Day>(min(max(start, 0), T{no_day}));
    state.first_day = cast<Day>(select(first_day < 0, most_days, first_day));
  }

  template <int N, class L>
  HOTLOOP_INLINE L rates(const State<N>& state, const Mask<T, N>& growing, Index step,
                         const L& temperature) const {
    L celsius = fma(temperature, scale, offset);
    if (const auto unlike_air = growing & (abs(celsius - middle) > reach); any(unlike_air)) {
      if (any(unlike_air & (temperature != fill_value))) *refused = 1;
      celsius = select(unlike_air, std::numeric_limits<T>::quiet_NaN(), celsius);
    }
    return rate(state.cell, celsius, state.index, step);
  }

  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& state, Index step, const L& temperature, L& index) const {
    const auto day = static_cast<Day>(first + step);
    const Mask<T, N> growing = state.start <= day;
    index = select(growing, state.index + rates(state, growing, step, temperature), state.index);
    state.index = index;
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

// For a few stations, which would leave most of the usual lanes empty. One whole register has the same bits.
template <class T, class Rate>
struct StationDevelopment : Development<T, Rate> {
  static constexpr int registers = 1;
  static constexpr bool few_cells = true;
};

}  // namespace hotloop::crop::detail
