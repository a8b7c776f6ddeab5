#pragma once

// Finds the air temperatures among the variables or columns of a weather file.
#include <functional>
#include <vector>

#include "hotloop/crop/units.hpp"

namespace hotloop::io {

enum class Statistic : std::uint8_t { none, mean, minimum, maximum };

// What a name such as "tasmax", "Temp_Min (°C)" or "daily minimum temperature" says a series is.
Statistic statistic_named(std::string_view name);
// The same with CF attributes, which overrule a name such as "air_temperature" that extremes carry too.
Statistic statistic_described(std::string_view name,
                              const std::function<std::string(const char*)>& attribute);

// A unit, and how many of it one stored step is: 0.1 for tenths of a degree.
struct StatedUnit {
  crop::Unit unit = crop::Unit::unstated;
  double step = 1;

  bool operator==(const StatedUnit&) const = default;
};

// "degC", "0.1 K" or "tenths of degrees C".
std::optional<StatedUnit> find_stated_unit(std::string_view text);
StatedUnit parse_stated_unit(std::string_view text);
// The unit that ends a name such as "tmax_f", "Mean Temp (°C)" or "TG (0.1 C)".
std::optional<StatedUnit> unit_named(std::string_view name);

// The units of a variable: from its attributes, else from its name, else Celsius (assumed).
std::string units_described(std::string_view name, const std::function<std::string(const char*)>& attribute);

struct Candidate {
  std::string name;
  Statistic statistic = Statistic::none;
};

// The positions of the one daily mean, or else of the one minimum and the one maximum.
// `advice` ends the error if there is neither.
std::vector<std::size_t> choose_temperatures(const std::vector<Candidate>& candidates,
                                             const std::string& source, std::string_view advice);

// As "a, b and c".
std::string listed(const std::vector<std::string>& names);

}  // namespace hotloop::io
