#pragma once

// The one scan behind develop(): the running index, the first day at each threshold, and missing days.
#include "hotloop/crop/detail/daily_rates.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::crop::detail {

// The thresholds and first days of several stages, in tables of stages by cells. The scan carries only each
// cell's next threshold, and comes here on the few days on which a cell reaches it.
template <class T>
struct Stages {
  int count = 0;
  const T* thresholds = nullptr;
  bool vary_by_cell = false;
  std::int32_t* first_days = nullptr;  // negative for a stage that lies ahead
  Index cells = 0;
  Index inner_cells = 0;  // along the axes that follow time
  Index steps = 0;

  // The number, in C order, of the cell that an element of the temperatures belongs to.
  [[nodiscard]] HOTLOOP_FUNCTION Index cell_of(Index element) const {
    return element / (steps * inner_cells) * inner_cells + element % inner_cells;
  }
  [[nodiscard]] HOTLOOP_FUNCTION T threshold(int stage, Index cell) const {
    return thresholds[vary_by_cell ? stage * cells + cell : stage];
  }

  // Notes the day for the stages that `index` has reached, and gives the lowest threshold still ahead.
  [[nodiscard]] HOTLOOP_FUNCTION T pass(Index cell, T index, int day) const {
    T next = std::numeric_limits<T>::quiet_NaN();
    for (int stage = 0; stage < count; ++stage) {
      std::int32_t& first_day = first_days[stage * cells + cell];
      const T level = threshold(stage, cell);
      if (first_day >= 0) continue;
      if (index >= level) first_day = day;
      if (index < level && !(next <= level)) next = level;
    }
    return next;
  }

  HOTLOOP_FUNCTION void finish(Index cell, T index) const {
    for (int stage = 0; stage < count; ++stage) {
      std::int32_t& first_day = first_days[stage * cells + cell];
      if (first_day < 0)
        first_day =
            std::isnan(index) || std::isnan(threshold(stage, cell)) ? missing_day_first : never_reached;
    }
  }
};

// What the scan does with the rates, whatever the model. By itself it scans the output of DailyRates, whose
// cells are few, so each gets a work item of its own.
template <class T>
struct Tally {
  // The index and the first day to go on from, the start, the end and the threshold.
  using Cells = Types<T, std::int32_t, T, T, T>;
  using Inputs = Types<T>;
  using Outputs = Types<T>;
  using Finals = Types<T, std::int32_t>;
  static constexpr double nanoseconds = 1;
  static constexpr int lanes = 1;
  static constexpr bool positional = true;

  // Days are as wide as T, so that comparisons of days and of temperatures give the same kind of mask.
  using Day = std::conditional_t<sizeof(T) == 4, std::int32_t, T>;
  static constexpr Day no_day = most_days;

  template <int N>
  struct State {
    Lanes<T, N> index, threshold;
    Lanes<Day, N> first_day, start, end;
    int all_from, all_to;  // the days on which all lanes grow
  };

  Index first;           // the day of step 0
  Index earliest_start;  // a cell that starts before this lacks days
  int* refused;          // set for a value that is out of range, which the host then looks for
  Stages<T> stages;

  template <int N, class L>
  HOTLOOP_INLINE void start(State<N>& state, const Position<N>& /*position*/, const L& index,
                            const Lanes<std::int32_t, N>& first_day, const L& start, const L& end,
                            const L& threshold) const {
    if (any((start < 0) | (start > floor(start)) | (end < start) | (end > floor(end)))) *refused = 1;
    const auto missing = (!(start >= earliest_start)) | isnan(end) | isnan(threshold);
    state.index = select(missing, std::numeric_limits<T>::quiet_NaN(), index);
    state.threshold = threshold;
    state.first_day = cast<Day>(select(first_day < 0, most_days, first_day));
    state.start = cast<Day>(min(max(start, 0), T{no_day}));
    state.end = cast<Day>(max(min(end, T{no_day}), -1));
    state.all_from = static_cast<int>(horizontal_max(state.start));
    state.all_to = static_cast<int>(horizontal_min(state.end));
  }

  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& state, const Position<N>& position, const L& today, L& index) const {
    if (__builtin_expect(any(today < 0), 0)) {
      refuse(state, position, today == refused_temperature);
      state.index = select(today == missing_parameter, std::numeric_limits<T>::quiet_NaN(), state.index);
    }
    add(state, position, today, index);
  }

  template <int N>
  [[nodiscard]] HOTLOOP_INLINE static Mask<T, N> grows(const State<N>& state, int day) {
    return (state.start <= day) & (state.end >= day);
  }

  // A bad temperature matters only from the start of its cell to the end.
  template <int N>
  HOTLOOP_INLINE void refuse(const State<N>& state, const Position<N>& position,
                             const Mask<T, N>& lanes) const {
    if (any(lanes & grows(state, static_cast<int>(first + position.step)))) *refused = 1;
  }

  template <int N, class L>
  HOTLOOP_INLINE void add(State<N>& state, const Position<N>& position, const L& today, L& index) const {
    const auto day = static_cast<int>(first + position.step);
    Mask<T, N> reached;
    if (__builtin_expect(state.all_from <= day && day <= state.all_to, 1)) {
      index = state.index += today;
      reached = index >= state.threshold;
    } else {
      const Mask<T, N> growing = grows(state, day);
      state.index += select(growing, today, -T{0});  // Adding -0 changes no number.
      index = select(growing, state.index, 0);
      reached = growing & (index >= state.threshold);
    }
    if (__builtin_expect(stages.count == 0, 1)) {
      state.first_day = select(reached, min(state.first_day, day), state.first_day);
    } else if (__builtin_expect(any(reached), 0)) {
      T indices[N], thresholds[N];
      index.store(indices);
      state.threshold.store(thresholds);
      HOTLOOP_ROLLED for (int lane = 0; lane < N; ++lane) {
        if (reached[lane])
          thresholds[lane] = stages.pass(stages.cell_of(position.index(lane)), indices[lane], day);
      }
      state.threshold = L::load(thresholds);
    }
  }

  template <int N, class L>
  HOTLOOP_INLINE void finish(const State<N>& state, const Position<N>& position, L& final,
                             Lanes<std::int32_t, N>& first_day) const {
    using Days = Lanes<Day, N>;
    const Days code = select(isnan(state.index), Days(missing_day_first), Days(never_reached));
    final = state.index;
    first_day = cast<std::int32_t>(select(state.first_day == Day{no_day}, code, state.first_day));
    HOTLOOP_ROLLED for (int lane = 0; stages.count > 0 && lane < position.count; ++lane)
        stages.finish(stages.cell_of(position.index(lane)), final[lane]);
  }
};

// The rate and the tally in one pass.
template <class T, class Rate, class Temperatures = typename Rate::Temperatures,
          class Parameters = typename Rate::Parameters>
struct Development;

template <class T, class Rate, class... Temperature, class... Parameter>
struct Development<T, Rate, Types<Temperature...>, Types<Parameter...>> {
  using Cells = Types<T, std::int32_t, T, T, T, Parameter...>;
  using Inputs = Types<Temperature...>;
  using Outputs = Types<T>;
  using Finals = Types<T, std::int32_t>;
  static constexpr double nanoseconds = Rate::nanoseconds;
  static constexpr bool positional = true;

  template <int N>
  struct State {
    typename Rate::template Cell<Lanes<T, N>> cell;
    typename Tally<T>::template State<N> tally;
  };

  Rate rate;
  Thermometer<T> thermometer;
  Tally<T> tally;

  template <int N, class L>
  HOTLOOP_INLINE void start(State<N>& state, const Position<N>& position, const L& index,
                            const Lanes<std::int32_t, N>& first_day, const L& start, const L& end,
                            const L& threshold, const Lanes<Parameter, N>&... parameters) const {
    bool is_refused = false;
    state.cell = Rate::prepare(is_refused, parameters...);
    if (is_refused) *tally.refused = 1;
    const L so_far = select((isnan(parameters) | ...), std::numeric_limits<T>::quiet_NaN(), index);
    tally.start(state.tally, position, so_far, first_day, start, end, threshold);
  }

  template <int N>
  HOTLOOP_INLINE void step(State<N>& state, const Position<N>& position,
                           const Lanes<Temperature, N>&... temperatures, Lanes<T, N>& index) const {
    const auto refuse = [&](const Mask<T, N>& lanes) { tally.refuse(state.tally, position, lanes); };
    tally.add(
        state.tally, position,
        rate(state.cell, state.tally.index, position.step, thermometer.celsius(temperatures, refuse)...),
        index);
  }

  template <int N, class L>
  HOTLOOP_INLINE void finish(const State<N>& state, const Position<N>& position, L& final,
                             Lanes<std::int32_t, N>& first_day) const {
    tally.finish(state.tally, position, final, first_day);
  }
};

}  // namespace hotloop::crop::detail
