#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/table/date.hpp"

namespace hotloop::io {

// The calendars of the CF conventions. `standard` is Julian before 15 October 1582.
enum class Calendar : std::uint8_t { standard, proleptic_gregorian, julian, no_leap, all_leap, day_360 };

inline constexpr Index gregorian_reform = -141'427;  // 1582-10-15

// Letter case and punctuation do not matter, and no name means `standard`.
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

}  // namespace hotloop::io
