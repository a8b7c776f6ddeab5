#include "hotloop/weather/seasons.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <unordered_map>

#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

using Form = SeasonDay::Form;
constexpr double no_day = std::numeric_limits<double>::quiet_NaN();

bool is_in_some_calendar(Index month, Index day) {
  return date_exists(Calendar::all_leap, 2000, month, day) ||
         date_exists(Calendar::day_360, 2000, month, day);
}

Shape cells_of(const SeasonDay& day) {
  return day ? Shape(day.values.shape().begin() + 1, day.values.shape().end()) : Shape();
}

// A SeasonDay as day numbers, cell by cell.
class DayTable {
 public:
  DayTable(const SeasonDay& day, double otherwise, const char* name, Calendar calendar, const Shape& cells)
      : form_(day ? day.form : Form::month_day), years_(day.years), name_(name), calendar_(calendar) {
    for (Index row = 0; day && row < day.values.extent(0); ++row)
      rows_.push_back(day.values.at(0, row).broadcast_to(cells).to_vector<double>());
    if (!day) rows_.emplace_back(cells.product(), otherwise);
    require(has_dates() || rows_.size() == std::max<std::size_t>(years_.size(), 1), name, " has ",
            rows_.size(), " values for each cell; expected one, or dates");
  }

  [[nodiscard]] bool has_dates() const { return form_ == Form::date; }

  // The cell's earliest date from `first` on.
  double date_from(Index cell, double first) {
    double earliest = no_day;
    for (const auto& row : rows_) {
      if (const double day = number_of(row[cell]); day >= first) earliest = std::fmin(earliest, day);
    }
    return earliest;
  }

  // The day in `year` that the cell has for the season of the year `season`.
  double day_in(Index cell, int season, int year) {
    const auto row = static_cast<std::size_t>(std::ranges::find(years_, season) - years_.begin());
    const double value = row < rows_.size() ? rows_[row][cell] : no_day;
    if (form_ == Form::month_day) return number_of(10'000.0 * year + value);
    require(!(value < 0 || value > 365 || value > std::floor(value)), name_, " is day ", value,
            "; expected a day of the year, from 0 to 365");
    return new_year(year) + value;
  }

  double new_year(int year) { return number_of(10'000.0 * year + 101); }

 private:
  // Of a date such as 20210501, or of its month's last day if the calendar lacks that date.
  double number_of(double date) {
    if (std::isnan(date)) return date;
    const auto [known, is_new] = numbers_.try_emplace(date);
    if (!is_new) return known->second;
    require(std::abs(date) < 1e9, name_, " is ", date, "; expected a date");
    const auto year = static_cast<int>(std::floor(date / 10'000));
    const int month_day = static_cast<int>(date) - 10'000 * year;
    int day = month_day % 100;
    const auto is_in = [&](Calendar calendar) { return date_exists(calendar, year, month_day / 100, day); };
    require(has_dates() ? is_in(calendar_) || is_in(Calendar::proleptic_gregorian)
                        : is_in_some_calendar(month_day / 100, day),
            name_, " is ", number_text(date), "; expected a date");
    while (day > 1 && !date_exists(calendar_, year, month_day / 100, day)) --day;
    return known->second = static_cast<double>(day_number(calendar_, {year, month_day / 100, day}));
  }

  Form form_;
  std::vector<int> years_;
  const char* name_;
  Calendar calendar_;
  std::vector<std::vector<double>> rows_;
  std::unordered_map<double, double> numbers_;
};

}  // namespace

SeasonDay parse_season_day(const std::string& text) {
  int year = 0, month = 0, day = 0;
  char rest = 0;
  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the field widths rule out overflow
  const bool has_year =
      text.find('-') == 4 && std::sscanf(text.c_str(), "%4d-%2d-%2d%c", &year, &month, &day, &rest) == 3;
  const bool is_read = has_year || std::sscanf(text.c_str(), "%2d-%2d%c", &month, &day, &rest) == 2;
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
  require(is_read && is_in_some_calendar(month, day), quoted_text(text),
          " is not a month and day, written as 05-01 for 1 May, nor a date, written as 2021-05-01");
  return {has_year ? Form::date : Form::month_day, std::vector<double>{10'000.0 * year + 100 * month + day}};
}

CellDays cell_days(const TimeAxis& time, const SeasonRule& rule, int year) {
  const Shape cells = broadcast_shapes(cells_of(rule.start), cells_of(rule.end));
  DayTable starts(rule.start, 101, "start", time.calendar, cells);
  DayTable ends(rule.end, 1231, "end", time.calendar, cells);
  const double new_year = starts.new_year(year), next_year = starts.new_year(year + 1);
  std::vector<double> first(cells.product(), no_day), last(cells.product(), -1);
  for (Index cell = 0; cell < std::ssize(first); ++cell) {
    double start = starts.has_dates() ? starts.date_from(cell, new_year) : starts.day_in(cell, year, year);
    if (std::isnan(start) || (starts.has_dates() && start >= next_year)) continue;
    const double next =
        starts.has_dates() ? starts.date_from(cell, start + 1) : starts.day_in(cell, year + 1, year + 1);
    require(!(next < next_year), "a cell has two starts in ", year, "; expected one season a year");
    double end = ends.has_dates() ? ends.date_from(cell, start) : ends.day_in(cell, year, year);
    if (end < start) end = ends.day_in(cell, year, year + 1);
    if (end >= next) end = ends.has_dates() ? no_day : next - 1;
    if (!rule.start) start = std::max(start, static_cast<double>(time.days.front()));
    if (!(end >= start)) continue;
    first[cell] = start - new_year;
    last[cell] = end - new_year;
  }
  return {Array(std::move(first)).reshape(cells), Array(std::move(last)).reshape(cells)};
}

std::vector<Season> split_seasons(const TimeAxis& time, const SeasonRule& rule) {
  check_daily(time);
  const auto& days = time.days;
  const auto step_from = [&](Index day) { return std::ranges::lower_bound(days, day) - days.begin(); };
  std::vector<Season> seasons;
  const int last_year = date_of(time.calendar, days.back()).year;
  for (int year = date_of(time.calendar, days.front()).year - 1; year <= last_year; ++year) {
    const auto [starts, ends] = cell_days(time, rule, year);
    double start = no_day, end = -1;
    for (const double day : starts.span<const double>()) start = std::fmin(start, day);
    for (const double day : ends.span<const double>()) end = std::max(end, day);
    if (std::isnan(start)) continue;
    const Index new_year = day_number(time.calendar, {year, 1, 1});
    const auto first = static_cast<Index>(start);
    const Index last = std::min(static_cast<Index>(end), days.back() - new_year);
    const Season season{
        year, new_year, first, last, step_from(new_year + first), step_from(new_year + last + 1)};
    if (season.begin_step < season.end_step) seasons.push_back(season);
  }
  require(!seasons.empty(), "no day of the series, from ", time.date_text(days.front()), " to ",
          time.date_text(days.back()), ", lies between the start and the end of a season");
  return seasons;
}

}  // namespace hotloop::io
