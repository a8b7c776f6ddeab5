#include "hotloop/crop/units.hpp"

#include <cctype>
#include <sstream>

#include "hotloop/core/error.hpp"

namespace hotloop::crop {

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
    text << value << " is " << too_hot_for_celsius;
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

}  // namespace hotloop::crop
