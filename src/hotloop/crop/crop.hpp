#pragma once

// Crop development from daily temperatures: index[day] = index[day - 1] + rate(temperature[day]).
// rates.hpp has the rates.
#include <array>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/crop/units.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::crop {

// The first two are the rice model of Horie & Nakagawa (1990), doi:10.1626/jcs.59.687, whose index is 0 at
// emergence, 1 at heading and 2 at maturity.
enum class Model : std::uint8_t {
  logistic,     // temperature alone
  staged,       // with day length before heading, and a rate of its own after it
  degree_days,  // degrees of the daily mean above a base
  maize,        // degree days of the minimum and the maximum, each held between a base and a cutoff
  single_sine,  // degree days of a sine curve through the minimum and the maximum
};

constexpr bool counts_degree_days(Model model) { return model >= Model::degree_days; }
constexpr bool needs_extremes(Model model) { return model >= Model::maize; }

Model parse_model(std::string_view name);
std::string_view model_name(Model model);

struct Cultivar {
  std::string_view name;
  double g, a, th, b, lc, dvi_star;
};

// The values are those of the SIMRIW model.
inline constexpr std::array<Cultivar, 4> cultivars{{
    {"Koshihikari", 51.3, 0.365, 17.8, 0.566, 16.0, 0.23},
    {"Nipponbare", 59.6, 0.361, 18.47, 0.558, 16.2, 0.39},
    {"Sasanishiki", 51.0, 0.51, 17.1, 0.53, 15.96, 0.25},
    {"IR36", 65.6, 0.421, 17.3, 0.479, 16.8, 0.04},
}};

const Cultivar& find_cultivar(std::string_view name);

// One number for all cells, or an array that broadcasts over them. NaN marks a cell as missing.
class PerCell {
 public:
  PerCell() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  PerCell(double number) : values_(std::vector{number}) { values_ = values_.reshape({}); }
  template <class Values>
  requires std::is_convertible_v<Values, Array> PerCell(Values&& values)
      : values_(std::forward<Values>(values)) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return static_cast<bool>(values_); }
  [[nodiscard]] const Array& values() const { return values_; }
  // That of the first cell, which must be on the host.
  [[nodiscard]] double first() const;

 private:
  Array values_;
};

// Parameters that are left out are those of the cultivar.
struct Options {
  Model model = Model::logistic;
  Cultivar cultivar = cultivars[0];
  PerCell g = {};          // the fewest days to heading
  PerCell a = {};          // the steepness of the response to temperature, per degree
  PerCell th = {};         // the temperature of half the greatest rate, in Celsius
  PerCell b = {};          // staged: the response to day length, per hour
  PerCell lc = {};         // staged: the day length from which development stops, in hours
  PerCell dvi_star = {};   // staged: the index from which day length matters
  PerCell latitude = {};   // staged: degrees north; it has no default
  PerCell base = {};       // degree days: 10 Celsius by default
  PerCell cutoff = {};     // degree days: more heat adds nothing; 30 Celsius for maize, and else none
  PerCell start = {};      // the first day whose rate is added; `day` by default
  PerCell end = {};        // the last such day; none by default
  PerCell threshold = {};  // 1 by default
  // In place of `threshold`, one for each stage of the crop. `first_day` then has a first axis of stages.
  std::vector<PerCell> stages = {};
  int axis = 0;             // of time
  Unit unit = Unit::plain;  // of the temperatures alone
  // A number that marks a missing day as NaN does, such as -9999. It must be no air temperature.
  double fill_value = std::numeric_limits<double>::quiet_NaN();
  // The number of the first day given. The staged model takes day 0 for 1 January.
  Index day = 0;
  // Go on from the `final` and `first_day` that the days before `day` left in the outputs. The results have
  // the bits of one call over all days. Without it, cells that start before `day` lack days and are missing.
  bool resume = false;
};

// Describes one of the parameters in Options, for code that goes through all of them.
struct Parameter {
  std::string_view name;
  std::type_identity_t<PerCell Options::*> member;  // nvcc rewrites the plain form into one that GCC warns of
  std::string_view meaning;
};
std::span<const Parameter> parameters();

// float32 counts days exactly up to here: 45,000 years.
inline constexpr int most_days = 1 << 24;
inline constexpr int never_reached = -1;
inline constexpr int missing_day_first = -2;

// Any may be left out. `index` has the shape of the temperatures, and the others that shape without time.
struct Outputs {
  Array index = {};  // 0 before a cell's start and after its end
  Array final = {};
  Array first_day = {};  // int32: the first day with index >= threshold, or one of the two codes above
};

// The precision that temperatures of `dtype` are computed in, and that `index` and `final` have.
constexpr DType precision_of(DType dtype) { return dtype == DType::float32 ? dtype : DType::float64; }

// Refuses parameters whose shape does not fit `cells`, or that the model does not use.
void check_options(const Options& options, const Shape& cells);
void check_shape(std::string_view name, const Shape& shape, const Shape& cells);

// A NaN from a cell's start onward is a missing day. A temperature that no air has is an error.
void develop(const Executor& executor, const Array& temperature, const Outputs& outputs,
             const Options& options = {});

// The same from the daily minimum and maximum, of one shape and in either order. Models of the daily mean
// take the middle of the two. The precision is float32 if both are.
void develop_from_extremes(const Executor& executor, const Array& minimum, const Array& maximum,
                           const Outputs& outputs, const Options& options = {});

}  // namespace hotloop::crop
