#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hotloop/weather/calendar.hpp"

namespace hotloop::io {

struct MonthDay {
  int month = 1;
  int day = 1;
};

// Reads "05-01".
MonthDay parse_month_day(const std::string& text);

// When the season of each year begins and ends. With no start it begins on 1 January, or on the
// first day of a series that begins later. An end before the start falls in the next year.
struct SeasonRule {
  std::optional<MonthDay> start_date = {};
  std::optional<Index> start_day = {};  // From 0 on 1 January; the earliest of any cell.
  MonthDay end = {12, 31};
};

// One year's part of a series. Days are counted from 0 on 1 January of `year`.
struct Season {
  int year = 0;
  Index new_year = 0;  // The day number of day 0.
  Index start = 0;
  Index last = 0;  // The season's last day, or the series' if that comes first.
  Index begin_step = 0;
  Index end_step = 0;
};

// The seasons in which the series has at least one step, in order.
std::vector<Season> split_seasons(const TimeAxis& time, const SeasonRule& rule);

}  // namespace hotloop::io
