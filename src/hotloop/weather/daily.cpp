#include "hotloop/weather/daily.hpp"

#include "hotloop/array/scan.hpp"
#include "hotloop/crop/detail/daily_rates.hpp"

namespace hotloop::io {
namespace {

template <class T>
constexpr T no_value = std::numeric_limits<T>::quiet_NaN();

template <class T>
struct DayOfReadings {
  using Cells = Types<>;
  using Inputs = Types<T>;
  using Outputs = Types<>;
  using Finals = Types<T>;
  template <int N>
  struct State {
    Lanes<T, N> count, value, unlike_air;
  };

  crop::detail::Thermometer<T> thermometer;
  Statistic statistic;
  T fewest;

  template <int N>
  HOTLOOP_INLINE void start(State<N>& day) const {
    day = {0, statistic == Statistic::mean ? 0 : no_value<T>, no_value<T>};
  }
  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& day, Index /*step*/, const L& reading) const {
    const L next = statistic == Statistic::mean      ? day.value + reading
                   : statistic == Statistic::minimum ? min(day.value, reading)
                                                     : max(day.value, reading);
    day.value = select(isnan(reading), day.value, next);
    day.count += select(isnan(reading), 0, 1);
    day.unlike_air = select(thermometer.is_unlike_air(reading), reading, day.unlike_air);
  }
  template <int N, class L>
  HOTLOOP_INLINE void finish(const State<N>& day, L& result) const {
    const L value = statistic == Statistic::mean ? day.value / day.count : day.value;
    result = select(isnan(day.unlike_air), select(day.count < fewest, no_value<T>, value), day.unlike_air);
  }
};

// Gives each day the last temperature that was known, and how many days ago that was.
template <class T>
struct LastKnown {
  using Cells = Types<>;
  using Inputs = Types<T>;
  using Outputs = Types<T, T>;
  using Finals = Types<>;
  template <int N>
  struct State {
    Lanes<T, N> value, age;
  };

  crop::detail::Thermometer<T> thermometer;

  template <int N>
  HOTLOOP_INLINE void start(State<N>& known) const {
    known = {no_value<T>, 0};
  }
  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& known, Index /*step*/, const L& today, L& value, L& age) const {
    value = known.value =
        select(isnan(today), known.value, select(thermometer.is_unlike_air(today), no_value<T>, today));
    age = known.age = select(isnan(today), known.age + 1, 0);
  }
  template <int N>
  HOTLOOP_INLINE void finish(const State<N>& /*known*/) const {}
};

// Goes forwards through the days, and meets what LastKnown found backwards.
template <class T>
struct Interpolation : LastKnown<T> {
  using Inputs = Types<T, T, T>;
  using Outputs = Types<T>;

  T most_days;

  template <class State, class L>
  HOTLOOP_INLINE void step(State& known, Index step, const L& today, const L& next, const L& days_to_next,
                           L& filled) const {
    L last, age;
    LastKnown<T>::step(known, step, today, last, age);
    const L span = age + days_to_next;
    filled = select(isnan(today) & (span <= most_days + 1), last + (next - last) * age / span, today);
  }
};

Array backwards(const Array& array, int axis) {
  Shape strides = array.strides();
  strides[axis] = -strides[axis];
  return {array.at(axis, array.extent(axis) - 1).raw(), array.dtype(), array.shape(), strides,
          array.memory()};
}

}  // namespace

Array daily_values(const Executor& executor, const Array& readings, int axis, std::span<const Readings> days,
                   Index fewest, Statistic statistic, crop::Unit unit) {
  const CallScope call(executor, "hotloop::io::daily_values");
  Shape shape = readings.shape();
  shape[axis] = std::ssize(days);
  Array result = Array::empty(crop::precision_of(readings.dtype()), shape, readings.memory());
  // Days that follow each other with the same number of readings are the cells of one scan.
  for (Index first = 0, end = 1; first < std::ssize(days); first = end++) {
    const Index count = days[first].end - days[first].begin;
    while (end < std::ssize(days) && days[end].begin == days[end - 1].end &&
           days[end].end - days[end].begin == count)
      ++end;
    const Array run = readings.slice(axis, days[first].begin, days[end - 1].end);
    Shape extents = run.shape(), strides = run.strides();
    extents[axis] = count;
    extents.insert(axis, end - first);
    strides.insert(axis, count * run.stride(axis));
    visit(executor, [&](const auto& exec) {
      visit_precision(result.dtype(), [&]<class T>(T) {
        const DayOfReadings<T> day{crop::detail::Thermometer<T>(unit), statistic, static_cast<T>(fewest)};
        ScanArrays arrays;
        arrays.inputs.emplace_back(run.raw(), run.dtype(), extents, strides, run.memory());
        arrays.finals.push_back(result.slice(axis, first, end));
        scan(exec, day, arrays, ScanOptions{axis + 1, 0, "hotloop::io::daily_values"});
      });
    });
  }
  return result;
}

Array fill_gaps(const Executor& executor, const Array& temperature, int axis, Index most_days,
                crop::Unit unit) {
  const CallScope call(executor, "hotloop::io::fill_gaps");
  require(most_days >= 0, "fill_gaps is ", most_days, "; expected a number of days from 0");
  axis = normalize_axis(axis, temperature.rank());
  Array result =
      Array::empty_like(temperature, crop::precision_of(temperature.dtype()), temperature.memory());
  if (result.size() == 0) return result;
  const Array days_to_next = Array::empty_like(result, result.dtype(), result.memory());
  const ScanOptions options{axis, 0, "hotloop::io::fill_gaps"};
  visit(executor, [&](const auto& exec) {
    visit_precision(result.dtype(), [&]<class T>(T) {
      const LastKnown<T> known{crop::detail::Thermometer<T>(unit)};
      scan(exec, known,
           ScanArrays{
               {}, {backwards(temperature, axis)}, {backwards(result, axis), backwards(days_to_next, axis)}},
           options);
      scan(exec, Interpolation<T>{known, static_cast<T>(most_days)},
           ScanArrays{{}, {temperature, result, days_to_next}, {result}}, options);
    });
  });
  return result;
}

}  // namespace hotloop::io
