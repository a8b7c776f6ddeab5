// NetCDF weather that comes as a file for each period, such as a year, joined along time.
#include <algorithm>
#include <mutex>

#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

// An open NetCDF file costs a descriptor, about a megabyte, and a chunk in its cache.
constexpr std::size_t most_open_periods = 128;
constexpr Index most_cached_values = Index{1} << 24;

struct Period {
  WeatherOpener open;
  std::string source;
  std::vector<Index> days;
  std::shared_ptr<const Weather> weather;  // While it is open.
  Index first_step = 0;
};

class Periods {
 public:
  Periods(std::vector<Period> periods, bool stay_open)
      : periods_(std::move(periods)), stay_open_(stay_open) {}

  // The period that holds a box. Moves the box to that period's own steps.
  std::shared_ptr<const Weather> enter(Box& box, int time_axis) {
    const std::scoped_lock lock(mutex_);
    Period& period = std::ranges::upper_bound(periods_, box.start[time_axis], {}, &Period::first_step)[-1];
    if (!stay_open_ && latest_ != nullptr && latest_ != &period) latest_->weather.reset();
    if (!period.weather) period.weather = std::make_shared<const Weather>(period.open());
    latest_ = &period;
    box.start[time_axis] -= period.first_step;
    require(box.start[time_axis] + box.extents[time_axis] <= period.weather->steps(),
            "a block of days runs past the end of ", period.source);
    return period.weather;
  }

 private:
  std::vector<Period> periods_;
  bool stay_open_;
  Period* latest_ = nullptr;
  std::mutex mutex_;
};

void check_same_cells(const Weather& first, const Weather& other) {
  const auto check = [&](bool same, const auto&... difference) {
    require(same, "the grids of ", first.source, " and ", other.source, " do not match: ", difference...);
  };
  check(first.cells() == other.cells(), "their cells have the shapes ", first.cells(), " and ",
        other.cells());
  check(first.time_axis == other.time_axis, "their dimensions come in another order");
  for (std::size_t axis = 0; axis < first.cell_axes.size(); ++axis) {
    const CellAxis& ours = first.cell_axes[axis];
    const CellAxis& theirs = other.cell_axes[axis];
    check(ours.name == theirs.name, "one has ", ours.name, " where the other has ", theirs.name);
    check(ours.has_places_of(theirs), "the values of ", ours.name, " differ");
  }
  const std::string place = differing_place(*first.netcdf, *other.netcdf);
  check(place.empty(), "the values of ", place, " differ");
  require(first.fields.size() == other.fields.size(), "of ", first.source, " and ", other.source,
          ", one gives the daily mean and the other the minimum and the maximum; choose with --variable");
}

// The two Gregorian calendars number their days alike.
void check_same_calendar(const Weather& first, const Weather& other) {
  const auto plain = [](Calendar c) { return c == Calendar::standard ? Calendar::proleptic_gregorian : c; };
  const Calendar ours = time_axis_of(first).calendar;
  const Calendar theirs = time_axis_of(other).calendar;
  require(plain(ours) == plain(theirs), first.source, " has the calendar ", calendar_name(ours), ", and ",
          other.source, " has ", calendar_name(theirs));
}

// Widens `joint` so that it can stand for `other` too. Files that are packed one by one, as those of ERA5
// are, must be unpacked as they are read.
void widen_field(TemperatureField& joint, const TemperatureField& other) {
  if (joint.dtype == other.dtype && joint.encoding == other.encoding) return;
  joint.dtype = joint.is_single() && other.is_single() ? DType::float32 : DType::float64;
  joint.encoding = {.unit = common_unit(joint.encoding.unit, other.encoding.unit)};
}

Array read_as(const TemperatureField& wanted, const TemperatureField& field, const Box& box,
              const Array& buffer) {
  if (wanted.dtype == field.dtype && wanted.encoding == field.encoding) return field.read(box, buffer);
  const Array storage = Array::empty(field.dtype, {box.size()});
  return unpacked(field.read(box, storage), field.encoding, wanted.encoding.unit, buffer);
}

// Puts the periods in order, and gives `joint` their days.
void join_days(std::vector<Period>& periods, Weather& joint) {
  std::ranges::stable_sort(periods, {}, [](const Period& period) { return period.days.front(); });
  TimeAxis time{time_axis_of(joint).calendar, {}};
  for (std::size_t i = 0; i < periods.size(); ++i) {
    Period& period = periods[i];
    if (i > 0 && period.days.front() <= time.days.back()) {
      fail(ErrorKind::invalid_argument, periods[i - 1].source, " and ", period.source, " both cover ",
           time.date_text(period.days.front()), "; expected each day in one file");
    }
    period.first_step = std::ssize(time.days);
    if (i > 0) joint.file_starts.push_back(period.first_step);
    time.days.insert(time.days.end(), period.days.begin(), period.days.end());
  }
  check_daily(time);
  joint.shape[joint.time_axis] = std::ssize(time.days);
  joint.time = std::move(time);
  joint.has_times_of_netcdf = false;
  joint.source = periods.front().source + " to " + periods.back().source;
}

}  // namespace

Weather join_periods(const std::vector<WeatherOpener>& openers) {
  Weather joint = openers.front()();
  if (openers.size() == 1) return joint;
  const bool stay_open = openers.size() <= most_open_periods &&
                         joint.chunk.product() * std::ssize(openers) <= most_cached_values;
  std::vector<Period> periods;
  for (const WeatherOpener& open : openers) {
    const auto weather = std::make_shared<const Weather>(periods.empty() ? joint : open());
    check_same_cells(joint, *weather);
    check_same_calendar(joint, *weather);
    for (std::size_t i = 0; i < joint.fields.size(); ++i) widen_field(joint.fields[i], weather->fields[i]);
    periods.push_back({open, weather->source, time_axis_of(*weather).days, stay_open ? weather : nullptr});
  }
  join_days(periods, joint);

  const auto shared = std::make_shared<Periods>(std::move(periods), stay_open);
  for (std::size_t i = 0; i < joint.fields.size(); ++i) {
    TemperatureField& field = joint.fields[i];
    const TemperatureField wanted{field.name, field.dtype, field.encoding};
    field.read = [shared, wanted, i, axis = joint.time_axis](Box box, const Array& buffer) {
      const auto period = shared->enter(box, axis);
      return read_as(wanted, period->fields[i], box, buffer);
    };
  }
  return joint;
}

}  // namespace hotloop::io
