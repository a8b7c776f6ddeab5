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
  NetcdfVariable variable;
  NetcdfVariable time;

  [[nodiscard]] std::string text(const char* attribute) const { return file->text(variable, attribute); }
  [[nodiscard]] std::string title() const { return file->name() + ": " + variable.name; }
  [[nodiscard]] Statistic statistic() const {
    return statistic_described(variable.name, [&](const char* key) { return text(key); });
  }
  [[nodiscard]] int axis_of(const std::string& dimension) const {
    const auto& all = variable.dimensions;
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const auto& d) { return d.name == dimension; });
    return found == all.end() ? -1 : static_cast<int>(found - all.begin());
  }
  [[nodiscard]] int time_axis() const { return axis_of(time.dimensions[0].name); }
};

std::vector<Series> series_in(const std::shared_ptr<const NetcdfFile>& file) {
  std::vector<Series> found;
  for (const auto& variable : file->variables()) {
    if (!variable.is_numeric() || is_time_units(file->text(variable, "units"))) continue;
    std::optional<Series> best;
    for (const auto& time : file->variables()) {
      if (time.dimensions.size() != 1 || !is_time_units(file->text(time, "units"))) continue;
      const Series series{file, variable, time};
      const auto merit = [](const NetcdfVariable& v) {
        return std::pair(v.name == v.dimensions[0].name && v.dimensions[0].length > 1,
                         v.dimensions[0].length);
      };
      if (series.time_axis() >= 0 && (!best || merit(time) > merit(best->time))) best = series;
    }
    if (best) found.push_back(*best);
  }
  require(!found.empty(), file->name(),
          ": no variable runs along time; expected a coordinate with units such as 'days since 1900-01-01'");
  return found;
}

std::vector<Series> choose_series(const std::vector<std::filesystem::path>& paths, const std::string& source,
                                  const std::vector<std::string>& wanted) {
  std::vector<Series> all;
  std::vector<std::string> names;
  for (const auto& path : paths) {
    const auto found = series_in(std::make_shared<const NetcdfFile>(path));
    all.insert(all.end(), found.begin(), found.end());
    for (const auto& series : found) names.push_back(series.variable.name);
  }

  std::vector<Series> chosen;
  if (wanted.empty()) {
    std::vector<Candidate> candidates;
    candidates.reserve(all.size());
    for (const auto& series : all) candidates.push_back({series.variable.name, series.statistic()});
    for (const std::size_t position : choose_temperatures(candidates, source, variable_advice))
      chosen.push_back(all[position]);
  }
  // One name may serve for both files.
  for (std::size_t i = 0; !wanted.empty() && i < std::max(wanted.size(), paths.size()); ++i) {
    const std::string& name = wanted[std::min(i, wanted.size() - 1)];
    const auto found = std::find_if(all.begin(), all.end(), [&](const Series& series) {
      return series.variable.name == name && (paths.size() == 1 || i == 0 || series.file != chosen[0].file);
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
          chosen[0].variable.name, ",", chosen[0].variable.name);
  return chosen;
}

struct StoredType {
  DType dtype;
  double default_fill;
};

StoredType stored_type(nc_type type, bool as_unsigned) {
  const double none = std::nan("");  // Bytes have no default fill: all 256 values may be data.
  switch (type) {
    case NC_BYTE: return {as_unsigned ? DType::uint8 : DType::int8, none};
    case NC_UBYTE: return {DType::uint8, none};
    case NC_SHORT: return {as_unsigned ? DType::uint16 : DType::int16, NC_FILL_SHORT};
    case NC_USHORT: return {DType::uint16, NC_FILL_USHORT};
    case NC_INT: return {as_unsigned ? DType::uint32 : DType::int32, NC_FILL_INT};
    case NC_UINT: return {DType::uint32, NC_FILL_UINT};
    case NC_INT64: return {DType::int64, static_cast<double>(NC_FILL_INT64)};
    case NC_UINT64: return {DType::uint64, static_cast<double>(NC_FILL_UINT64)};
    case NC_FLOAT: return {DType::float32, NC_FILL_FLOAT};
    default: return {DType::float64, NC_FILL_DOUBLE};
  }
}

Encoding encoding_of(const Series& series, const StoredType& type, const WeatherOptions& options) {
  const auto numbers = [&](const char* attribute) {
    return series.file->numbers(series.variable, attribute);
  };
  Encoding encoding;
  for (const double scale : numbers("scale_factor")) encoding.scale = scale;
  for (const double offset : numbers("add_offset")) encoding.offset = offset;
  require(std::isnormal(encoding.scale) && std::isfinite(encoding.offset), series.title(),
          " has scale_factor ", encoding.scale, " and add_offset ", encoding.offset,
          "; expected finite numbers and a scale other than 0");

  const auto as_stored = [&](double value) -> double {
    if (is_unsigned(type.dtype) && value < 0) return value + std::exp2(8.0 * size_of(type.dtype));
    return type.dtype == DType::float32 ? static_cast<float>(value) : value;
  };
  std::vector<double> markers = numbers("_FillValue");
  if (markers.empty()) markers.push_back(type.default_fill);
  for (const double marker : numbers("missing_value")) markers.push_back(marker);
  for (const double marker : markers) {
    const auto& known = encoding.missing;
    if (std::isnan(marker) || std::find(known.begin(), known.end(), as_stored(marker)) != known.end())
      continue;
    encoding.missing.push_back(as_stored(marker));
  }

  // A range in floats on packed integers is meant for the unpacked values.
  const auto bound = [&](const char* attribute, double value, bool is_upper) {
    const nc_type written = series.file->attribute_type(series.variable, attribute);
    if (!is_floating(type.dtype) && (written == NC_FLOAT || written == NC_DOUBLE)) {
      is_upper = is_upper == (encoding.scale > 0);
      value = std::round((value - encoding.offset) / encoding.scale);
    } else {
      value = as_stored(value);
    }
    (is_upper ? encoding.valid_max : encoding.valid_min) = value;
  };
  if (const auto range = numbers("valid_range"); range.size() == 2) {
    bound("valid_range", range[0], false);
    bound("valid_range", range[1], true);
  }
  for (const double value : numbers("valid_min")) bound("valid_min", value, false);
  for (const double value : numbers("valid_max")) bound("valid_max", value, true);

  const std::string units =
      units_described(series.variable.name, [&](const char* key) { return series.text(key); });
  const auto unit = options.unit ? options.unit : find_stated_unit(units);
  require(unit.has_value(), series.title(), " is in '", units,
          "'; expected Celsius, kelvin or Fahrenheit, which --units can state");
  return complete_encoding(encoding, type.dtype, unit.value_or(StatedUnit{}), options);
}

// `axes` says which axis of the weather each dimension of the variable is.
TemperatureField field_of(const Series& series, const Shape& axes, const WeatherOptions& options) {
  const StoredType type = stored_type(series.variable.type, ascii_lower(series.text("_Unsigned")) == "true");
  const auto read = [series, axes](const Box& box, const Array& buffer) {
    Box own;
    for (const Index axis : axes) {
      own.start.push_back(box.start[static_cast<int>(axis)]);
      own.extents.push_back(box.extents[static_cast<int>(axis)]);
    }
    series.file->read(series.variable, own, buffer.raw());
    const Shape own_strides = contiguous_strides(own.extents);
    Shape strides = own_strides;
    for (int i = 0; i < axes.size(); ++i) strides[static_cast<int>(axes[i])] = own_strides[i];
    return Array(buffer.raw(), buffer.dtype(), box.extents, strides);
  };
  return {series.variable.name, type.dtype, encoding_of(series, type, options), read};
}

TimeAxis time_of(const Series& series) {
  const NetcdfFile& file = *series.file;
  std::vector<double> times = file.read_numbers(series.time);
  // Some files stamp a day with its end, which is the next day. The middle of its bounds is safe.
  const NetcdfVariable* bounds = file.find(file.text(series.time, "bounds"));
  if (bounds != nullptr && bounds->shape() == Shape{std::ssize(times), 2}) {
    const std::string units = file.text(*bounds, "units");
    if (units.empty() || units == file.text(series.time, "units")) {
      const auto ends = file.read_numbers(*bounds);
      for (std::size_t i = 0; i < times.size(); ++i) times[i] = (ends[2 * i] + ends[2 * i + 1]) / 2;
    }
  }
  const std::string calendar = file.text(series.time, "calendar");
  try {
    return decode_times(times, file.text(series.time, "units"),
                        parse_calendar(calendar.empty() ? "standard" : calendar));
  } catch (const Error& error) {
    fail(error.kind(), file.name(), ": ", error.what());
  }
}

bool is_geographic(const NetcdfFile& file, const NetcdfVariable& variable, std::string_view name,
                   char towards) {
  const std::string own = ascii_lower(variable.name);
  const std::string units = ascii_lower(file.text(variable, "units"));
  const auto direction = units.find_first_not_of("s_ ", std::string_view("degree").size());
  return own == name || own == name.substr(0, 3) || file.text(variable, "standard_name") == name ||
         (units.starts_with("degree") && direction == units.find(towards, 6) &&
          direction != std::string::npos);
}

CellAxis cell_axis(const NetcdfFile& file, const NetcdfDimension& dimension) {
  CellAxis axis{dimension.name};
  axis.runs_east = dimension.name == "x";
  for (const auto& variable : file.variables()) {
    const std::size_t rank = variable.type == NC_CHAR ? 2 : 1;
    if (variable.dimensions.size() != rank || variable.dimensions[0].name != dimension.name) continue;
    if (variable.type == NC_CHAR || variable.type == NC_STRING) {
      if (axis.names.empty() || variable.name == dimension.name) axis.names = file.read_strings(variable);
    } else if (variable.name == dimension.name && variable.is_numeric()) {
      axis.coordinate = file.read_numbers(variable);
      axis.runs_east = axis.runs_east || file.text(variable, "axis") == "X" ||
                       is_geographic(file, variable, "longitude", 'e');
    }
  }
  return axis;
}

// A latitude or longitude on the cells of `series`, as an array that broadcasts over them.
Array geographic(const Series& series, std::string_view name, char towards) {
  for (const auto& variable : series.file->variables()) {
    if (!variable.is_numeric() || !is_geographic(*series.file, variable, name, towards)) continue;
    const bool on_cells =
        std::all_of(variable.dimensions.begin(), variable.dimensions.end(), [&](const auto& d) {
          return series.axis_of(d.name) >= 0 && series.axis_of(d.name) != series.time_axis();
        });
    if (!on_cells) continue;
    const Array values = Array(series.file->read_numbers(variable)).reshape(variable.shape());
    Shape strides = series.variable.shape();
    std::fill(strides.begin(), strides.end(), 0);
    for (int i = 0; i < values.rank(); ++i)
      strides[series.axis_of(variable.dimensions[i].name)] = values.stride(i);
    return Array(values.raw(), values.dtype(), series.variable.shape(), strides, Memory::host, values.owner())
        .at(series.time_axis(), 0);
  }
  return {};
}

// For each dimension of `other`, the axis of `first` that it is. Throws unless the grids are the same.
Shape match_grid(const Weather& weather, const Series& first, const Series& other) {
  const auto check = [&](bool same, const auto&... difference) {
    require(same, "the grids of ", first.title(), " and ", other.title(), " do not match: ", difference...);
  };
  check(other.variable.dimensions.size() == first.variable.dimensions.size(), "their shapes are ",
        weather.shape, " and ", other.variable.shape());
  Shape axes;
  for (const auto& dimension : other.variable.dimensions) {
    const bool is_time = axes.size() == other.time_axis();
    const int axis = is_time ? weather.time_axis : first.axis_of(dimension.name);
    check(axis >= 0 && std::count(axes.begin(), axes.end(), axis) == 0, "only one has the dimension ",
          dimension.name);
    check(dimension.length == weather.shape[axis], dimension.name, " has ", weather.shape[axis], " and ",
          dimension.length, " values");
    axes.push_back(axis);
    if (is_time) continue;
    const CellAxis& ours = weather.cell_axes[axis - (axis > weather.time_axis ? 1 : 0)];
    check(ours.has_places_of(cell_axis(*other.file, dimension)), "the values of ", dimension.name, " differ");
  }
  const std::string place = first.file == other.file ? "" : differing_place(*first.file, *other.file);
  check(place.empty(), "the values of ", place, " differ");
  const TimeAxis ours = time_of(first);
  const TimeAxis theirs = time_of(other);
  for (std::size_t step = 0; step < ours.days.size(); ++step) {
    if (date_of(ours.calendar, ours.days[step]) == date_of(theirs.calendar, theirs.days[step])) continue;
    check(false, "one has ", ours.date_text(ours.days[step]), " where the other has ",
          theirs.date_text(theirs.days[step]));
  }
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
  Shape chunk = series.file->chunk_shape(series.variable);
  if (chunk.empty()) return chunk;
  constexpr Index part_values = Index{1} << 20;
  const bool is_large = chunk.product() > most_chunk_values;
  const bool is_filtered = series.file->is_filtered(series.variable);
  const bool cached = is_filtered ? is_large : !is_large && !has_long_runs(chunk, series.variable.shape());
  series.file->cache_chunks(series.variable, cached ? chunk.product() : 0);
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
  const std::vector<Series> chosen = choose_series(files, weather.source, options.variables);
  const Series& first = chosen[0];
  weather.netcdf = first.file;
  weather.shape = first.variable.shape();
  weather.time_axis = first.time_axis();
  weather.time_name = first.time.dimensions[0].name;
  weather.time = time_of(first);
  require(weather.shape.product() > 0, first.title(), " has no cells");
  Shape own_axes;
  for (const auto& dimension : first.variable.dimensions) {
    if (own_axes.size() != weather.time_axis) weather.cell_axes.push_back(cell_axis(*first.file, dimension));
    own_axes.push_back(own_axes.size());
  }
  if (options.needs_latitude) weather.latitude = geographic(first, "latitude", 'n');

  for (const Series& series : chosen) {
    const Shape axes = weather.fields.empty() ? own_axes : match_grid(weather, first, series);
    weather.fields.push_back(field_of(series, axes, options));
    fit_chunks(series, axes, weather.chunk);
  }
  return weather;
}

// What a file covers.
struct Coverage {
  std::filesystem::path path;
  Index first_day, last_day;
};

Coverage coverage_of(const std::filesystem::path& path) {
  const std::vector<Series> all = series_in(std::make_shared<const NetcdfFile>(path));
  const TimeAxis time = time_of(*std::ranges::max_element(
      all, {}, [](const Series& series) { return series.time.dimensions[0].length; }));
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
    const NetcdfVariable* twin = other.find(variable.name);
    if (twin == nullptr || !variable.is_numeric() || !twin->is_numeric() || twin->shape() != variable.shape())
      continue;
    const bool is_place =
        is_geographic(first, variable, "latitude", 'n') || is_geographic(first, variable, "longitude", 'e');
    if (is_place && !std::ranges::equal(first.read_numbers(variable), other.read_numbers(*twin), same_place))
      return variable.name;
  }
  return {};
}

}  // namespace hotloop::io
