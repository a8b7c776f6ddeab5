#include "hotloop/weather/weather.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "hotloop/core/text.hpp"
#include "hotloop/io/npy.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

enum class WeatherFormat : std::uint8_t { netcdf, npy, table };

WeatherFormat format_of(InputFile& file) {
  const std::string_view start = file.peek(8);
  if (start.starts_with("\x93NUMPY")) return WeatherFormat::npy;
  const bool classic = start.size() > 3 && start.starts_with("CDF") && start[3] >= 1 && start[3] <= 5;
  const bool netcdf = classic || start.starts_with("\x89HDF") || has_extension(file.name(), ".nc");
  return netcdf ? WeatherFormat::netcdf : WeatherFormat::table;
}

Weather open_npy_weather(std::vector<InputFile> files, const WeatherOptions& options) {
  require(options.variables.empty(), files[0].name(), " holds one array, and no variables to choose from");
  require(files.size() <= 2, "got ", files.size(),
          " .npy files; expected one, or two with the daily minimum and the daily maximum");
  Weather weather;
  for (InputFile& input : files) {
    const std::string name = input.name();
    const auto file = std::make_shared<NpyFile>(std::move(input));
    const NpyHeader& header = file->header();
    if (weather.fields.empty()) {
      weather.shape = header.shape;
      weather.order = header.order;
    }
    require(!header.shape.empty() && header.shape.product() > 0, name, " has shape ", header.shape,
            "; expected at least one day and one cell");
    require(header.shape == weather.shape, "the grids of ", weather.source, " and ", name,
            " do not match: their shapes are ", weather.shape, " and ", header.shape);
    weather.source += (weather.fields.empty() ? "" : " and ") + name;
    Encoding encoding = with_missing({}, header.dtype, options);
    encoding.set_unit(options.unit.value_or(StatedUnit{crop::Unit::plain}));
    weather.fields.push_back({name, header.dtype, encoding,
                              [file](const Box& box, const Array& buffer) { return file->read(box, buffer); },
                              file});
  }
  weather.time_axis = normalize_axis(options.axis.value_or(0), weather.shape.size());
  const int rank = weather.shape.size() - 1;
  for (int axis = 0; axis < rank; ++axis)
    weather.cell_axes.push_back({rank == 1 ? "cell" : concat("cell_", axis)});

  if (!options.first_date.empty()) {
    require(weather.steps() <= most_dated_steps, weather.source, " has ", weather.steps(),
            " days; the limit is ", most_dated_steps);
    TimeAxis time{options.calendar, std::vector<Index>(weather.steps())};
    std::iota(time.days.begin(), time.days.end(),
              day_number(options.calendar, parse_iso_date(options.calendar, options.first_date)));
    weather.time = std::move(time);
  }
  return weather;
}

Weather open_by_format(const std::vector<std::filesystem::path>& paths, const WeatherOptions& options) {
  // There may be thousands of tables or NetCDF files, so those are not kept open.
  std::vector<InputFile> arrays;
  std::vector<Weather> tables;
  WeatherFormat format{};
  for (const auto& path : paths) {
    InputFile file(path);
    const WeatherFormat own = format_of(file);
    if (path == paths.front()) format = own;
    require(own == format, paths[0].string(), " and ", file.name(),
            " differ in format; expected only NetCDF, only .npy or only tables");
    require(format == WeatherFormat::npy || (!options.axis && options.first_date.empty()),
            "--axis and --first-date are for .npy files; ", file.name(), " has dates of its own");
    require(format == WeatherFormat::table || options.table.missing.empty(),
            "--missing must be a number for ", file.name());
    if (format == WeatherFormat::npy) {
      arrays.push_back(std::move(file));
    } else if (format == WeatherFormat::table) {
      std::ranges::move(open_station_table(std::move(file), options, paths.size() > 1),
                        std::back_inserter(tables));
    }
  }
  if (format == WeatherFormat::npy) return open_npy_weather(std::move(arrays), options);
  if (format == WeatherFormat::table) {
    Weather weather = join_tables(std::move(tables));
    warn_of_station_gaps(weather);
    return weather;
  }
#ifdef HOTLOOP_HAS_NETCDF
  return join_periods(netcdf_periods(paths, options));
#else
  fail(ErrorKind::unsupported, paths[0].string(), " is NetCDF, and this build was made without netcdf-c");
#endif
}

}  // namespace

Weather open_weather(const std::vector<std::filesystem::path>& files, const WeatherOptions& options) {
  require(!files.empty(), "no weather file is given");
  require(options.variables.size() <= 2, "got ", options.variables.size(),
          " variables; expected the daily mean, or the minimum and the maximum");
  std::set<std::filesystem::path> seen;
  for (const auto& file : files) require(seen.insert(file).second, file.string(), " is given twice");
  Weather weather = open_by_format(files, options);

  const bool all_single = std::ranges::all_of(weather.fields, &TemperatureField::is_single);
  weather.precision = options.precision.value_or(all_single ? DType::float32 : DType::float64);
  require(weather.fields.size() == 2 || !options.needs_extremes, weather.source,
          " gives one temperature a day, ", weather.fields[0].name,
          "; this model needs the daily minimum and maximum");
  if (weather.time && weather.time->absent_days() > 0)
    weather.warnings.push_back(skipped_days_note(weather.source, *weather.time));
  return options.fill_gaps == 0 ? weather : with_gaps_filled(weather, options.fill_gaps);
}

const TimeAxis& time_axis_of(const Weather& weather) {
  if (!weather.time) fail(ErrorKind::invalid_argument, weather.source, " has no dates");
  return *weather.time;
}

Index Weather::step_from(Index day) const {
  return time ? std::ranges::lower_bound(time->days, day) - time->days.begin()
              : std::clamp<Index>(day, 0, steps());
}

Index Weather::end_of_run(Index step, Index limit) const {
  while (step + 1 < limit && day_at(step + 1) == day_at(step) + 1) ++step;
  return step + 1;
}

Index Weather::end_of_file(Index step) const {
  const auto next = std::ranges::upper_bound(file_starts, step);
  return next == file_starts.end() ? steps() : *next;
}

bool Weather::has_stations() const {
  constexpr Index most_unnamed = 20;
  return cell_axes.empty() ||
         (cell_axes.size() == 1 && (!cell_axes[0].names.empty() || cells()[0] <= most_unnamed));
}

std::string Weather::label(int axis, Index position) const {
  const CellAxis& along = cell_axes[axis];
  if (!along.names.empty()) return along.names[position];
  return along.coordinate.empty() ? number_text(position) : number_text(along.coordinate[position]);
}

crop::Unit Weather::unit() const {
  return common_unit(fields.front().encoding.unit, fields.back().encoding.unit);
}

Encoding with_missing(Encoding encoding, DType dtype, const WeatherOptions& options) {
  for (const double marker : options.missing) encoding.add_missing(marker, dtype);
  return encoding;
}

// One file may hold in float32 what the other holds in float64.
bool same_place(double a, double b) {
  return std::abs(a - b) <= 2e-7 * std::abs(a) + 1e-9 || (std::isnan(a) && std::isnan(b));
}

bool CellAxis::has_places_of(const CellAxis& other) const {
  return names == other.names && std::ranges::equal(coordinate, other.coordinate, same_place);
}

}  // namespace hotloop::io
