#include "hotloop/weather/station_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/weather/daily.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/station_columns.hpp"

namespace hotloop::io {
namespace {

constexpr Calendar gregorian = Calendar::proleptic_gregorian;
constexpr double not_known = std::numeric_limits<double>::quiet_NaN();

// Without a month, `day` counts from 1 January.
Index day_of_parts(Table& table, Index row, std::size_t column, Index year, std::optional<Index> month,
                   Index day) {
  const bool exists = month ? date_exists(gregorian, year, *month, day)
                            : day >= 1 && day <= (date_exists(gregorian, year, 2, 29) ? 366 : 365);
  if (!exists || year < 1000 || year > 9999) table.fail_at(row, column, "there is no such date");
  return day_number(gregorian, {static_cast<int>(year), static_cast<int>(month.value_or(1)), 1}) + day - 1;
}

void read_date_parts(Table& table, StationRows& rows) {
  const auto [year, month, day] = date_part_columns(table);
  const Column<Index> years = table.integers(year);
  const Column<Index> months = month ? table.integers(*month) : Column<Index>();
  const Column<Index> days = table.integers(day);
  rows.date_column = day;
  for (Index row = 0; row < std::ssize(days); ++row) {
    if (years[row] < 1000 || years[row] > 9999) table.fail_at(row, year, "expected a year of four digits");
    rows.days.push_back(day_of_parts(table, row, day, years[row],
                                     month ? std::optional(months[row]) : std::nullopt, days[row]));
  }
}

// DSSAT takes two-digit years up to 35 for this century. Those of one file run on, over the turn too.
void read_ordinal_dates(Table& table, StationRows& rows) {
  Index latest = 0;
  for (const Index date : table.integers(rows.date_column)) {
    Index year = date / 1000;
    if (year < 100) year += latest > 0 ? (latest - year + 50) / 100 * 100 : year <= 35 ? 2000 : 1900;
    latest = year;
    rows.days.push_back(day_of_parts(table, rows.size(), rows.date_column, year, {}, date % 1000));
  }
}

// Reads 2021030112 and 202103011230. Gives false for any other form.
bool read_dates_with_hours(Table& table, StationRows& rows) {
  constexpr Index ten_digits = 1'800'000'000, twelve_digits = 100 * ten_digits;
  if (!table.holds_numbers(rows.date_column)) return false;
  const auto dates = table.matrix_if_integers({&rows.date_column, 1});
  if (!dates || dates->empty() || dates->front() < ten_digits) return false;
  for (Index date : *dates) {
    date = std::clamp<Index>(date, 0, 10 * twelve_digits);
    date *= date < twelve_digits ? 100 : 1;
    const Index hour = date / 100 % 100, minute = date % 100;
    const Index year = date < twelve_digits || hour > 24 || minute > 59 ? 0 : date / 100'000'000;
    rows.days.push_back(day_of_parts(table, rows.size(), rows.date_column, year, date / 1'000'000 % 100,
                                     date / 10'000 % 100));
    rows.seconds.push_back(static_cast<double>(3600 * hour + 60 * minute));
  }
  return true;
}

// The time in "2021-03-01T13:30:00" or "1:30 PM".
double seconds_in_text(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon == 0) return 0;  // Some writers leave out that of midnight.
  const std::size_t start = text.find_last_not_of("0123456789", colon - 1) + 1;
  auto hour = detail::parse_integer(text.substr(start, colon - start));
  const auto minute = detail::parse_integer(text.substr(colon + 1, 2));
  if (!hour || !minute || *hour > 24 || *minute < 0 || *minute > 59) return not_known;
  const std::string lower = ascii_lower(text);
  if (lower.ends_with("am") || lower.ends_with("pm")) hour = *hour % 12 + (lower.ends_with("pm") ? 12 : 0);
  return static_cast<double>(3600 * *hour + 60 * *minute);
}

Column<double> seconds_of_rows(Table& table, std::size_t date_column) {
  const std::size_t column = table.find({"hour", "hh", "hr", "h", "time"}).value_or(date_column);
  Column<double> seconds;
  if (column != date_column && table.holds_numbers(column)) {
    seconds = table.numbers(column);
    const auto minute_column = table.find({"minute"});
    const Column<double> minutes =
        minute_column ? table.numbers(*minute_column) : Column<double>(seconds.size(), 0);
    const bool are_like_1330 = std::ranges::any_of(seconds, [](double hour) { return hour >= 100; });
    for (std::size_t row = 0; row < seconds.size(); ++row) {
      const double hour = are_like_1330 ? std::floor(seconds[row] / 100) : seconds[row];
      const double minute = are_like_1330 ? seconds[row] - 100 * hour : minutes[row];
      seconds[row] = hour >= 0 && hour <= 24 && minute < 60 ? 3600 * hour + 60 * minute : not_known;
    }
    return seconds;
  }
  const Labels texts = table.texts(column);
  for (const std::int32_t code : texts.codes) seconds.push_back(seconds_in_text(texts.names[code]));
  return seconds;
}

// GHCN-Daily marks a value that failed a check, alone or as the second of "measurement,quality,source".
void drop_flagged(const Labels& flags, bool are_lists, Column<double>& values) {
  for (Index row = 0; row < std::ssize(values); ++row) {
    std::string_view flag = flags.of_row(row);
    if (are_lists) flag = trimmed(flag.substr(std::min(flag.find(','), flag.size() - 1) + 1));
    if (!flag.empty() && flag[0] != ',') values[row] = not_known;
  }
}

// Turns the numbers of a column into degrees. A service's tenths are whole, so other numbers are not its own.
void to_degrees(StationFile& file, std::size_t column, StatedUnit stated, const WeatherOptions& options,
                const StationRows& rows, StationRows::Field& field) {
  Column<double>& values = field.degrees;
  const auto are_whole = [&] {
    return std::ranges::none_of(values, [](double value) { return value > std::floor(value); });
  };
  const StatedUnit usual = file.service.unit;
  if (stated == StatedUnit{} && (usual.step == 1 || are_whole())) stated = usual;
  field.unit = stated.unit;
  if (stated == usual && usual.step != 1 && !options.unit && options.table.note)
    options.table.note(
        concat("files of ", file.service.name, " are read in tenths of a degree; --units overrules that"));
  const double steps_a_degree = std::round(1 / stated.step);
  const auto is_missing = [&](double value) {
    return value == file.service.missing || std::ranges::count(options.missing, value) > 0;
  };
  Column<double> degrees(values.size());
  for_each_row(std::ssize(values), [&](Index row) {
    const double value = degrees[row] = is_missing(values[row]) ? not_known : values[row] / steps_a_degree;
    if (!is_implausible(value, stated.unit)) return;
    const bool may_be_tenths = stated.step == 1 && std::abs(value) < 500 && are_whole();
    file.table.fail_at(rows.table_row(row), column,
                       crop::explain_implausible(value, stated.unit) +
                           (may_be_tenths ? "; for tenths of a degree, pass --units '0.1 C'" : ""));
  });
  values = std::move(degrees);
}

Column<Index> day_numbers(const Column<Date>& dates) {
  Column<Index> days(dates.size());
  for_each_row(std::ssize(dates), [&](Index row) { days[row] = dates[row].days_since_1970(); });
  return days;
}

// Rows of station, date, element and value.
class ElementRows {
 public:
  ElementRows(StationFile& file, const WeatherOptions& options) : file_(file), options_(options) {
    file.table.read({{station, &stations_}, {date, &dates_}, {element, &elements_}, {value, &values_}});
    drop_flagged(file.table.texts(quality), false, values_);
  }

  [[nodiscard]] std::vector<StationRows> parts() const {
    const auto counts_of = [&](std::size_t code) {
      std::vector<Index> counts(stations_.names.size());
      for (std::size_t row = 0; row < values_.size(); ++row)
        counts[stations_.codes[row]] += std::cmp_equal(elements_.codes[row], code) ? 1 : 0;
      return counts;
    };
    std::vector<StationRows> parts;
    std::size_t left_out = stations_.names.size();
    for (const auto& chosen : choose_elements(file_.table.name(), elements_.names, counts_of, options_))
      left_out -= parts.emplace_back(of(chosen)).stations.names.size();
    if (left_out > 0 && options_.table.note)
      options_.table.note(concat(file_.table.name(), ": left out ", left_out, " of ", stations_.names.size(),
                                 " stations, for lack of temperatures"));
    return parts;
  }

 private:
  // Rows of other elements are left out, and with them the stations that have no others.
  [[nodiscard]] StationRows of(const Temperatures& chosen) const {
    const auto& codes = chosen.positions;
    StationRows rows{date, {}, {}, {}, {}, {}, {}};
    for (const auto& code : codes) rows.fields.push_back({elements_.names[code.value_or(0)]});
    std::vector<std::int32_t> kept(stations_.names.size(), -1);
    for (Index row = 0; row < std::ssize(values_); ++row) {
      const Index field =
          std::ranges::find(codes, std::optional<std::size_t>(elements_.codes[row])) - codes.begin();
      if (field == std::ssize(codes) || !chosen.serve(stations_.codes[row])) continue;
      rows.table_rows.push_back(row);
      rows.field_of_row.push_back(static_cast<int>(field));
      rows.days.push_back(dates_[row].days_since_1970());
      kept[stations_.codes[row]] = 0;
      for (Index i = 0; i < std::ssize(codes); ++i)
        rows.fields[i].degrees.push_back(i == field ? values_[row] : not_known);
    }
    for (std::size_t code = 0; code < kept.size(); ++code) {
      if (kept[code] < 0) continue;
      kept[code] = static_cast<std::int32_t>(rows.stations.names.size());
      rows.stations.names.push_back(stations_.names[code]);
    }
    for (const Index row : rows.table_rows) rows.stations.codes.push_back(kept[stations_.codes[row]]);
    for (auto& field : rows.fields)
      to_degrees(file_, value, options_.unit.value_or(StatedUnit{}), options_, rows, field);
    return rows;
  }

  static constexpr std::size_t station = 0, date = 1, element = 2, value = 3, quality = 5;

  StationFile& file_;
  const WeatherOptions& options_;
  Labels stations_, elements_;
  Column<Date> dates_;
  Column<double> values_;
};

// In one pass over the table, unless its dates are in parts or in digits of their own.
StationRows rows_by_day(StationFile& file, const Temperatures& chosen, const WeatherOptions& options) {
  Table& table = file.table;
  const auto& columns = chosen.positions;
  StationRows rows;
  rows.fields.resize(columns.size());
  Column<Date> dates;
  std::vector<ColumnTarget> targets;
  const std::optional<std::size_t> dated = date_column(table, options);
  rows.date_column = dated.value_or(0);
  if (!dated) {
    read_date_parts(table, rows);
  } else if (file.service.has_ordinal_dates) {
    read_ordinal_dates(table, rows);
  } else if (!read_dates_with_hours(table, rows)) {
    targets.push_back({*dated, &dates});
  }
  if (const auto column = station_column(table, options)) targets.push_back({*column, &rows.stations});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (const auto column = columns[i]) targets.push_back({*column, &rows.fields[i].degrees});
  }
  table.read(targets);
  if (!dates.empty()) rows.days = day_numbers(dates);
  require(rows.size() > 0, table.name(), " has no rows");
  // A column called id may number the rows of one station.
  if (options.station_column.empty() && rows.size() > 1 && std::ssize(rows.stations.names) == rows.size() &&
      rows.days.front() != rows.days.back() && station_column(table, options) == table.find({"id"}))
    rows.stations = {};

  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto column = columns[i];
    if (!column) continue;
    StationRows::Field& field = rows.fields[i];
    const std::string& name = table.names()[*column];
    field.name = name.empty() ? concat("column ", *column + 1) : name;
    if (const auto flags = table.find({name + "_ATTRIBUTES"}))
      drop_flagged(table.texts(*flags), true, field.degrees);
    for (Index row = 0; !chosen.stations.empty() && row < rows.size(); ++row) {
      if (!chosen.serve(rows.station_of(row))) field.degrees[row] = not_known;
    }
    to_degrees(file, *column, unit_of(table, *column, options), options, rows, field);
  }
  return rows;
}

}  // namespace

std::vector<StationRows> read_station_rows(StationFile& file, const WeatherOptions& options,
                                           bool among_others) {
  if (file.service.rows >= Service::Rows::by_element) return ElementRows(file, options).parts();
  require(file.table.has_header() || (!options.variables.empty() && !options.date_column.empty()),
          file.table.name(),
          " has no header; give the numbers of its columns with --date-column and --variable");
  std::vector<StationRows> parts;
  for (const auto& chosen : temperature_columns(file.table, options, among_others, file.service.missing))
    parts.push_back(rows_by_day(file, chosen, options));
  return parts;
}

bool join_readings(Table& table, StationRows& rows, Index one, Index other, const WeatherOptions& options) {
  if (!rows.table_rows.empty()) return false;
  const Column<double> seconds =
      rows.seconds.empty() ? seconds_of_rows(table, rows.date_column) : rows.seconds;
  if (!(std::abs(seconds[one] - seconds[other]) > 0)) return false;
  if (const auto bad = std::ranges::find_if_not(seconds, [](double s) { return std::isfinite(s); });
      bad != seconds.end())
    table.fail_at(bad - seconds.begin(), SIZE_MAX, "expected a time of day, as on the other lines");
  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index row) {
    return std::tuple(rows.station_of(row), rows.days[row], seconds[row], row);
  });

  StationRows joined{rows.date_column, {}, {}, {{}, rows.stations.names, {}}, {}, {}, {}};
  if (options.needs_extremes && !options.is_wide && rows.fields.size() == 1)
    rows.fields.push_back(rows.fields[0]);
  for (const auto& field : rows.fields) joined.fields.push_back({field.name, field.unit});
  for (auto begin = order.begin(), end = begin; begin != order.end(); begin = end) {
    std::vector<Stamp> stamps;
    for (; end != order.end() && rows.station_of(*end) == rows.station_of(*begin); ++end)
      stamps.push_back({rows.days[*end], seconds[*end]});
    const Timeline time = in_context(table.name(), [&] { return timeline_of(gregorian, stamps); });
    std::vector<Readings> days = time.readings;
    for (Index day = std::ssize(days); day < std::ssize(time.days); ++day) days.push_back({day, day + 1});
    joined.days.insert(joined.days.end(), time.days.begin(), time.days.end());
    joined.stations.codes.resize(joined.days.size(), static_cast<std::int32_t>(rows.station_of(*begin)));
    for (const Readings& day : days) joined.table_rows.push_back(begin[day.begin]);
    for (std::size_t i = 0; i < rows.fields.size(); ++i) {
      if (rows.fields[i].name.empty()) continue;
      std::vector<double> readings;
      for (auto row = begin; row != end; ++row) readings.push_back(rows.fields[i].degrees[*row]);
      const Statistic statistic = rows.fields.size() != 2 || options.is_wide ? Statistic::mean
                                  : i == 0                                   ? Statistic::minimum
                                                                             : Statistic::maximum;
      const Array daily = daily_values(Executor::host(), readings, 0, days, time.fewest_readings, statistic,
                                       rows.fields[i].unit);
      std::ranges::copy(daily.span<const double>(), std::back_inserter(joined.fields[i].degrees));
    }
  }
  rows = std::move(joined);
  return true;
}

}  // namespace hotloop::io
