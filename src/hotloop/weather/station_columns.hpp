#pragma once

// Which columns of a station table hold what.
#include "hotloop/weather/weather.hpp"

namespace hotloop::io {

// The daily mean; or the minimum and the maximum, of which `among_others` one may be absent; or the stations
// of a wide table. `missing` is the number by which the file's service marks a missing value.
std::vector<Temperatures> temperature_columns(Table& table, const WeatherOptions& options, bool among_others,
                                              double missing);
// The same among the elements of a table that has a row for each.
std::vector<Temperatures> choose_elements(const std::string& source, const std::vector<std::string>& elements,
                                          const CountsOf& counts_of, const WeatherOptions& options);
StatedUnit unit_of(Table& table, std::size_t column, const WeatherOptions& options);

// Nothing if the dates are in parts.
std::optional<std::size_t> date_column(const Table& table, const WeatherOptions& options);
std::optional<std::size_t> station_column(const Table& table, const WeatherOptions& options);

struct DatePartColumns {
  std::size_t year;
  std::optional<std::size_t> month;
  std::size_t day;  // of the month, or without one of the year
};
DatePartColumns date_part_columns(Table& table);

}  // namespace hotloop::io
