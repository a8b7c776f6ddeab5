// A table with a row for each station and day, in any order, becomes a matrix of days by stations.
#include <algorithm>
#include <cmath>

#include "hotloop/io/text.hpp"
#include "hotloop/io/weather/formats.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_station_days = Index{1} << 27;
constexpr std::size_t most_station_warnings = 5;
constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

std::vector<std::size_t> temperature_columns(const Table& table, const WeatherOptions& options) {
  std::vector<std::size_t> columns;
  columns.reserve(options.variables.size());
  for (const auto& name : options.variables) columns.push_back(table.column(name));
  if (!columns.empty()) return columns;

  std::vector<Candidate> candidates;
  for (const auto& name : table.names()) candidates.push_back({quoted_text(name), statistic_named(name)});
  const bool has_extremes = std::any_of(candidates.begin(), candidates.end(),
                                        [](const auto& c) { return c.statistic == Statistic::minimum; });
  for (std::size_t column = 0; has_extremes && column < candidates.size(); ++column) {
    // Archives keep a column for the mean even where a station never measured it.
    if (candidates[column].statistic == Statistic::mean && !table.holds_numbers(column)) {
      candidates[column].statistic = Statistic::none;
    }
  }
  return choose_temperatures(candidates, table.name(), variable_advice);
}

// From a column that repeats the unit on each row. One of that name may hold other things, such as plots.
std::optional<StatedUnit> unit_in_rows(Table& table) {
  const auto column = table.find({"unit", "units"});
  if (!column) return {};
  const Labels labels = table.labels(*column);
  std::vector<std::optional<StatedUnit>> units;
  for (const auto& name : labels.names) units.push_back(find_stated_unit(name));
  if (std::ranges::count(units, std::optional<StatedUnit>()) > 0) return {};
  require(std::ranges::count(units, units.front()) == std::ssize(units), table.name(), ": the column ",
          quoted_text(table.names()[*column]), " holds several units; expected one");
  return units.front();
}

StatedUnit unit_of(Table& table, std::size_t column, const WeatherOptions& options) {
  if (options.unit) return *options.unit;
  if (const auto unit = find_stated_unit(table.units()[column])) return *unit;
  if (const auto unit = unit_named(table.names()[column])) return *unit;
  return unit_in_rows(table).value_or(StatedUnit{});
}

// The column that a message about a row's date points at, and each row's day number.
struct RowDays {
  std::size_t column = 0;
  std::vector<Index> days;
};

RowDays days_from_parts(Table& table) {
  const auto year = table.find({"year", "yr", "yyyy"});
  const auto month = table.find({"month", "mo", "mon", "mm"});
  const auto day = month ? table.find({"day", "dy", "dd"}) : table.find({"doy", "yday", "day of year"});
  if (!year || !day) {
    fail(ErrorKind::invalid_argument, table.name(), ": no dates were found among ", table.column_list(),
         "; name their column with --date-column");
  }
  const Column<Index> years = table.integers(*year);
  const Column<Index> months = month ? table.integers(*month) : Column<Index>();
  const Column<Index> days = table.integers(*day);
  const auto narrow = [](Index value) { return static_cast<int>(std::clamp<Index>(value, -1, 10'000)); };
  RowDays rows{*day, {}};
  for (Index row = 0; row < std::ssize(days); ++row) {
    if (years[row] < 1000 || years[row] > 9999) table.fail_at(row, *year, "expected a year of four digits");
    const CalendarDate date{narrow(years[row]), month ? narrow(months[row]) : 1, narrow(days[row])};
    const bool exists =
        month
            ? date_exists(Calendar::proleptic_gregorian, date)
            : date_of(Calendar::proleptic_gregorian, day_number(Calendar::proleptic_gregorian, date)).year ==
                  date.year;
    if (!exists) table.fail_at(row, *day, "there is no such date");
    rows.days.push_back(day_number(Calendar::proleptic_gregorian, date));
  }
  return rows;
}

RowDays days_of_rows(Table& table, const WeatherOptions& options) {
  std::optional<std::size_t> column = table.find({"date", "datetime", "timestamp", "yyyymmdd"});
  if (!options.date_column.empty()) column = table.column(options.date_column);
  if (!column && !table.find({"year", "yr", "yyyy"})) {
    column = table.find({"time", "day"});
    // pandas writes an index of dates without a name.
    if (!column && table.names()[0].empty() && !table.holds_numbers(0)) column = 0;
  }
  if (!column) return days_from_parts(table);
  RowDays rows{*column, {}};
  for (const Date date : table.dates(*column)) rows.days.push_back(date.days_since_1970());
  return rows;
}

std::optional<std::size_t> station_column(const Table& table, const WeatherOptions& options) {
  if (!options.station_column.empty()) return table.column(options.station_column);
  return table.find({"station", "station id", "location", "site", "site id", "station name", "city", "place",
                     "name", "id"});
}

// Where each row belongs in the matrix.
struct Layout {
  TimeAxis time{Calendar::proleptic_gregorian, {}};
  Labels stations;
  std::vector<Index> places;

  [[nodiscard]] Index station_count() const { return std::max<Index>(std::ssize(stations.names), 1); }
  [[nodiscard]] Index station_of(Index row) const { return stations.names.empty() ? 0 : stations.codes[row]; }
  [[nodiscard]] Index size() const { return station_count() * std::ssize(time.days); }
};

Layout lay_out(Table& table, const WeatherOptions& options) {
  Layout layout;
  const RowDays rows = days_of_rows(table, options);
  require(!rows.days.empty(), table.name(), " has no rows");
  if (const auto column = station_column(table, options)) layout.stations = table.labels(*column);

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

std::vector<double> matrix_of(Table& table, std::size_t column, const Layout& layout, StatedUnit stated,
                              const std::vector<double>& missing) {
  const Column<double> values = table.numbers(column);
  const auto is_whole = [](double value) { return !(value > std::floor(value)); };
  std::vector<double> matrix(layout.size(), no_value);
  for (Index row = 0; row < std::ssize(values); ++row) {
    if (std::find(missing.begin(), missing.end(), values[row]) != missing.end()) continue;
    const double value = values[row] / std::round(1 / stated.step);
    if (is_implausible(value, stated.unit)) {
      const bool may_be_tenths =
          stated.step == 1 && std::abs(value) < 500 && std::ranges::all_of(values, is_whole);
      table.fail_at(row, column,
                    crop::explain_implausible(value, stated.unit) +
                        (may_be_tenths ? "; for tenths of a degree, pass --units '0.1 C'" : ""));
    }
    matrix[layout.places[row]] = value;
  }
  return matrix;
}

Array station_latitudes(Table& table, const Layout& layout) {
  const auto column = table.find({"latitude", "lat"});
  if (!column) return {};
  const Column<double> values = table.numbers(*column);
  std::vector<double> latitudes(layout.station_count(), no_value);
  std::vector<Index> latest(latitudes.size(),
                            -1);  // A station may have moved; the order of rows must not matter.
  for (Index row = 0; row < std::ssize(values); ++row) {
    const Index station = layout.station_of(row);
    if (std::isnan(values[row]) || layout.places[row] < latest[station]) continue;
    latest[station] = layout.places[row];
    latitudes[station] = values[row];
  }
  return latitudes;
}

void warn_of_gaps(const Layout& layout, const std::vector<Array>& matrices, Weather& weather) {
  const auto low = matrices.front().span<const double>();
  const auto high = matrices.back().span<const double>();
  const Index stations = layout.station_count();
  std::vector<Index> gaps(stations);
  std::vector<Index> first(stations);
  for (Index step = std::ssize(layout.time.days); step-- > 0;) {
    for (Index station = 0; station < stations; ++station) {
      if (!std::isnan(low[step * stations + station] + high[step * stations + station])) continue;
      ++gaps[station];
      first[station] = layout.time.days[step];
    }
  }
  for (Index station = 0; station < stations; ++station) {
    if (gaps[station] == 0) continue;
    if (weather.warnings.size() == most_station_warnings) {
      weather.warnings.emplace_back("more stations have missing days");
      return;
    }
    weather.warnings.push_back(
        concat(layout.stations.names.empty() ? weather.source : quoted_text(layout.stations.names[station]),
               " has no temperature on ", days_text(gaps[station]), ", first ",
               layout.time.date_text(first[station])));
  }
}

}  // namespace

Weather open_station_table(InputFile file, const WeatherOptions& options) {
  Table table(std::move(file), options.table);
  require(table.has_header() || (!options.variables.empty() && !options.date_column.empty()), table.name(),
          " has no header; give the numbers of its columns with --date-column and --variable");
  const std::vector<std::size_t> columns = temperature_columns(table, options);
  const Layout layout = lay_out(table, options);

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
  std::vector<Array> matrices;
  for (const std::size_t column : columns) {
    const StatedUnit stated = unit_of(table, column, options);
    const Array matrix =
        Array(matrix_of(table, column, layout, stated, options.missing)).reshape(weather.shape);
    matrices.push_back(matrix);
    const Encoding encoding{.unit = stated.unit};
    weather.fields.push_back({table.names()[column], DType::float64, encoding,
                              [matrix](const Box& box, const Array& /*buffer*/) { return box.of(matrix); }});
  }
  warn_of_gaps(layout, matrices, weather);
  return weather;
}

}  // namespace hotloop::io
