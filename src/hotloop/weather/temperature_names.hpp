#pragma once

// Finds the air temperatures among the variables or columns of a weather file.
#include <functional>
#include <vector>

#include "hotloop/core/index.hpp"
#include "hotloop/crop/units.hpp"

namespace hotloop::io {

// `bare` is a name such as "temp" that does not say which: a daily mean, or a reading at some hour.
enum class Statistic : std::uint8_t { none, bare, mean, minimum, maximum };

constexpr bool is_extreme(Statistic statistic) { return statistic >= Statistic::minimum; }

// What a name such as "tasmax", "Temp_Min (°C)" or "daily minimum temperature" says a series is.
Statistic statistic_named(std::string_view name);
// These two look for single words in a longer text.
bool describes_another_temperature(std::string_view text);
Statistic extreme_mentioned(std::string_view text);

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

struct Candidate {
  std::string name;
  Statistic statistic = Statistic::none;
};

std::vector<Candidate> candidates_named(const std::vector<std::string>& names);
// The number of candidates if there is none.
std::size_t first_of(const std::vector<Candidate>& candidates, Statistic statistic);

// The positions of the one daily mean, or else of the one minimum and the one maximum, or else of the one
// bare temperature. `advice` ends the error if there is none of these.
std::vector<std::size_t> choose_temperatures(const std::vector<Candidate>& candidates, bool extremes_first,
                                             const std::string& source, std::string_view advice);

// The temperatures that serve some stations of a table.
struct Temperatures {
  std::vector<std::optional<std::size_t>> positions;
  std::vector<bool> stations = {};  // by their codes; empty for all

  [[nodiscard]] bool serve(Index station) const { return stations.empty() || stations[station]; }
};

// How many values each station has in a column or an element.
using CountsOf = std::function<std::vector<Index>(std::size_t)>;
// Archives keep a column for the mean even where a station seldom measured it. That station takes the
// extremes, whatever the others take.
std::vector<Temperatures> choose_by_station(std::vector<Candidate> candidates, const CountsOf& counts_of,
                                            bool needs_extremes, const std::string& source,
                                            std::string_view advice);

// As "a, b and c".
std::string listed(const std::vector<std::string>& names);

}  // namespace hotloop::io
