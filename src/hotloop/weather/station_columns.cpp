#include "hotloop/weather/station_columns.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

using Columns = std::vector<std::optional<std::size_t>>;

std::optional<std::size_t> year_column(const Table& table) { return table.find({"year", "yr", "yyyy"}); }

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

std::vector<Temperatures> columns_by_name(Table& table, const WeatherOptions& options, bool among_others,
                                          double missing) {
  const std::vector<Candidate> candidates = candidates_named(table.names());
  const std::size_t none = candidates.size();
  if (among_others &&
      std::ranges::count(candidates, Statistic::none, &Candidate::statistic) + 1 == std::ssize(candidates)) {
    if (const std::size_t minimum = first_of(candidates, Statistic::minimum); minimum != none)
      return {Temperatures{{minimum, std::nullopt}}};
    if (const std::size_t maximum = first_of(candidates, Statistic::maximum); maximum != none)
      return {Temperatures{{std::nullopt, maximum}}};
  }
  const auto counts_of = [&](std::size_t column) {
    Labels stations;
    Column<double> values;
    std::vector<ColumnTarget> targets;
    if (const auto named_in = station_column(table, options)) targets.push_back({*named_in, &stations});
    if (table.holds_numbers(column)) targets.push_back({column, &values});
    table.read(targets);
    // A column called id may only number the rows.
    const bool are_several = stations.names.size() < stations.codes.size();
    std::vector<Index> counts(are_several ? stations.names.size() : 1);
    for (std::size_t row = 0; row < values.size(); ++row)
      counts[are_several ? stations.codes[row] : 0] +=
          std::isnan(values[row]) || values[row] == missing ? 0 : 1;
    return counts;
  };
  return choose_by_station(candidates, counts_of, options.needs_extremes, table.name(),
                           concat(variable_advice, "; for a column a station, pass --wide"));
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
  if (std::ranges::any_of(units, std::logical_not())) return {};
  require(std::ranges::count(units, units.front()) == std::ssize(units), table.name(), ": the column ",
          quoted_text(table.names()[*column]), " holds several units; expected one");
  return units.front();
}

}  // namespace

std::vector<Temperatures> temperature_columns(Table& table, const WeatherOptions& options, bool among_others,
                                              double missing) {
  if (options.is_wide) return {{columns_of_stations(table, options)}};
  if (options.variables.empty()) return columns_by_name(table, options, among_others, missing);
  Columns columns;
  for (const auto& name : options.variables) columns.emplace_back(table.column(name));
  return {{columns}};
}

std::vector<Temperatures> choose_elements(const std::string& source, const std::vector<std::string>& elements,
                                          const CountsOf& counts_of, const WeatherOptions& options) {
  if (options.variables.empty())
    return choose_by_station(candidates_named(elements), counts_of, options.needs_extremes, source,
                             variable_advice);
  Columns chosen;
  for (const std::string& name : options.variables) {
    const auto found = std::ranges::find(elements, name_key(name), name_key);
    require(found != elements.end(), source, " has no element ", quoted_text(name));
    chosen.emplace_back(found - elements.begin());
  }
  return {{chosen}};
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
  if (const auto column = table.find({"date", "datetime", "timestamp", "yyyymmdd", "mess_datum"}))
    return column;
  if (year_column(table)) return {};
  if (const auto column = table.find({"time", "day"})) return column;
  // pandas writes an index of dates without a name.
  return table.names()[0].empty() && !table.holds_numbers(0) ? std::optional<std::size_t>(0) : std::nullopt;
}

std::optional<std::size_t> station_column(const Table& table, const WeatherOptions& options) {
  if (options.is_wide) return {};
  if (!options.station_column.empty()) return table.column(options.station_column);
  return table.find({"station", "station id", "stations id", "stn", "location", "site", "site id",
                     "station name", "city", "place", "name", "id"});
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
