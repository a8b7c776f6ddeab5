#include "hotloop/crop/units.hpp"

#include <cctype>
#include <cmath>
#include <sstream>

#include "hotloop/core/error.hpp"
#include "hotloop/core/random.hpp"

namespace hotloop::crop {
namespace {

constexpr double hottest_usual_mean = 40;

// The share of hot days in a random sample, not counting missing days and fill values.
double share_of_hot_days(const Array& means, int samples) {
  return visit_dtype(means.dtype(), [&]<class T>(T) {
    const T* const values = means.data<const T>();
    Random random(0);
    int days = 0;
    int hot = 0;
    for (int sample = 0; sample < samples; ++sample) {
      Index offset = 0;
      for (int axis = 0; axis < means.rank(); ++axis)
        offset += random.below(means.extent(axis)) * means.stride(axis);
      const auto mean = static_cast<double>(values[offset]);
      if (!(mean >= coldest_air(Unit::plain) && mean <= hottest_air(Unit::plain))) continue;
      ++days;
      if (mean > hottest_usual_mean) ++hot;
    }
    return hot == 0 ? 0 : static_cast<double>(hot) / days;
  });
}

}  // namespace

std::optional<Unit> find_unit(std::string_view text) {
  if (text == unit_name(Unit::plain)) return Unit::plain;
  if (text == unit_name(Unit::unstated)) return Unit::unstated;
  if (text == "℃") return Unit::celsius;
  if (text == "℉") return Unit::fahrenheit;
  std::string letters;
  for (const unsigned char c : text) {
    if (std::isdigit(c) != 0) return {};  // "0.1 degC" is another unit.
    if (c < 128 && std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  std::string_view name = letters;
  for (const std::string_view prefix : {"degrees", "degree", "degs", "deg"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "c" || name == "celsius" || name == "celcius" || name == "centigrade") {
    return Unit::celsius;
  }
  if (name == "k" || name == "kelvin" || name == "kelvins") return Unit::kelvin;
  if (name == "f" || name == "fahrenheit") return Unit::fahrenheit;
  return {};
}

Unit parse_unit(std::string_view text) {
  if (const auto unit = find_unit(text)) return *unit;
  fail(ErrorKind::invalid_argument, "'", text,
       "' is not a unit of temperature; expected Celsius, kelvin or Fahrenheit");
}

std::string_view unit_name(Unit unit) {
  if (unit == Unit::plain) return "Celsius (by default)";
  if (unit == Unit::unstated) return "Celsius (assumed)";
  return unit == Unit::celsius ? "Celsius" : unit == Unit::kelvin ? "kelvin" : "Fahrenheit";
}

std::string explain_implausible(double value, Unit unit) {
  std::ostringstream text;
  if (unit == Unit::unstated && !is_implausible(value, Unit::celsius)) {
    text << value << " is too hot to be taken for Celsius; give the units, Fahrenheit or Celsius";
    return text.str();
  }
  if (is_assumed(unit)) unit = Unit::celsius;
  text << value << ' ' << unit_name(unit) << " is no air temperature; ";
  for (const Unit other : {Unit::celsius, Unit::kelvin, Unit::fahrenheit}) {
    const double celsius = to_celsius(other)(value);
    if (other != unit && celsius > -70 && celsius < 55) {
      text << "if the data is in " << unit_name(other) << ", give that as its units";
      return text.str();
    }
  }
  text << "if it stands for a missing day, mark it as missing";
  return text.str();
}

void refuse_likely_fahrenheit(const Array& means, Unit unit) {
  if (!is_assumed(unit) || means.size() == 0 || means.memory() != Memory::host) return;
  // A small sample settles most calls, and costs even a tiny one little.
  if (share_of_hot_days(means, 24) == 0) return;
  const double share = share_of_hot_days(means, 1024);
  require(share <= 0.2, "about ", std::lround(100 * share), "% of the daily means are above ",
          hottest_usual_mean, ", too hot to be taken for Celsius; give the units, Fahrenheit or Celsius");
}

}  // namespace hotloop::crop
