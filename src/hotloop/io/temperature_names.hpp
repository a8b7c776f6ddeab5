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
// The unit that ends a name such as "tmax_f" or "Mean Temp (°C)".
std::optional<crop::Unit> unit_named(std::string_view name);

// The units of a variable: from its attributes, else from its name, else Celsius.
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
