#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotloop::crop {

// The last two are taken for Celsius, but refused if the data looks like Fahrenheit. `plain` is for bare
// arrays. `unstated` is for data that could name its unit and does not, and is checked more strictly.
enum class Unit : std::uint8_t { celsius, kelvin, fahrenheit, plain, unstated };

constexpr bool is_assumed(Unit unit) { return unit == Unit::plain || unit == Unit::unstated; }

// Knows the usual spellings: "K", "degC", "degrees_Fahrenheit", "°C" and so on.
std::optional<Unit> find_unit(std::string_view text);
Unit parse_unit(std::string_view text);
std::string_view unit_name(Unit unit);

// Celsius = scale * value + offset.
struct ToCelsius {
  double scale = 1;
  double offset = 0;

  constexpr double operator()(double value) const { return scale * value + offset; }
};

constexpr ToCelsius to_celsius(Unit unit) {
  if (unit == Unit::kelvin) return {1, -273.15};
  if (unit == Unit::fahrenheit) return {5.0 / 9, -160.0 / 9};
  return {};
}

// No air on Earth has been measured outside these bounds, in Celsius. Kelvin taken for Celsius
// falls outside them, and so do fill values such as -99 and -9999. For that to hold in Fahrenheit,
// its lower bound is -95 Fahrenheit, which only the Antarctic plateau passes.
constexpr double coldest_air(Unit unit) { return unit == Unit::fahrenheit ? to_celsius(unit)(-95) : -95; }
// No day has had a mean above 50, so without a unit that is likelier to be Fahrenheit.
constexpr double hottest_air(Unit unit) { return unit == Unit::unstated ? 50 : 70; }

constexpr bool is_implausible(double value, Unit unit) {
  const double celsius = to_celsius(unit)(value);
  return celsius < coldest_air(unit) || celsius > hottest_air(unit);
}

// Says that `value` is no air temperature in `unit`, and what it may be instead.
std::string explain_implausible(double value, Unit unit);

// Ends the errors for data that may be Fahrenheit.
inline constexpr std::string_view too_hot_for_celsius =
    "too hot to be taken for Celsius; give the units, Fahrenheit or Celsius, with --units or units=";

}  // namespace hotloop::crop
