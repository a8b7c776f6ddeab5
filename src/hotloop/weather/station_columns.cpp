#include "hotloop/weather/station_columns.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

using Columns = std::vector<std::optional<std::size_t>>;

std::optional<std::size_t> year_column(const Table& table) { return table.find({"year", "yr", "yyyy"}); }

Index count_numbers(Table& table, std::size_t column) {
  if (!table.holds_numbers(column)) return 0;
  return std::ranges::count_if(table.numbers(column), [](double value) { return !std::isnan(value); });
}

Columns columns_of_stations(Table& table, const WeatherOptions& options) {
  require(options.variables.empty() && options.station_column.empty(),
          "--wide takes every column beside the dates, and so no --variable or --station-column");
  Columns dates{date_column(table, options)};
  if (!dates[0]) {
    const auto [year, month, day] = date_part_columns(table);
    dates = {year, month, day};
  }
  Columns columns;
  for (std::size_t column = 0; column < table.columns(); ++column) {
    if (!table.names()[column].empty() && std::ranges::count(dates, column) == 0)
      columns.emplace_back(column);
  }
  require(!columns.empty(), table.name(), " has no named column beside its dates");
  return columns;
}

Columns columns_by_name(Table& table, bool among_others) {
  std::vector<Candidate> candidates;
  candidates.reserve(table.columns());
  for (const auto& name : table.names()) candidates.push_back({quoted_text(name), statistic_named(name)});
  const auto first_of = [&](Statistic statistic) -> std::size_t {
    return std::ranges::find(candidates, statistic, &Candidate::statistic) - candidates.begin();
  };
  const std::size_t none = candidates.size();
  const std::size_t minimum = first_of(Statistic::minimum);
  const std::size_t maximum = first_of(Statistic::maximum);
  if (among_others &&
      std::ranges::count(candidates, Statistic::none, &Candidate::statistic) + 1 == std::ssize(candidates)) {
    if (minimum != none) return {minimum, std::nullopt};
    if (maximum != none) return {std::nullopt, maximum};
  }
  for (std::size_t column = 0; minimum != none && maximum != none && column < candidates.size(); ++column) {
    // Archives keep a column for the mean even where a station seldom measured it.
    if (candidates[column].statistic == Statistic::mean &&
        2 * count_numbers(table, column) < count_numbers(table, minimum)) {
      candidates[column].statistic = Statistic::none;
    }
  }
  const auto chosen = choose_temperatures(candidates, table.name(),
                                          concat(variable_advice, "; for a column a station, pass --wide"));
  return {chosen.begin(), chosen.end()};
}

// The unit in a column called "unit", if each row has one. Such a column may hold other things, such as
// plots.
std::optional<StatedUnit> unit_in_rows(Table& table) {
  const auto column = table.find({"unit", "units"});
  if (!column) return {};
  const Labels labels = table.labels(*column);
  std::vector<std::optional<StatedUnit>> units;
  units.reserve(labels.names.size());
  for (const auto& name : labels.names) units.push_back(find_stated_unit(name));
  if (std::ranges::count(units, std::optional<StatedUnit>()) > 0) return {};
  require(std::ranges::count(units, units.front()) == std::ssize(units), table.name(), ": the column ",
          quoted_text(table.names()[*column]), " holds several units; expected one");
  return units.front();
}

}  // namespace

Columns temperature_columns(Table& table, const WeatherOptions& options, bool among_others) {
  if (options.is_wide) return columns_of_stations(table, options);
  Columns columns;
  for (const auto& name : options.variables) columns.emplace_back(table.column(name));
  return columns.empty() ? columns_by_name(table, among_others) : columns;
}

StatedUnit unit_of(Table& table, std::size_t column, const WeatherOptions& options) {
  if (options.unit) return *options.unit;
  if (const auto unit = find_stated_unit(table.units()[column])) return *unit;
  // The K of a station called Plot K is no unit.
  if (options.is_wide) return {};
  if (const auto unit = unit_named(table.names()[column])) return *unit;
  return unit_in_rows(table).value_or(StatedUnit{});
}

std::optional<std::size_t> date_column(const Table& table, const WeatherOptions& options) {
  if (!options.date_column.empty()) return table.column(options.date_column);
  if (const auto column = table.find({"date", "datetime", "timestamp", "yyyymmdd"})) return column;
  if (year_column(table)) return {};
  if (const auto column = table.find({"time", "day"})) return column;
  // pandas writes an index of dates without a name.
  return table.names()[0].empty() && !table.holds_numbers(0) ? std::optional<std::size_t>(0) : std::nullopt;
}

std::optional<std::size_t> station_column(const Table& table, const WeatherOptions& options) {
  if (options.is_wide) return {};
  if (!options.station_column.empty()) return table.column(options.station_column);
  return table.find({"station", "station id", "location", "site", "site id", "station name", "city", "place",
                     "name", "id"});
}

DatePartColumns date_part_columns(Table& table) {
  const auto year = year_column(table);
  const auto month = table.find({"month", "mo", "mon", "mm"});
  const auto day = table.find({"day", "dy", "dd"});
  if (year && month && day) return {*year, month, *day};
  if (const auto of_year = table.find({"doy", "yday", "day of year"}); year && of_year)
    return {*year, {}, *of_year};
  const auto is_past_any_month = [](double number) { return number > 31; };
  if (year && day && table.holds_numbers(*day) && std::ranges::any_of(table.numbers(*day), is_past_any_month))
    return {*year, {}, *day};
  fail(ErrorKind::invalid_argument, table.name(), ": no dates were found among ", table.column_list(),
       "; name their column with --date-column");
}

}  // namespace hotloop::io
