#pragma once

// The rows of a station table, each with its station, its day and its temperatures.
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/weather/services.hpp"

namespace hotloop::io {

struct StationRows {
  struct Field {
    std::string name;  // empty for an extreme that another table has
    crop::Unit unit = crop::Unit::unstated;
    Column<double> degrees = {};
  };

  std::size_t date_column = 0;  // that messages about a date point at
  Column<Index> days;
  Column<double> seconds;  // of the day, if the dates had them in their digits
  Labels stations;
  std::vector<Field> fields;
  // These are empty unless rows were left out or joined, and unless each row holds one field alone.
  std::vector<Index> table_rows;
  std::vector<int> field_of_row;

  [[nodiscard]] Index size() const { return std::ssize(days); }
  [[nodiscard]] Index table_row(Index row) const { return table_rows.empty() ? row : table_rows[row]; }
  [[nodiscard]] Index station_of(Index row) const { return stations.names.empty() ? 0 : stations.codes[row]; }
};

// In two parts, if some stations take the mean and others the extremes.
std::vector<StationRows> read_station_rows(StationFile& file, const WeatherOptions& options,
                                           bool among_others);

// Joins the readings of each day, if these two rows of one day differ in their time. Else gives false.
bool join_readings(Table& table, StationRows& rows, Index one, Index other, const WeatherOptions& options);

// Calls `body` for each row on all threads. Of several errors, that of the first row is thrown.
template <class Body>
void for_each_row(Index rows, const Body& body) {
  constexpr Index piece = Index{1} << 15;
  parallel_tasks("hotloop::io::station_rows", divide_up(rows, piece), [&](Index task) {
    for (Index row = task * piece; row < std::min(rows, (task + 1) * piece); ++row) body(row);
  });
}

}  // namespace hotloop::io
