// A table with a row for each station and day, in any order, becomes a matrix of days by stations.
#include <algorithm>
#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/station_rows.hpp"

namespace hotloop::io {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

// Where each row belongs in the matrix.
struct Layout {
  TimeAxis time{Calendar::proleptic_gregorian, {}};
  Index stations = 1;
  Column<Index> places;

  [[nodiscard]] Index size() const { return stations * std::ssize(time.days); }
};

// Rows that share a day become one, if they are its readings.
Layout lay_out(Table& table, StationRows& rows, const WeatherOptions& options) {
  Layout layout;
  layout.stations = std::max<Index>(std::ssize(rows.stations.names), 1);
  const auto [first, last] = std::ranges::minmax(rows.days);
  std::vector<std::int32_t> step_of(last - first + 1, -1);
  for (const Index day : rows.days) step_of[day - first] = 0;
  for (Index day = first; day <= last; ++day) {
    if (step_of[day - first] < 0) continue;
    step_of[day - first] = static_cast<std::int32_t>(layout.time.days.size());
    layout.time.days.push_back(day);
  }
  require(layout.size() <= most_station_days, table.name(), " has ", layout.stations, " stations and ",
          layout.time.days.size(), " dates; the limit is ", most_station_days, " station-days");

  const auto slot_of = [&](Index row) {
    return layout.places[row] + (rows.field_of_row.empty() ? 0 : rows.field_of_row[row] * layout.size());
  };
  std::vector<bool> taken(layout.size() * (rows.field_of_row.empty() ? 1 : 2));
  layout.places.resize(rows.days.size());
  for (Index row = 0; row < rows.size(); ++row) {
    layout.places[row] = step_of[rows.days[row] - first] * layout.stations + rows.station_of(row);
    if (!taken[slot_of(row)]) {
      taken[slot_of(row)] = true;
      continue;
    }
    Index earlier = 0;
    while (slot_of(earlier) != slot_of(row)) ++earlier;
    if (join_readings(table, rows, earlier, row, options)) return lay_out(table, rows, options);
    const bool named = !rows.stations.names.empty();
    table.fail_at(rows.table_row(row), rows.date_column,
                  concat(layout.time.date_text(rows.days[row]),
                         named ? " at " + quoted_text(rows.stations.of_row(row)) : "", " is on line ",
                         table.line_of(rows.table_row(earlier)), " too; expected one row a day",
                         named ? "" : ", or stations in a column that --station-column names"));
  }
  in_context(table.name(), [&] { check_daily(layout.time); });
  return layout;
}

Column<double> matrix_of(const Column<double>& values, const Layout& layout) {
  Column<double> matrix(layout.size());
  for_each_row(layout.size(), [&](Index place) { matrix[place] = no_value; });
  for_each_row(std::ssize(values), [&](Index row) {
    if (!std::isnan(values[row])) matrix[layout.places[row]] = values[row];
  });
  return matrix;
}

Array station_latitudes(StationFile& file, const StationRows& rows, const Layout& layout) {
  const auto column = file.table.find({"latitude", "lat", "latitude (y)"});
  if (!column) return file.latitude ? std::vector<double>(layout.stations, *file.latitude) : Array();
  const Column<double> values = file.table.numbers(*column);
  std::vector<double> latitudes(layout.stations, no_value);
  // A station may have moved, and the order of rows must not matter.
  std::vector<Index> latest(latitudes.size(), -1);
  for (Index row = 0; row < rows.size(); ++row) {
    const Index station = rows.station_of(row);
    if (std::isnan(values[rows.table_row(row)]) || layout.places[row] < latest[station]) continue;
    latest[station] = layout.places[row];
    latitudes[station] = values[rows.table_row(row)];
  }
  return latitudes;
}

Weather weather_of(StationFile& file, StationRows& rows, const WeatherOptions& options) {
  const Layout layout = lay_out(file.table, rows, options);

  Weather weather;
  weather.source = file.table.name();
  weather.time = layout.time;
  weather.shape = {std::ssize(layout.time.days)};
  if (!rows.stations.names.empty()) {
    weather.shape.push_back(layout.stations);
    weather.cell_axes.push_back({"station", rows.stations.names});
  }
  if (options.needs_latitude) {
    if (const Array latitudes = station_latitudes(file, rows, layout))
      weather.latitude = latitudes.reshape(weather.cells());
  }
  for (const auto& [name, unit, degrees] : rows.fields) {
    weather.fields.push_back(
        name.empty() ? TemperatureField()
                     : table_field(name, to_array(matrix_of(degrees, layout), weather.shape), unit));
  }
  return weather;
}

// Each field of a wide table is a station.
std::vector<Weather> split_into_stations(Weather wide) {
  std::vector<Weather> stations;
  for (const TemperatureField& field : std::exchange(wide.fields, {})) {
    Weather& station = stations.emplace_back(wide);
    station.shape.push_back(1);
    station.cell_axes = {{"station", {field.name}}};
    const Array matrix = field.read(Box::whole(wide.shape), {}).reshape(station.shape);
    station.fields = {table_field("the columns", matrix, field.encoding.unit)};
  }
  return stations;
}

}  // namespace

TemperatureField table_field(std::string name, const Array& matrix, crop::Unit unit) {
  return {std::move(name), DType::float64, {.unit = unit}, [matrix](const Box& box, const Array& /*buffer*/) {
            return box.of(matrix);
          }};
}

std::span<const double> table_values(const Weather& table, const TemperatureField& field) {
  return field.read(Box::whole(table.shape), {}).span<const double>();
}

void warn_of_station_gaps(Weather& table) {
  std::vector<std::string> stations{table.source};
  if (!table.cell_axes.empty()) {
    stations = table.cell_axes[0].names;
    std::ranges::transform(stations, stations.begin(), quoted_text);
  }
  std::ranges::move(
      missing_days_notes(stations, time_axis_of(table), table_values(table, table.fields.front()),
                         table_values(table, table.fields.back())),
      std::back_inserter(table.warnings));
}

std::vector<Weather> open_station_table(InputFile input, const WeatherOptions& options, bool among_others) {
  StationFile file = open_station_file(std::move(input), options.table);
  std::vector<Weather> parts;
  for (StationRows& rows : read_station_rows(file, options, among_others))
    parts.push_back(weather_of(file, rows, options));
  return options.is_wide ? split_into_stations(std::move(parts[0])) : parts;
}

}  // namespace hotloop::io
