#include "hotloop/weather/seasons.hpp"

#include <algorithm>
#include <cstdio>

#include "hotloop/core/error.hpp"

namespace hotloop::io {
namespace {

// The day number of a date, or of its month's last day if the calendar lacks that date.
Index day_in_month(Calendar calendar, int year, MonthDay date) {
  while (date.day > 1 && !date_exists(calendar, year, date.month, date.day)) --date.day;
  return day_number(calendar, {year, date.month, date.day});
}

Index season_start(Calendar calendar, const SeasonRule& rule, int year) {
  if (rule.start_date) return day_in_month(calendar, year, *rule.start_date);
  return day_number(calendar, {year, 1, 1}) + rule.start_day.value_or(0);
}

}  // namespace

MonthDay parse_month_day(const std::string& text) {
  MonthDay date;
  char rest = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the field widths rule out overflow
  const bool read = std::sscanf(text.c_str(), "%2d-%2d%c", &date.month, &date.day, &rest) == 2;
  const auto is_in = [&](Calendar calendar) { return date_exists(calendar, 2000, date.month, date.day); };
  require(read && (is_in(Calendar::all_leap) || is_in(Calendar::day_360)), "'", text,
          "' is not a month and day, written as 05-01 for 1 May");
  return date;
}

std::vector<Season> split_seasons(const TimeAxis& time, const SeasonRule& rule) {
  check_daily(time);
  const Calendar calendar = time.calendar;
  const auto& days = time.days;
  const Index start_day = rule.start_day.value_or(0);
  require(start_day >= 0 && start_day <= 365, "start is day ", start_day,
          "; expected a day of the year, from 0 to 365");
  const auto step_from = [&](Index day) {
    return std::lower_bound(days.begin(), days.end(), day) - days.begin();
  };

  std::vector<Season> seasons;
  const int last_year = date_of(calendar, days.back()).year;
  for (int year = date_of(calendar, days.front()).year - 1; year <= last_year; ++year) {
    Index first = season_start(calendar, rule, year);
    Index last = day_in_month(calendar, year, rule.end);
    if (last < first) last = day_in_month(calendar, year + 1, rule.end);
    last = std::min({last, season_start(calendar, rule, year + 1) - 1, days.back()});
    if (!rule.start_date && !rule.start_day) first = std::max(first, days.front());

    const Index new_year = day_number(calendar, {year, 1, 1});
    const Season season{
        year, new_year, first - new_year, last - new_year, step_from(first), step_from(last + 1)};
    if (season.begin_step < season.end_step) seasons.push_back(season);
  }
  require(!seasons.empty(), "no day of the series, from ", time.date_text(days.front()), " to ",
          time.date_text(days.back()), ", lies between the start and the end of a season");
  return seasons;
}

}  // namespace hotloop::io
