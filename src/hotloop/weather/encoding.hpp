#pragma once

#include <limits>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/weather/temperature_names.hpp"

namespace hotloop::io {

// How stored numbers stand for temperatures. `missing` and the valid range are in stored numbers.
struct Encoding {
  double scale = 1;
  double offset = 0;
  std::vector<double> missing = {};
  double valid_min = -std::numeric_limits<double>::infinity();
  double valid_max = std::numeric_limits<double>::infinity();
  crop::Unit unit = crop::Unit::celsius;

  [[nodiscard]] bool is_packed() const { return scale != 1 || offset != 0; }
  // Whether the numbers are temperatures in `wanted` as they are.
  [[nodiscard]] bool is_plain(crop::Unit wanted) const { return *this == Encoding{.unit = wanted}; }
  bool operator==(const Encoding&) const = default;

  void set_unit(StatedUnit stated);
  void add_missing(double marker, DType stored);
  // Gives up the one marker that the model can test for as it goes, which saves a pass over the data. NaN if
  // there is none.
  double take_fill_value();
};

// The unit in which series in these two are brought together.
crop::Unit common_unit(crop::Unit a, crop::Unit b);

// Temperatures in `unit`, with NaN on missing days, in the floating-point `buffer` on the host.
Array unpacked(const Array& stored, const Encoding& encoding, crop::Unit unit, const Array& buffer);

}  // namespace hotloop::io
