// Weather that is computed from other weather, block by block as it is read.
#include <algorithm>
#include <cmath>

#include "hotloop/weather/daily.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

// The temperatures of a field on the steps from `begin` to `end`, which may lie in several files.
Array temperatures_of(const Weather& weather, const TemperatureField& field, Box box, Index begin, Index end,
                      DType precision) {
  const int axis = weather.time_axis;
  Array result = Array::empty(precision, box.with_range(axis, begin, end).extents);
  for (Index step = begin; step < end; step += box.extents[axis]) {
    box = box.with_range(axis, step, std::min(end, weather.end_of_file(step)));
    const Array buffer = Array::empty(field.dtype, {box.size()});
    result.slice(axis, step - begin, step - begin + box.extents[axis])
        .assign(unpacked(field.read(box, buffer), field.encoding, field.encoding.unit,
                         Array::empty(precision, {box.size()})));
  }
  return result;
}

DType precision_of(const TemperatureField& field) {
  return field.is_single() ? DType::float32 : DType::float64;
}

// The same cells on other days, and with no fields yet.
Weather with_days(const Weather& source, const std::optional<TimeAxis>& time) {
  Weather weather = source;
  weather.fields.clear();
  weather.file_starts.clear();
  weather.time = time;
  if (time) weather.shape[weather.time_axis] = std::ssize(time->days);
  weather.has_times_of_netcdf = source.has_times_of_netcdf && weather.shape == source.shape;
  return weather;
}

TemperatureField derived_field(const TemperatureField& from, DType dtype,
                               decltype(TemperatureField::read) read) {
  TemperatureField field{from.name, dtype};
  field.encoding.unit = from.encoding.unit;
  field.read = std::move(read);
  return field;
}

// Runs on the reading thread, while the others compute.
Executor reader() { return Executor::host(1); }

}  // namespace

Weather daily_weather(Weather readings, const Timeline& time, bool as_extremes) {
  Weather weather = with_days(readings, time);
  const int axis = weather.time_axis;
  weather.readings_a_step = time.fewest_readings;
  if (!weather.chunk.empty()) weather.chunk[axis] = divide_up(weather.chunk[axis], time.fewest_readings);
  const bool gives_extremes = as_extremes || readings.fields.size() == 2;
  const auto source = std::make_shared<const Weather>(std::move(readings));
  const auto days = std::make_shared<const Timeline>(time);
  for (const Statistic statistic : {Statistic::mean, Statistic::minimum, Statistic::maximum}) {
    if (is_extreme(statistic) != gives_extremes) continue;
    const TemperatureField& field =
        statistic == Statistic::maximum ? source->fields.back() : source->fields[0];
    const auto read = [source, days, &field, statistic, axis](const Box& box, const Array& /*buffer*/) {
      const CallScope call(reader());
      const auto first = days->readings.begin() + box.start[axis];
      std::vector<Readings> wanted(first, first + box.extents[axis]);
      const Index begin = wanted.front().begin, end = wanted.back().end;
      for (Readings& day : wanted) day = {day.begin - begin, day.end - begin};
      return daily_values(reader(), temperatures_of(*source, field, box, begin, end, precision_of(field)),
                          axis, wanted, days->fewest_readings, statistic, field.encoding.unit);
    };
    weather.fields.push_back(derived_field(field, precision_of(field), read));
  }
  return weather;
}

Weather with_gaps_filled(Weather gappy, Index most_days) {
  require(most_days >= 0 && most_days <= 366, "--fill-gaps is ", most_days, "; expected 0 to 366 days");
  std::optional<TimeAxis> time = gappy.time;
  if (time) {
    time->days.clear();
    for (const Index day : gappy.time->days) {
      while (!time->days.empty() && time->days.back() + 1 < day && day - time->days.back() <= most_days + 1)
        time->days.push_back(time->days.back() + 1);
      time->days.push_back(day);
    }
  }
  Weather weather = with_days(gappy, time);
  const int axis = weather.time_axis;
  const auto source = std::make_shared<const Weather>(std::move(gappy));
  const auto filled = std::make_shared<const Weather>(weather);
  for (const TemperatureField& field : source->fields) {
    const auto read = [source, filled, &field, most_days, axis](const Box& box, const Array& /*buffer*/) {
      const CallScope call(reader());
      // The block with a margin on each side, as one day after another. Absent days are NaN.
      const Index begin = std::max<Index>(box.start[axis] - most_days, 0);
      const Index end = std::min(box.start[axis] + box.extents[axis] + most_days, filled->steps());
      const Index first = source->step_from(filled->day_at(begin));
      const Index last = source->step_from(filled->day_at(end - 1) + 1);
      const Array known = temperatures_of(*source, field, box, first, last, source->precision);
      Array result = Array::empty(source->precision, box.with_range(axis, begin, end).extents);
      if (result.shape() != known.shape()) result.assign(Array::scalar(std::nan("")));
      for (Index step = first, run_end = 0; step < last; step = run_end) {
        run_end = source->end_of_run(step, last);
        const Index at = filled->step_from(source->day_at(step)) - begin;
        result.slice(axis, at, at + run_end - step).assign(known.slice(axis, step - first, run_end - first));
      }
      // No line may be drawn across a longer gap, whose days have no steps.
      for (Index step = begin, run_end = 0; step < end; step = run_end) {
        run_end = filled->end_of_run(step, end);
        const Array run = result.slice(axis, step - begin, run_end - begin);
        run.assign(fill_gaps(reader(), run, axis, most_days, field.encoding.unit));
      }
      return result.slice(axis, box.start[axis] - begin, box.start[axis] - begin + box.extents[axis]);
    };
    weather.fields.push_back(derived_field(field, source->precision, read));
  }
  return weather;
}

}  // namespace hotloop::io
