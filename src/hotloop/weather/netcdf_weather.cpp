#include <algorithm>
#include <cmath>
#include <numeric>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/netcdf.hpp"

namespace hotloop::io {
namespace {

// A variable that runs along time.
struct Series {
  std::shared_ptr<const NetcdfFile> file;
  const CfVariable* variable;
  const CfVariable* time;

  [[nodiscard]] std::string title() const { return file->name() + ": " + variable->name; }
  [[nodiscard]] Statistic statistic() const { return statistic_of(file->variables(), *variable); }
  [[nodiscard]] int time_axis() const { return variable->axis_of(time->dimensions[0]); }
};

std::vector<Series> series_in(const std::shared_ptr<const NetcdfFile>& file) {
  std::vector<Series> found;
  for (const CfVariable& variable : file->variables()) {
    if (!variable.dtype || is_time_units(variable.text("units"))) continue;
    if (const CfVariable* time = time_of(file->variables(), variable))
      found.push_back({file, &variable, time});
  }
  require(!found.empty(), file->name(),
          ": no variable runs along time; expected a coordinate with units such as 'days since 1900-01-01'");
  return found;
}

std::vector<Series> choose_series(const std::vector<std::filesystem::path>& paths, const std::string& source,
                                  const WeatherOptions& options) {
  const std::vector<std::string>& wanted = options.variables;
  std::vector<Series> all;
  std::vector<std::string> names;
  for (const auto& path : paths) {
    const auto found = series_in(std::make_shared<const NetcdfFile>(path));
    all.insert(all.end(), found.begin(), found.end());
    for (const auto& series : found) names.push_back(series.variable->name);
  }

  std::vector<Series> chosen;
  if (wanted.empty()) {
    std::vector<Candidate> candidates;
    candidates.reserve(all.size());
    for (const auto& series : all) candidates.push_back({series.variable->name, series.statistic()});
    for (const std::size_t position :
         choose_temperatures(candidates, options.needs_extremes, source, variable_advice))
      chosen.push_back(all[position]);
  }
  // One name may serve for both files.
  for (std::size_t i = 0; !wanted.empty() && i < std::max(wanted.size(), paths.size()); ++i) {
    const std::string& name = wanted[std::min(i, wanted.size() - 1)];
    const auto found = std::find_if(all.begin(), all.end(), [&](const Series& series) {
      const std::string& own = series.variable->name;
      return (own == name || "/" + own == name) &&
             (paths.size() == 1 || i == 0 || series.file != chosen[0].file);
    });
    require(found != all.end(), source, ": no variable '", name, "' runs along time; there are ",
            listed(names));
    chosen.push_back(*found);
  }
  require(paths.size() == 1 || chosen.front().file != chosen.back().file, source,
          ": two files must hold the daily minimum and the daily maximum, one each");
  // Two runs of a model, say, must not be averaged as if they were the extremes.
  require(paths.size() == 1 || wanted.size() != 1 || chosen.front().statistic() != chosen.back().statistic(),
          source, " cover the same days; if they are the minimum and the maximum, pass --variable ",
          chosen[0].variable->name, ",", chosen[0].variable->name);
  return chosen;
}

// `axes` says which axis of the weather each dimension of the variable is.
TemperatureField field_of(const Series& series, const Shape& axes, const WeatherOptions& options) {
  const auto read = [series, axes](const Box& box, const Array& buffer) {
    Box own;
    for (const Index axis : axes) {
      own.start.push_back(box.start[static_cast<int>(axis)]);
      own.extents.push_back(box.extents[static_cast<int>(axis)]);
    }
    series.file->read(*series.variable, own, buffer.raw());
    const Shape own_strides = contiguous_strides(own.extents);
    Shape strides = own_strides;
    for (int i = 0; i < axes.size(); ++i) strides[static_cast<int>(axes[i])] = own_strides[i];
    return Array(buffer.raw(), buffer.dtype(), box.extents, strides);
  };
  const DType dtype = stored_dtype(*series.variable);
  const Encoding encoding =
      in_context(series.file->name(), [&] { return encoding_of(*series.variable, options.unit); });
  return {series.variable->name, dtype, with_missing(encoding, dtype, options), read};
}

Timeline timeline_of(const Series& series) {
  const NetcdfFile& file = *series.file;
  const CfVariable* bounds = bounds_of(file.variables(), *series.time);
  const CfVariable& times = bounds != nullptr ? *bounds : *series.time;
  const std::vector<double> numbers = file.read_numbers(times);
  return in_context(file.name(), [&] {
    const Calendar calendar = parse_calendar(series.time->text("calendar"));
    const std::string units = (is_time_units(times.text("units")) ? times : *series.time).text("units");
    const std::vector<Stamp> stamps = decode_times(numbers, units, calendar);
    return io::timeline_of(calendar, bounds != nullptr ? middles_of(stamps) : stamps);
  });
}

CellAxis cell_axis(const NetcdfFile& file, const std::string& dimension) {
  CellAxis axis{base_name(dimension)};
  axis.runs_east = axis.name == "x";
  for (const CfVariable& variable : file.variables()) {
    const nc_type type = file.type_of(variable);
    if (variable.dimensions.size() != (type == NC_CHAR ? 2U : 1U) || variable.dimensions[0] != dimension)
      continue;
    if (type == NC_CHAR || type == NC_STRING) {
      if (axis.names.empty() || base_name(variable.name) == axis.name)
        axis.names = file.read_strings(variable);
    } else if (variable.is_coordinate() && variable.dtype) {
      axis.coordinate = file.read_numbers(variable);
      axis.runs_east = axis.runs_east || variable.text("axis") == "X" || is_longitude(variable);
    }
  }
  return axis;
}

// As an array that broadcasts over the cells.
Array latitudes_of(const Series& series) {
  const CfVariable* latitude = in_context(series.file->name(), [&] {
    return latitude_of(series.file->variables(), *series.variable, series.time->dimensions[0]);
  });
  if (latitude == nullptr) return {};
  const Array values = Array(series.file->read_numbers(*latitude)).reshape(latitude->shape);
  Shape strides = series.variable->shape;
  std::fill(strides.begin(), strides.end(), 0);
  for (int i = 0; i < values.rank(); ++i)
    strides[series.variable->axis_of(latitude->dimensions[i])] = values.stride(i);
  return Array(values.raw(), values.dtype(), series.variable->shape, strides, Memory::host, values.owner())
      .at(series.time_axis(), 0);
}

// For each dimension of `other`, the axis of `first` that it is. Throws unless the grids are the same.
Shape match_grid(const Weather& weather, const Series& first, const Series& other) {
  const Shape& shape = other.variable->shape;
  require(shape.size() == weather.shape.size(), "their shapes are ", weather.shape, " and ", shape);
  const auto& known = first.variable->dimensions;
  Shape axes;
  for (const std::string& dimension : other.variable->dimensions) {
    const bool is_time = axes.size() == other.time_axis();
    const Index axis = is_time ? weather.time_axis
                               : std::ranges::find(known, base_name(dimension), base_name) - known.begin();
    require(axis < shape.size() && std::ranges::count(axes, axis) == 0, "only one has the dimension ",
            dimension);
    const Index length = weather.shape[static_cast<int>(axis)];
    require(shape[axes.size()] == length, dimension, " has ", length, " and ", shape[axes.size()], " values");
    axes.push_back(axis);
    if (is_time) continue;
    const CellAxis& ours = weather.cell_axes[axis - (axis > weather.time_axis ? 1 : 0)];
    require(ours.has_places_of(cell_axis(*other.file, dimension)), "the values of ", dimension, " differ");
  }
  const std::string place = first.file == other.file ? "" : differing_place(*first.file, *other.file);
  require(place.empty(), "the values of ", place, " differ");
  return axes;
}

// Without a cache, HDF5 reads each run of a plain chunk straight into its place: good only for long runs.
bool has_long_runs(const Shape& chunk, const Shape& shape) {
  constexpr Index long_run = 1024;
  Index run = 1;
  for (int axis = chunk.size(); axis-- > 0;) {
    run *= chunk[axis];
    if (chunk[axis] != shape[axis]) break;
  }
  return run >= long_run;
}

// The parts in which a variable is best read, with its cache set to suit them.
Shape reading_chunk(const Series& series) {
  Shape chunk = series.file->chunk_shape(*series.variable);
  if (chunk.empty()) return chunk;
  constexpr Index part_values = Index{1} << 20;
  const bool is_large = chunk.product() > most_chunk_values;
  const bool is_filtered = series.file->is_filtered(*series.variable);
  const bool cached = is_filtered ? is_large : !is_large && !has_long_runs(chunk, series.variable->shape);
  series.file->cache_chunks(*series.variable, cached ? chunk.product() : 0);
  for (int axis = 0; is_large && !is_filtered && axis < chunk.size(); ++axis) {
    chunk[axis] = std::clamp<Index>(part_values / (chunk.product() / chunk[axis]), 1, chunk[axis]);
  }
  return chunk;
}

// Widens `joint`, the chunk that blocks are made of, to hold those of `series` too, if that is affordable.
void fit_chunks(const Series& series, const Shape& axes, Shape& joint) {
  const Shape own = reading_chunk(series);
  if (own.empty()) return;
  Shape wider = joint.empty() ? own : joint;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    wider[axis] = std::max(own[i], joint.empty() ? 1 : joint[axis]);
  }
  if (joint.empty() || wider.product() <= most_chunk_values) joint = wider;
}

Weather open_netcdf_weather(const std::vector<std::filesystem::path>& files, const WeatherOptions& options) {
  Weather weather;
  weather.source = files[0].string() + (files.size() > 1 ? " and " + files[1].string() : "");
  std::vector<Series> chosen = choose_series(files, weather.source, options);
  if (chosen.back().statistic() == Statistic::minimum) std::swap(chosen.front(), chosen.back());
  const Series& first = chosen[0];
  weather.netcdf = first.file;
  weather.shape = first.variable->shape;
  weather.time_axis = first.time_axis();
  weather.time_name = base_name(first.time->dimensions[0]);
  const Timeline own_time = timeline_of(first);
  Timeline time = own_time;
  require(weather.shape.product() > 0, first.title(), " has no cells");
  Shape axes;
  for (const std::string& dimension : first.variable->dimensions) {
    if (axes.size() != weather.time_axis) weather.cell_axes.push_back(cell_axis(*first.file, dimension));
    axes.push_back(axes.size());
  }
  if (options.needs_latitude) weather.latitude = latitudes_of(first);

  for (const Series& series : chosen) {
    if (!weather.fields.empty()) {
      const Timeline other_time = timeline_of(series);
      in_context(concat("the grids of ", first.title(), " and ", series.title(), " do not match"), [&] {
        axes = match_grid(weather, first, series);
        time = paired_timeline(own_time, other_time);
      });
    }
    weather.fields.push_back(field_of(series, axes, options));
    fit_chunks(series, axes, weather.chunk);
  }
  if (!time.readings.empty()) return daily_weather(std::move(weather), time, options.needs_extremes);
  weather.has_times_of_netcdf = time.days == own_time.days;
  weather.time = time;
  return weather;
}

// What a file covers.
struct Coverage {
  std::filesystem::path path;
  Index first_day, last_day;
};

Coverage coverage_of(const std::filesystem::path& path) {
  const std::vector<Series> all = series_in(std::make_shared<const NetcdfFile>(path));
  const Timeline time = timeline_of(
      *std::ranges::max_element(all, {}, [](const Series& series) { return series.time->shape[0]; }));
  // Calendars number their days in their own ways, and a minimum and a maximum may differ in that.
  const auto common = [&](Index day) { return day_number(Calendar::all_leap, date_of(time.calendar, day)); };
  return {path, common(time.days.front()), common(time.days.back())};
}

}  // namespace

std::vector<WeatherOpener> netcdf_periods(const std::vector<std::filesystem::path>& files,
                                          const WeatherOptions& options) {
  const auto opener = [&](const std::vector<std::filesystem::path>& paths) -> WeatherOpener {
    return [paths, options] { return open_netcdf_weather(paths, options); };
  };
  if (files.size() == 1) return {opener(files)};
  std::vector<Coverage> covered;
  covered.reserve(files.size());
  for (const auto& path : files) covered.push_back(coverage_of(path));
  std::ranges::stable_sort(covered, {}, &Coverage::first_day);

  std::vector<WeatherOpener> openers;
  for (std::size_t i = 0; i < covered.size(); ++i) {
    // A file that shares most of its days with the next is one of a pair. A smaller overlap is refused later.
    const Coverage& own = covered[i];
    const bool is_pair =
        i + 1 < covered.size() && 2 * covered[i + 1].first_day <= own.first_day + own.last_day;
    openers.push_back(is_pair ? opener({own.path, covered[++i].path}) : opener({own.path}));
  }
  return openers;
}

// Curvilinear grids and station lists have their places in variables of other names than their dimensions.
std::string differing_place(const NetcdfFile& first, const NetcdfFile& other) {
  for (const auto& variable : first.variables()) {
    const CfVariable* twin = other.find(variable.name);
    if (twin == nullptr || !twin->dtype || twin->shape != variable.shape) continue;
    const bool is_place = is_latitude(variable) || is_longitude(variable);
    if (is_place && !std::ranges::equal(first.read_numbers(variable), other.read_numbers(*twin), same_place))
      return variable.name;
  }
  return {};
}

}  // namespace hotloop::io
