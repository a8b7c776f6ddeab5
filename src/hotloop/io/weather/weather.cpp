#include "hotloop/io/weather/weather.hpp"

#include <algorithm>
#include <numeric>

#include "hotloop/io/npy.hpp"
#include "hotloop/io/text.hpp"
#include "hotloop/io/weather/formats.hpp"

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
    const Encoding encoding{.unit = options.unit.value_or(crop::Unit::celsius)};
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
  std::vector<InputFile> files(paths.begin(), paths.end());
  const WeatherFormat format = format_of(files.front());
  require(format_of(files.back()) == format && (files.size() == 1 || format != WeatherFormat::table),
          "two files must both be NetCDF or both be .npy, with the daily minimum and the daily maximum");
  if (format == WeatherFormat::npy) return open_npy_weather(std::move(files), options);
  require(!options.axis && options.first_date.empty(), "--axis and --first-date are for .npy files; ",
          files[0].name(), " has dates of its own");
  if (format == WeatherFormat::table) return open_station_table(std::move(files[0]), options);
#ifdef HOTLOOP_HAS_NETCDF
  return open_netcdf_weather(paths, options);
#else
  fail(ErrorKind::unsupported, files[0].name(), " is NetCDF, and this build was made without netcdf-c");
#endif
}

}  // namespace

Weather open_weather(const std::vector<std::filesystem::path>& files, const WeatherOptions& options) {
  require(files.size() == 1 || files.size() == 2, "got ", files.size(),
          " files; expected one, or two with the daily minimum and the daily maximum");
  require(options.variables.size() <= 2, "got ", options.variables.size(),
          " variables; expected the daily mean, or the minimum and the maximum");
  require(files.size() == 1 || files[0] != files[1], files[0].string(), " is given twice");
  Weather weather = open_by_format(files, options);

  const bool all_single = std::all_of(weather.fields.begin(), weather.fields.end(), [](const auto& field) {
    return field.dtype == DType::float32 && !field.encoding.is_packed();
  });
  weather.precision = options.precision.value_or(all_single ? DType::float32 : DType::float64);
  for (auto& field : weather.fields) {
    for (const double marker : options.missing) {
      field.encoding.missing.push_back(field.dtype == DType::float32 ? static_cast<float>(marker) : marker);
    }
  }
  if (weather.time && weather.time->absent_days() > 0) {
    const auto& days = weather.time->days;
    const auto gap =
        std::adjacent_find(days.begin(), days.end(), [](Index a, Index b) { return b != a + 1; });
    weather.warnings.push_back(concat(weather.source, " skips ", days_text(weather.time->absent_days()),
                                      ", first ", weather.time->date_text(*gap + 1)));
  }
  return weather;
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
  const crop::Unit first = fields.front().encoding.unit;
  return first == fields.back().encoding.unit ? first : crop::Unit::celsius;
}

}  // namespace hotloop::io
