#include "hotloop/weather/calendar.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

constexpr std::array<std::pair<std::string_view, Calendar>, 9> calendar_names{{
    {"standard", Calendar::standard},
    {"gregorian", Calendar::standard},
    {"proleptic_gregorian", Calendar::proleptic_gregorian},
    {"julian", Calendar::julian},
    {"noleap", Calendar::no_leap},
    {"365_day", Calendar::no_leap},
    {"all_leap", Calendar::all_leap},
    {"366_day", Calendar::all_leap},
    {"360_day", Calendar::day_360},
}};

constexpr double seconds_a_day = 86400;
constexpr int furthest_year = 100'000;
constexpr Index gregorian_reform = -141'427;  // 1582-10-15

Index floor_divide(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }

// The day number of 1 January, in a calendar with one leap rule.
Index new_year(Calendar calendar, Index year) {
  const Index julian_leaps = floor_divide(year - 1, 4);
  switch (calendar) {
    case Calendar::day_360: return 360 * (year - 1970);
    case Calendar::no_leap: return 365 * (year - 1970);
    case Calendar::all_leap: return 366 * (year - 1970);
    case Calendar::julian: return 365 * (year - 1970) + julian_leaps - 479;
    default:
      return 365 * (year - 1970) + julian_leaps - floor_divide(year - 1, 100) + floor_divide(year - 1, 400) -
             477;
  }
}

Index new_month(Calendar calendar, int year, int month) {
  constexpr std::array days_before{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const Index first = new_year(calendar, year);
  if (calendar == Calendar::day_360) return first + Index{30} * (month - 1);
  const Index leap_day = month > 2 ? new_year(calendar, year + 1) - first - 365 : 0;
  return first + days_before.at(month - 1) + leap_day;
}

double seconds_in(const std::string& unit, const std::string& units) {
  const auto is = [&](auto... names) { return ((unit == names || unit == names + std::string("s")) || ...); };
  if (is("day", "d")) return seconds_a_day;
  if (is("hour", "hr", "h")) return 3600;
  if (is("minute", "min")) return 60;
  if (is("second", "sec", "s")) return 1;
  if (is("millisecond")) return 1e-3;
  if (is("microsecond")) return 1e-6;
  if (is("nanosecond")) return 1e-9;
  fail(ErrorKind::invalid_argument, "time is in '", units,
       "'; expected days, hours, minutes or seconds since a date");
}

}  // namespace

Calendar parse_calendar(std::string_view cf_name) {
  const std::string wanted = ascii_lower(cf_name);
  for (const auto& [name, calendar] : calendar_names) {
    if (name == wanted) return calendar;
  }
  fail(ErrorKind::invalid_argument, "unknown calendar '", cf_name,
       "'; expected standard, proleptic_gregorian, julian, noleap, all_leap or 360_day");
}

std::string_view calendar_name(Calendar calendar) {
  return std::find_if(calendar_names.begin(), calendar_names.end(),
                      [&](const auto& entry) { return entry.second == calendar; })
      ->first;
}

Index day_number(Calendar calendar, Date date) {
  const auto in = [&](Calendar c) { return new_month(c, date.year, date.month) + date.day - 1; };
  const Index day = in(calendar);
  return calendar == Calendar::standard && day < gregorian_reform ? in(Calendar::julian) : day;
}

Date date_of(Calendar calendar, Index day_number) {
  if (calendar == Calendar::standard && day_number < gregorian_reform) calendar = Calendar::julian;
  Date date{static_cast<int>(1970 + day_number / 365), 12, 1};
  while (new_year(calendar, date.year) > day_number) --date.year;
  while (new_year(calendar, date.year + 1) <= day_number) ++date.year;
  while (new_month(calendar, date.year, date.month) > day_number) --date.month;
  date.day += static_cast<int>(day_number - new_month(calendar, date.year, date.month));
  return date;
}

bool date_exists(Calendar calendar, Index year, Index month, Index day) {
  if (year < -furthest_year || year > furthest_year || month < 1 || month > 12 || day < 1 || day > 31)
    return false;
  const Date date{static_cast<int>(year), static_cast<int>(month), static_cast<int>(day)};
  return date_of(calendar, day_number(calendar, date)) == date;
}

std::string iso_date(Date date) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02d-%02d", date.year, date.month, date.day);
  return text.data();
}

Date parse_iso_date(Calendar calendar, const std::string& text) {
  int year = 0, month = 0, day = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the field widths rule out overflow
  const int read = std::sscanf(text.c_str(), "%6d-%2d-%2d", &year, &month, &day);
  require(read == 3 && date_exists(calendar, year, month, day), "'", text, "' is not a date of the ",
          calendar_name(calendar), " calendar, written as 2000-05-01");
  return {year, month, day};
}

Index TimeAxis::absent_days() const {
  return days.empty() ? 0 : days.back() - days.front() + 1 - std::ssize(days);
}

void check_daily(const TimeAxis& time) {
  require(!time.days.empty(), "the series has no days");
  bool consecutive = time.days.size() == 1;
  for (std::size_t step = 1; step < time.days.size(); ++step) {
    const Index day = time.days[step];
    const Index before = time.days[step - 1];
    if (day == before) {
      fail(ErrorKind::invalid_argument, time.date_text(day),
           " comes more than once; expected one value a day");
    }
    if (day < before) {
      fail(ErrorKind::invalid_argument, "time runs backwards, from ", time.date_text(before), " to ",
           time.date_text(day));
    }
    consecutive = consecutive || day == before + 1;
  }
  require(consecutive, "no two days of the series follow each other; expected one value a day");
}

bool is_time_units(std::string_view units) { return ascii_lower(units).find(" since ") != std::string::npos; }

TimeAxis decode_times(const std::vector<double>& times, const std::string& units, Calendar calendar) {
  std::array<char, 16> unit{};
  std::array<char, 16> date{};
  int hour = 0;
  int minute = 0;
  double second = 0;
  // A time zone is ignored, because crops follow the local day.
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the field widths rule out overflow
  const int read = std::sscanf(ascii_lower(units).c_str(), "%15s since %15[-0-9]%*[ t]%2d:%2d:%9lf",
                               unit.data(), date.data(), &hour, &minute, &second);
  require(read >= 2, "time is in '", units, "'; expected units such as 'days since 1900-01-01'");
  const double scale = seconds_in(unit.data(), units);
  const Index epoch = day_number(calendar, parse_iso_date(calendar, date.data()));
  const double clock = 3600.0 * std::max(hour, 0) + 60.0 * minute + second;

  TimeAxis time{calendar, {}};
  time.days.reserve(times.size());
  for (const double value : times) {
    // Half a second is added, so that a midnight that was rounded down keeps its day. An exact 23:59:59 gets
    // none.
    const double slack = scale >= 1 && value == std::floor(value) ? 0 : 0.5;
    const double day = std::floor((value * scale + clock + slack) / seconds_a_day);
    require(std::abs(day) < 365.0 * furthest_year, "the time ", value, " ", units, " is no date");
    time.days.push_back(epoch + static_cast<Index>(day));
  }
  check_daily(time);
  return time;
}

}  // namespace hotloop::io
