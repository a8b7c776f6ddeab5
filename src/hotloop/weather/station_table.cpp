// A table with a row for each station and day, in any order, becomes a matrix of days by stations.
#include <algorithm>
#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/station_columns.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_station_warnings = 5;
constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

// Calls `body` for each row on all threads. Of several errors, that of the first row is thrown.
template <class Body>
void for_each_row(Index rows, const Body& body) {
  constexpr Index piece = Index{1} << 15;
  parallel_tasks("hotloop::io::station_rows", divide_up(rows, piece), [&](Index task) {
    for (Index row = task * piece; row < std::min(rows, (task + 1) * piece); ++row) body(row);
  });
}

// The column that a message about a row's date points at, and each row's day number.
struct RowDays {
  std::size_t column = 0;
  Column<Index> days;
};

RowDays days_from_parts(Table& table) {
  const auto [year, month, day] = date_part_columns(table);
  const Column<Index> years = table.integers(year);
  const Column<Index> months = month ? table.integers(*month) : Column<Index>();
  const Column<Index> days = table.integers(day);
  constexpr Calendar calendar = Calendar::proleptic_gregorian;
  RowDays rows{day, {}};
  for (Index row = 0; row < std::ssize(days); ++row) {
    if (years[row] < 1000 || years[row] > 9999) table.fail_at(row, year, "expected a year of four digits");
    const bool exists =
        month ? date_exists(calendar, years[row], months[row], days[row])
              : days[row] >= 1 && days[row] <= (date_exists(calendar, years[row], 2, 29) ? 366 : 365);
    if (!exists) table.fail_at(row, day, "there is no such date");
    const Date first{static_cast<int>(years[row]), month ? static_cast<int>(months[row]) : 1, 1};
    rows.days.push_back(day_number(calendar, first) + days[row] - 1);
  }
  return rows;
}

struct Rows {
  RowDays dates;
  Labels stations;
  std::vector<Column<double>> temperatures;
};

// In one pass over the table, unless its dates are in parts.
Rows read_rows(Table& table, const std::vector<std::optional<std::size_t>>& temperatures,
               const WeatherOptions& options) {
  Rows rows{{}, {}, std::vector<Column<double>>(temperatures.size())};
  Column<Date> dates;
  std::vector<ColumnTarget> targets;
  const std::optional<std::size_t> dated = date_column(table, options);
  if (dated) targets.push_back({*dated, &dates});
  if (!dated) rows.dates = days_from_parts(table);
  if (const auto column = station_column(table, options)) targets.push_back({*column, &rows.stations});
  for (std::size_t i = 0; i < temperatures.size(); ++i) {
    if (const auto column = temperatures[i]) targets.push_back({*column, &rows.temperatures[i]});
  }
  table.read(targets);
  if (dated) {
    rows.dates = {*dated, Column<Index>(dates.size())};
    for_each_row(std::ssize(dates), [&](Index row) { rows.dates.days[row] = dates[row].days_since_1970(); });
  }
  require(!rows.dates.days.empty(), table.name(), " has no rows");
  // A column called id may number the rows of one station.
  const auto& days = rows.dates.days;
  if (options.station_column.empty() && days.size() > 1 && rows.stations.names.size() == days.size() &&
      days[0] != days[1] && station_column(table, options) == table.find({"id"}))
    rows.stations = {};
  return rows;
}

// Where each row belongs in the matrix.
struct Layout {
  TimeAxis time{Calendar::proleptic_gregorian, {}};
  Labels stations;
  Column<Index> places;

  [[nodiscard]] Index station_count() const { return std::max<Index>(std::ssize(stations.names), 1); }
  [[nodiscard]] Index station_of(Index row) const { return stations.names.empty() ? 0 : stations.codes[row]; }
  [[nodiscard]] Index size() const { return station_count() * std::ssize(time.days); }
};

Layout lay_out(Table& table, const RowDays& rows, Labels stations) {
  Layout layout;
  layout.stations = std::move(stations);
  const auto [first, last] = std::ranges::minmax(rows.days);
  std::vector<std::int32_t> step_of(last - first + 1, -1);
  for (const Index day : rows.days) step_of[day - first] = 0;
  for (Index day = first; day <= last; ++day) {
    if (step_of[day - first] < 0) continue;
    step_of[day - first] = static_cast<std::int32_t>(layout.time.days.size());
    layout.time.days.push_back(day);
  }
  require(layout.size() <= most_station_days, table.name(), " has ", layout.station_count(), " stations and ",
          layout.time.days.size(), " dates; the limit is ", most_station_days, " station-days");

  std::vector<bool> taken(layout.size());
  layout.places.reserve(rows.days.size());
  for (Index row = 0; row < std::ssize(rows.days); ++row) {
    const Index place = step_of[rows.days[row] - first] * layout.station_count() + layout.station_of(row);
    if (taken[place]) {
      const Index earlier =
          std::find(layout.places.begin(), layout.places.end(), place) - layout.places.begin();
      const bool named = !layout.stations.names.empty();
      table.fail_at(row, rows.column,
                    concat(layout.time.date_text(rows.days[row]),
                           named ? " at " + quoted_text(layout.stations.of_row(row)) : "", " is on line ",
                           table.line_of(earlier), " too; expected one row a day",
                           named ? "" : ", or stations in a column that --station-column names"));
    }
    taken[place] = true;
    layout.places.push_back(place);
  }
  try {
    check_daily(layout.time);
  } catch (const Error& error) {
    fail(error.kind(), table.name(), ": ", error.what());
  }
  return layout;
}

Column<double> matrix_of(Table& table, std::size_t column, const Column<double>& values, const Layout& layout,
                         StatedUnit stated, const std::vector<double>& missing) {
  const double steps_a_degree = std::round(1 / stated.step);
  const auto is_whole = [](double value) { return !(value > std::floor(value)); };
  Column<double> matrix(layout.size());
  for_each_row(layout.size(), [&](Index place) { matrix[place] = no_value; });
  for_each_row(std::ssize(values), [&](Index row) {
    if (std::find(missing.begin(), missing.end(), values[row]) != missing.end()) return;
    const double value = values[row] / steps_a_degree;
    if (is_implausible(value, stated.unit)) {
      const bool may_be_tenths =
          stated.step == 1 && std::abs(value) < 500 && std::ranges::all_of(values, is_whole);
      table.fail_at(row, column,
                    crop::explain_implausible(value, stated.unit) +
                        (may_be_tenths ? "; for tenths of a degree, pass --units '0.1 C'" : ""));
    }
    matrix[layout.places[row]] = value;
  });
  return matrix;
}

Array station_latitudes(Table& table, const Layout& layout) {
  const auto column = table.find({"latitude", "lat", "latitude (y)"});
  if (!column) return {};
  const Column<double> values = table.numbers(*column);
  std::vector<double> latitudes(layout.station_count(), no_value);
  // A station may have moved, and the order of rows must not matter.
  std::vector<Index> latest(latitudes.size(), -1);
  for (Index row = 0; row < std::ssize(values); ++row) {
    const Index station = layout.station_of(row);
    if (std::isnan(values[row]) || layout.places[row] < latest[station]) continue;
    latest[station] = layout.places[row];
    latitudes[station] = values[row];
  }
  return latitudes;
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
  const TimeAxis& time = time_axis_of(table);
  const auto low = table_values(table, table.fields.front());
  const auto high = table_values(table, table.fields.back());
  const Index stations = table.cells().product();
  std::vector<Index> gaps(stations);
  std::vector<Index> first(stations);
  for (Index step = table.steps(); step-- > 0;) {
    for (Index station = 0; station < stations; ++station) {
      if (!std::isnan(low[step * stations + station] + high[step * stations + station])) continue;
      ++gaps[station];
      first[station] = time.days[step];
    }
  }
  for (Index station = 0, named = 0; station < stations; ++station) {
    if (gaps[station] == 0) continue;
    if (named++ == most_station_warnings) {
      table.warnings.emplace_back("more stations have missing days");
      return;
    }
    table.warnings.push_back(concat(
        table.cell_axes.empty() ? table.source : quoted_text(table.label(0, station)),
        " has no temperature on ", days_text(gaps[station]), ", first ", time.date_text(first[station])));
  }
}

std::vector<Weather> open_station_table(InputFile file, const WeatherOptions& options, bool among_others) {
  Table table(std::move(file), options.table);
  require(table.has_header() || (!options.variables.empty() && !options.date_column.empty()), table.name(),
          " has no header; give the numbers of its columns with --date-column and --variable");
  const auto columns = temperature_columns(table, options, among_others);
  Rows rows = read_rows(table, columns, options);
  const Layout layout = lay_out(table, rows.dates, std::move(rows.stations));

  Weather weather;
  weather.source = table.name();
  weather.time = layout.time;
  weather.shape = {std::ssize(layout.time.days)};
  if (!layout.stations.names.empty()) {
    weather.shape.push_back(layout.station_count());
    weather.cell_axes.push_back({"station", layout.stations.names});
  }
  if (options.needs_latitude) {
    if (const Array latitudes = station_latitudes(table, layout))
      weather.latitude = latitudes.reshape(weather.cells());
  }
  for (const auto& column : columns) {
    const Column<double>& values = rows.temperatures[weather.fields.size()];
    TemperatureField& field = weather.fields.emplace_back();
    if (!column) continue;
    const StatedUnit stated = unit_of(table, *column, options);
    const Array matrix =
        to_array(matrix_of(table, *column, values, layout, stated, options.missing), weather.shape);
    field = table_field(table.names()[*column], matrix, stated.unit);
  }
  return options.is_wide ? split_into_stations(std::move(weather)) : std::vector{weather};
}

}  // namespace hotloop::io
