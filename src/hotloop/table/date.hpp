#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotloop::io {

// A day of the Gregorian calendar, unless a function takes another calendar with it. It fits in four bytes.
struct Date {
  int year : 21;
  int month : 5;  // 1 to 12
  int day : 6;    // 1 to 31

  [[nodiscard]] std::int64_t days_since_1970() const;

  auto operator<=>(const Date&) const = default;
};

// How to read 01/02/2024. `detect` lets the other dates of the column decide, and fails if they do not.
enum class DateOrder : std::uint8_t { detect, day_first, month_first };

// What a text can mean as a date, under either order. Neither is set if it is no date.
struct DateReadings {
  std::optional<Date> day_first;
  std::optional<Date> month_first;
  // Whether the text leaves the order open, unlike 2024-01-31 or 31 Jan 2024.
  bool depends_on_order = false;
};

// Reads 2024-01-31, 2024/1/31, 20240131, 31.01.2024, 31/01/2024, 1/31/2024, 31 Jan 2024, 31-Jan-2024 and
// January 31, 2024. A time of day after the date is ignored.
DateReadings parse_date(std::string_view text);

}  // namespace hotloop::io
