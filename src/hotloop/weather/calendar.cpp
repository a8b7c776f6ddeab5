#include "hotloop/weather/calendar.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

// The first name of each calendar is the one that is written.
constexpr auto calendar_names = std::to_array<std::pair<std::string_view, Calendar>>({
    {"standard", Calendar::standard},
    {"gregorian", Calendar::standard},
    {"utc", Calendar::standard},
    {"tai", Calendar::standard},
    {"proleptic_gregorian", Calendar::proleptic_gregorian},
    {"gregorian_proleptic", Calendar::proleptic_gregorian},
    {"iso8601", Calendar::proleptic_gregorian},
    {"julian", Calendar::julian},
    {"noleap", Calendar::no_leap},
    {"365_day", Calendar::no_leap},
    {"all_leap", Calendar::all_leap},
    {"366_day", Calendar::all_leap},
    {"360_day", Calendar::day_360},
});

constexpr int furthest_year = 100'000;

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

}  // namespace

Calendar parse_calendar(std::string_view cf_name) {
  const std::string wanted = name_key(cf_name);
  if (wanted.empty()) return Calendar::standard;
  for (const auto& [name, calendar] : calendar_names) {
    const std::string key = name_key(name);
    if (wanted == key || wanted == key + "s" || wanted + "day" == key) return calendar;
  }
  fail(ErrorKind::invalid_argument, "unknown calendar ", quoted_text(cf_name),
       "; expected standard, proleptic_gregorian, julian, noleap, all_leap or 360_day");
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

}  // namespace hotloop::io
