#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/table/date.hpp"

namespace hotloop::io {

// The calendars of the CF conventions. `standard` is Julian before 15 October 1582.
enum class Calendar : std::uint8_t { standard, proleptic_gregorian, julian, no_leap, all_leap, day_360 };

Calendar parse_calendar(std::string_view cf_name);
std::string_view calendar_name(Calendar calendar);

// Days since 1970-01-01. A day past the end of its month runs on into the next.
Index day_number(Calendar calendar, Date date);
Date date_of(Calendar calendar, Index day_number);
bool date_exists(Calendar calendar, Index year, Index month, Index day);

// As 2000-05-01.
std::string iso_date(Date date);
Date parse_iso_date(Calendar calendar, const std::string& text);

// When each step of a daily series falls. Days rise strictly, but some may be absent.
struct TimeAxis {
  Calendar calendar = Calendar::standard;
  std::vector<Index> days;

  std::string date_text(Index day) const { return iso_date(date_of(calendar, day)); }
  Index absent_days() const;
};

// Refuses a series that is empty, repeats a day, runs backwards or is coarser than daily.
void check_daily(const TimeAxis& time);

// Whether `units` has the form "hours since 1900-01-01".
bool is_time_units(std::string_view units);

// The days on which the times of a CF coordinate fall, checked to be daily.
TimeAxis decode_times(const std::vector<double>& times, const std::string& units, Calendar calendar);

}  // namespace hotloop::io
