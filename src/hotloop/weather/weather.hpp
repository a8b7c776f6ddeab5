#pragma once

// Daily temperatures in files, behind one description, whatever the format.
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/table/table.hpp"
#include "hotloop/weather/block_shape.hpp"
#include "hotloop/weather/calendar.hpp"
#include "hotloop/weather/encoding.hpp"

namespace hotloop::io {

class NpyFile;

// One stored series of temperatures.
struct TemperatureField {
  std::string name;
  DType dtype = DType::float64;
  Encoding encoding = {};
  // The stored numbers of a box. It may put them in `buffer`, which has room for them.
  std::function<Array(const Box& box, const Array& buffer)> read = {};
  // The file, if it holds just these numbers, so that all threads can copy a box out of it.
  std::shared_ptr<NpyFile> npy = {};

  [[nodiscard]] bool is_single() const { return dtype == DType::float32 && !encoding.is_packed(); }
};

// An axis along which cells lie, with names or a coordinate if the file has them.
struct CellAxis {
  std::string name;
  std::vector<std::string> names = {};
  std::vector<double> coordinate = {};
  bool runs_east = false;

  [[nodiscard]] bool has_places_of(const CellAxis& other) const;
};

class NetcdfFile;

struct Weather {
  std::string source;                    // the files, for messages
  std::vector<TemperatureField> fields;  // the daily mean, or the minimum and the maximum
  Shape shape;
  Shape chunk;  // the pieces that are stored together; empty if there are none
  // The steps at which another file begins. A box that is read may not reach across one.
  std::vector<Index> file_starts;
  Order order = Order::c;
  int time_axis = 0;
  std::string time_name = "time";
  std::optional<TimeAxis> time;
  std::vector<CellAxis> cell_axes;
  Array latitude;  // broadcasts over the cells
  DType precision = DType::float64;
  std::vector<std::string> warnings;
  // Where the first field came from, if that was NetCDF: the output takes its coordinates from there.
  std::shared_ptr<const NetcdfFile> netcdf;
  bool has_times_of_netcdf = false;
  Index readings_a_step = 1;  // that are read to make one day

  [[nodiscard]] Shape cells() const { return without_axis(shape, time_axis); }
  [[nodiscard]] Index steps() const { return shape[time_axis]; }
  // Weather without dates counts its days from 0.
  [[nodiscard]] Index day_at(Index step) const { return time ? time->days[step] : step; }
  // The first step on that day or after it.
  [[nodiscard]] Index step_from(Index day) const;
  // Where the steps from `step` on stop being consecutive days, or else `limit`.
  [[nodiscard]] Index end_of_run(Index step, Index limit) const;
  // Where the steps of the file that holds `step` end.
  [[nodiscard]] Index end_of_file(Index step) const;
  // Whether it is stored as one whole map after another.
  [[nodiscard]] bool is_map_by_map() const { return chunk.empty() && order == Order::c && time_axis == 0; }
  // Whether the cells are a list of named places, or a single one.
  [[nodiscard]] bool has_stations() const;
  // The name, coordinate or position of a cell along one of `cell_axes`.
  [[nodiscard]] std::string label(int axis, Index position) const;
  // That in which the fields are brought together.
  [[nodiscard]] crop::Unit unit() const;
};

struct WeatherOptions {
  std::vector<std::string> variables;  // the mean, or the minimum and the maximum; found by name if empty
  std::optional<StatedUnit> unit;      // in place of what the file says
  std::vector<double> missing;         // stored numbers that stand for a missing day
  std::optional<DType> precision;
  bool needs_latitude = false;
  bool needs_extremes = false;
  Index fill_gaps = 0;   // the longest run of missing days to interpolate
  bool is_wide = false;  // whether a table has a column of daily means for each station
  std::string station_column;
  std::string date_column;
  TableOptions table;
  // For .npy, which says nothing of time.
  std::optional<int> axis;
  std::string first_date;
  Calendar calendar = Calendar::standard;
};

// One file, or two that hold the minimum and the maximum on the same grid. Files with dates may come as many
// periods, such as years, in any order, and tables also as many stations.
Weather open_weather(const std::vector<std::filesystem::path>& files, const WeatherOptions& options = {});

}  // namespace hotloop::io
