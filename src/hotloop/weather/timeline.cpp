#include "hotloop/weather/timeline.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

constexpr double seconds_a_day = 86400;
constexpr double seconds_an_hour = 3600;

// "hours since 1900-01-01" as its unit and its date. UDUNITS has four words for "since".
std::pair<std::string, std::string> split_units(std::string_view units) {
  std::string text = ascii_lower(units);
  std::ranges::replace(text, '_', ' ');
  for (const std::string_view word : {" since", " after ", " from ", " ref ", " as "}) {
    const std::size_t at = text.find(word);
    if (at == std::string::npos) continue;
    const std::string_view rest = trimmed(std::string_view(text).substr(at + word.size()));
    const bool is_date = !rest.empty() && (rest[0] == '-' || (rest[0] >= '0' && rest[0] <= '9'));
    if (word == " as " ? rest.starts_with("%y%m%d") : is_date)
      return {name_key(text.substr(0, at)), std::string(rest)};
  }
  return {};
}

double seconds_in(const std::string& unit, const std::string& units) {
  const auto is = [&](auto... names) { return ((unit == names || unit == names + std::string("s")) || ...); };
  if (is("day", "d")) return seconds_a_day;
  if (is("hour", "hr", "h")) return seconds_an_hour;
  if (is("minute", "min")) return 60;
  if (is("second", "sec", "s")) return 1;
  if (is("millisecond", "msec", "ms")) return 1e-3;
  if (is("microsecond", "usec", "us")) return 1e-6;
  if (is("nanosecond", "nsec", "ns")) return 1e-9;
  fail(ErrorKind::invalid_argument, "time is in ", quoted_text(units),
       "; expected days, hours, minutes or seconds since a date");
}

// Takes the number that follows one of `marks`, if there is one.
template <class T>
bool take_number(std::string_view& text, std::string_view marks, T& number) {
  const std::size_t start = marks.empty() ? 0 : text.find_first_not_of(marks);
  if (start == std::string_view::npos ||
      (!marks.empty() && (start == 0 || text[start] < '0' || text[start] > '9')))
    return false;
  const auto [end, error] = std::from_chars(&text[start], text.data() + text.size(), number);
  if (error == std::errc()) text.remove_prefix(end - text.data());
  return error == std::errc();
}

// Reads 1900-01-01 00:00:00, 1900/1/1, 19000101T00, 1900-01 and 1900.
Stamp epoch_of(std::string_view text, const std::string& units, Calendar calendar) {
  Index year = 0, month = 1, day = 1, hour = 0, minute = 0;
  double second = 0;
  const bool has_year = take_number(text, "", year);
  if (take_number(text, "-/.", month)) {
    take_number(text, "-/.", day);
  } else if (year > 1'000'000) {
    day = year % 100, month = year / 100 % 100, year /= 10'000;
  }
  if (take_number(text, " t", hour) && take_number(text, ":", minute)) take_number(text, ":", second);
  require(has_year && date_exists(calendar, year, month, day) && hour <= 24 && minute < 60 && second < 61,
          "time is in ", quoted_text(units), "; expected a date of the ", calendar_name(calendar),
          " calendar, as in 'days since 1900-01-01'");
  return {day_number(calendar, {static_cast<int>(year), static_cast<int>(month), static_cast<int>(day)}),
          static_cast<double>(3600 * hour + 60 * minute) + second};
}

Stamp normalized(Index day, double second) {
  const double days = std::floor(second / seconds_a_day);
  return {day + static_cast<Index>(days), second - days * seconds_a_day};
}

double seconds_between(const Stamp& from, const Stamp& to) {
  return static_cast<double>(to.day - from.day) * seconds_a_day + (to.second - from.second);
}

double usual_interval(const std::vector<Stamp>& stamps) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < stamps.size(); ++i)
    intervals.push_back(seconds_between(stamps[i - 1], stamps[i]));
  if (intervals.empty()) return seconds_a_day;
  const auto median = intervals.begin() + std::ssize(intervals) / 2;
  std::ranges::nth_element(intervals, median);
  return *median;
}

// Whether all are at a time that a writer chose, such as 23:59:00 or 23:59:59.999, and not one that rounding
// left.
bool mark_the_end_of_the_day(const std::vector<Stamp>& stamps) {
  const double gap = seconds_a_day - stamps.front().second;
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= std::min(0.02 * b, 1e-3); };
  return std::ranges::all_of(
             stamps, [&](const Stamp& stamp) { return is_near(seconds_a_day - stamp.second, gap); }) &&
         (is_near(gap, std::round(gap)) || is_near(gap, 1e-3) || is_near(gap, 1e-6) || is_near(gap, 1e-9));
}

std::string days_text(Index days) { return concat(days, days == 1 ? " day" : " days"); }

}  // namespace

bool is_time_units(std::string_view units) { return !split_units(units).second.empty(); }

std::vector<Stamp> decode_times(std::span<const double> times, const std::string& units, Calendar calendar) {
  const auto [unit, date] = split_units(units);
  require(!date.empty(), "time is in ", quoted_text(units),
          "; expected units such as 'days since 1900-01-01'");
  const double scale = seconds_in(unit, units);
  const bool is_absolute = date.starts_with('%');
  const Stamp epoch = is_absolute ? Stamp{} : epoch_of(date, units, calendar);
  std::vector<Stamp> stamps;
  stamps.reserve(times.size());
  for (const double value : times) {
    const double days = std::floor(value * scale / seconds_a_day);
    const Index whole = std::abs(days) < (is_absolute ? 1e8 : 3e7) ? static_cast<Index>(days) : INT64_MIN;
    const Index year = whole / 10'000, month = whole / 100 % 100, day = whole % 100;
    if (whole == INT64_MIN || (is_absolute && !date_exists(calendar, year, month, day)))
      fail(ErrorKind::invalid_argument, "the time ", number_text(value), " ", quoted_text(units),
           " is no date");
    const Index number =
        is_absolute
            ? day_number(calendar, {static_cast<int>(year), static_cast<int>(month), static_cast<int>(day)})
            : epoch.day + whole;
    stamps.push_back(normalized(number, (value * scale - days * seconds_a_day) + epoch.second));
  }
  return stamps;
}

std::vector<Stamp> middles_of(std::span<const Stamp> bounds) {
  std::vector<Stamp> middles;
  for (std::size_t i = 0; i + 1 < bounds.size(); i += 2)
    middles.push_back(
        normalized(bounds[i].day, bounds[i].second + seconds_between(bounds[i], bounds[i + 1]) / 2));
  return middles;
}

Timeline timeline_of(Calendar calendar, std::vector<Stamp> stamps) {
  require(!stamps.empty(), "the series has no days");
  const double interval = usual_interval(stamps);
  const bool is_daily = interval < 1 || interval > 6.1 * seconds_an_hour;
  // Seconds since 1970 in float32 are 128 apart, and in 2038 become 256 apart.
  const double rounding = is_daily ? 130 : std::min(130.0, interval / 4);
  const double slack = mark_the_end_of_the_day(stamps) ? 0 : rounding;
  Timeline time{{calendar, {}}};
  time.runs_overnight = is_daily && std::abs(stamps[0].second - 21 * seconds_an_hour) <= 2 * seconds_an_hour;
  for (Stamp& stamp : stamps)
    stamp.day += stamp.second + slack >= seconds_a_day && stamp.second < seconds_a_day ? 1 : 0;

  const Index usual = is_daily ? 1 : std::lround(seconds_a_day / interval);
  time.fewest_readings = usual - usual / 24;
  for (Index begin = 0, end = 1; begin < std::ssize(stamps); begin = end++) {
    const Index day = stamps[begin].day;
    while (!is_daily && end < std::ssize(stamps) && stamps[end].day == day) ++end;
    if (end - begin > usual + usual / 24) {
      fail(ErrorKind::invalid_argument, time.date_text(day), " has ", end - begin, " readings; expected ",
           usual, " as on other days");
    }
    if (end - begin < time.fewest_readings) continue;
    time.days.push_back(day);
    if (!is_daily) time.readings.push_back({begin, end});
  }
  require(!time.days.empty(), "no day of the series has all its ", usual, " readings");
  check_daily(time);
  return time;
}

Timeline paired_timeline(const Timeline& minimum, const Timeline& maximum) {
  require(minimum.days.size() == maximum.days.size(), "they have ", minimum.days.size(), " and ",
          maximum.days.size(), " days");
  const auto date = [](const Timeline& time, std::size_t step, int later) {
    return date_of(time.calendar, time.days[step] + later);
  };
  const int lag = minimum.runs_overnight && date(minimum, 0, 1) == date(maximum, 0, 0) ? 1 : 0;
  for (std::size_t step = 0; step < minimum.days.size(); ++step) {
    if (date(minimum, step, lag) == date(maximum, step, 0)) continue;
    fail(ErrorKind::invalid_argument, "one has ", iso_date(date(minimum, step, 0)), " where the other has ",
         iso_date(date(maximum, step, 0)));
  }
  return lag == 0 ? minimum : maximum;
}

std::string skipped_days_note(const std::string& source, const TimeAxis& time) {
  const auto gap = std::ranges::adjacent_find(time.days, [](Index a, Index b) { return b != a + 1; });
  if (gap == time.days.end()) return {};
  return concat(source, " skips ", days_text(time.absent_days()), ", first ", time.date_text(*gap + 1));
}

std::vector<std::string> missing_days_notes(const std::vector<std::string>& stations, const TimeAxis& time,
                                            std::span<const double> low, std::span<const double> high) {
  constexpr std::size_t most_notes = 5;
  const std::size_t count = stations.size();
  std::vector<Index> gaps(count), first(count);
  for (std::size_t step = time.days.size(); step-- > 0;) {
    for (std::size_t station = 0; station < count; ++station) {
      if (!std::isnan(low[step * count + station] + high[step * count + station])) continue;
      ++gaps[station];
      first[station] = time.days[step];
    }
  }
  std::vector<std::string> notes;
  for (std::size_t station = 0; station < count && notes.size() <= most_notes; ++station) {
    if (gaps[station] == 0) continue;
    notes.push_back(notes.size() == most_notes
                        ? "more stations have missing days"
                        : concat(stations[station], " has no temperature on ", days_text(gaps[station]),
                                 ", first ", time.date_text(first[station])));
  }
  return notes;
}

}  // namespace hotloop::io
