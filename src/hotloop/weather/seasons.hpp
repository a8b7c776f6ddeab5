#pragma once

#include <string>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/weather/calendar.hpp"

namespace hotloop::io {

// The start or the end of the seasons.
struct SeasonDay {
  // From 0 on 1 January; as 501 for 1 May of every year; or as 20210501.
  enum class Form : std::uint8_t { day_of_year, month_day, date };

  Form form = Form::day_of_year;
  // Rows that each broadcast over the cells, with NaN for none. There is one row, except that a cell may have
  // several dates, or a row for each of `years`.
  Array values = {};
  std::vector<int> years = {};

  explicit operator bool() const { return static_cast<bool>(values); }
};

// Reads "05-01", or "2021-05-01".
SeasonDay parse_season_day(const std::string& text);

// A season belongs to the year of its start, which by default is 1 January, or the first day of a series
// that begins later. Its end is the first that follows, by default 31 December, and at the latest the day
// before the cell's next start.
struct SeasonRule {
  SeasonDay start = {}, end = {};
};

// Each cell's own days in one season, from 0 on 1 January. One without a season starts on NaN and ends on -1.
struct CellDays {
  Array start, end;
};
CellDays cell_days(const TimeAxis& time, const SeasonRule& rule, int year);

// The part of a series that holds one year's seasons of all cells. It may overlap that of the next year.
// Days are counted from 0 on 1 January of `year`.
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
