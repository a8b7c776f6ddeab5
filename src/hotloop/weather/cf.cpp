#include "hotloop/weather/cf.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <tuple>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/timeline.hpp"

namespace hotloop::io {
namespace {

std::vector<std::string> words_between_blanks(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// A path counts from the root or from the group of `from`. A bare name is looked for in that group and then
// in each above it.
const CfVariable* find_by_reference(CfVariables all, const CfVariable& from, const std::string& reference) {
  for (auto group = std::filesystem::path(from.name).parent_path();; group = group.parent_path()) {
    const std::string path = (group / reference).lexically_normal().relative_path().string();
    if (const auto found = std::ranges::find(all, path, &CfVariable::name); found != all.end())
      return &*found;
    if (group.empty() || group == group.root_path() || reference.find('/') != std::string::npos)
      return nullptr;
  }
}

bool is_listed(CfVariables all, const CfVariable& variable, const CfVariable& coordinate) {
  return std::ranges::count(referred_to(all, variable, "coordinates"), &coordinate) > 0;
}

// Rotated and projected grids have coordinates that are called lat, and are none.
bool is_geographic(const CfVariable& variable, std::string_view name, std::string_view towards) {
  const std::string own = ascii_lower(base_name(variable.name));
  const std::string standard_name = variable.text("standard_name");
  const std::string units = name_key(variable.text("units"));
  if (!variable.dtype || standard_name.starts_with("grid_") || standard_name.starts_with("projection_"))
    return false;
  for (const std::string degrees : {"degree", "degrees"}) {
    if (units == concat(degrees, towards) || units == degrees + towards[0]) return true;
  }
  return standard_name == name ||
         ((own == name || own == name.substr(0, 3)) && units != "m" && units != "km");
}

// What `cell_methods` says was done along time. In "time: maximum within days time: mean over days" the
// extreme decides.
std::optional<Statistic> statistic_over_time(const CfVariable& variable, const CfVariable* time) {
  std::string methods;
  int depth = 0;
  for (const char c : ascii_lower(variable.text("cell_methods"))) {
    depth += c == '(' ? 1 : 0;
    if (depth == 0) methods += c == ':' ? std::string(": ") : std::string(1, c);
    depth -= c == ')' && depth > 0 ? 1 : 0;
  }
  std::optional<Statistic> found;
  bool is_of_time = false;
  for (const std::string& word : words_between_blanks(methods)) {
    if (word.ends_with(':')) {
      const auto is = [&](const std::string& name) { return word == ascii_lower(base_name(name)) + ":"; };
      is_of_time =
          is_of_time || is("time") || (time != nullptr && (is(time->name) || is(time->dimensions[0])));
    } else if (std::exchange(is_of_time, false)) {
      if (word == "minimum" || word == "min") return Statistic::minimum;
      if (word == "maximum" || word == "max") return Statistic::maximum;
      const bool is_mean = word == "mean" || word == "average" || word == "mid_range" || word == "median";
      if (!is_mean && word != "point") return Statistic::none;
      found = is_mean ? Statistic::mean : found.value_or(Statistic::bare);
    }
  }
  return found;
}

// What netcdf-c leaves where nothing was written. Bytes have none: all 256 values may be data.
std::optional<double> default_fill(DType dtype) {
  switch (dtype) {
    case DType::int16: return -32767;
    case DType::uint16: return 65535;
    case DType::int32: return -2147483647;
    case DType::uint32: return 4294967295;
    case DType::int64: return -0x1p63;
    case DType::uint64: return 0x1p64;
    default: return is_floating(dtype) ? std::optional(9.969209968386869e36) : std::nullopt;
  }
}

StatedUnit unit_of(const CfVariable& variable) {
  for (const char* key : {"units", "Units", "UNITS", "unit"}) {
    const std::string units = variable.text(key);
    if (units.empty()) continue;
    if (const auto unit = find_stated_unit(units)) return *unit;
    fail(ErrorKind::invalid_argument, variable.name.empty() ? "the data" : variable.name, " is in ",
         quoted_text(units), "; expected Celsius, kelvin or Fahrenheit, which --units or units= can state");
  }
  return unit_named(base_name(variable.name)).value_or(StatedUnit{});
}

// The same in unpacked numbers, which have been rounded. So integers are bounded halfway to the next.
Encoding after_unpacking(Encoding stored, bool are_integers) {
  Encoding left;
  for (const double marker : stored.missing) {
    if (!stored.is_packed()) left.missing.push_back(marker);
    if (stored.is_packed() && marker < 0)
      stored.valid_min = std::max(stored.valid_min, are_integers ? marker + 1 : marker / 2);
    if (stored.is_packed() && marker > 0)
      stored.valid_max = std::min(stored.valid_max, are_integers ? marker - 1 : marker / 2);
  }
  const double margin = are_integers ? 0.5 : 0;
  std::tie(left.valid_min, left.valid_max) =
      std::minmax({(stored.valid_min - margin) * stored.scale + stored.offset,
                   (stored.valid_max + margin) * stored.scale + stored.offset});
  return left;
}

}  // namespace

std::string CfVariable::text(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? std::string() : std::string(trimmed(found->second.text));
}

std::vector<double> CfVariable::numbers(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  if (found == attributes.end()) return {};
  const std::string& written = found->second.text;
  if (written.empty()) return found->second.numbers;
  // Some writers give a scale or a missing value as text; passing over it would misread the data.
  char* end = nullptr;
  const double number = std::strtod(written.c_str(), &end);
  require(end != written.c_str(), name, ":", attribute, " is ", quoted_text(written), "; expected a number");
  return {number};
}

int CfVariable::axis_of(const std::string& dimension) const {
  const auto found = std::ranges::find(dimensions, dimension);
  return found == dimensions.end() ? -1 : static_cast<int>(found - dimensions.begin());
}

bool CfVariable::is_coordinate() const {
  return dimensions.size() == 1 && base_name(dimensions[0]) == base_name(name);
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<const CfVariable*> referred_to(CfVariables all, const CfVariable& from,
                                           std::string_view attribute) {
  std::string text = from.text(attribute);
  // The long form of grid_mapping is "crs_a: x y crs_b: lat lon".
  std::ranges::replace_if(
      text, [](char c) { return c == ':' || c == ','; }, ' ');
  std::vector<const CfVariable*> found;
  for (const std::string& reference : words_between_blanks(text)) {
    if (const CfVariable* variable = find_by_reference(all, from, reference)) found.push_back(variable);
  }
  return found;
}

const CfVariable* time_of(CfVariables all, const CfVariable& variable) {
  const auto merit = [&](const CfVariable& time) {
    return std::tuple(time.is_coordinate() && time.shape[0] > 1, time.shape[0], time.is_coordinate(),
                      is_listed(all, variable, time));
  };
  const CfVariable* best = nullptr;
  for (const CfVariable& time : all) {
    if (time.dimensions.size() != 1 || !time.dtype || variable.axis_of(time.dimensions[0]) < 0 ||
        !is_time_units(time.text("units")))
      continue;
    if (best == nullptr || merit(time) > merit(*best)) best = &time;
  }
  return best;
}

const CfVariable* bounds_of(CfVariables all, const CfVariable& time) {
  const auto named = referred_to(all, time, "bounds");
  return named.size() == 1 && named[0]->dtype && named[0]->shape == Shape{time.shape[0], 2} ? named[0]
                                                                                            : nullptr;
}

bool is_latitude(const CfVariable& variable) { return is_geographic(variable, "latitude", "north"); }
bool is_longitude(const CfVariable& variable) { return is_geographic(variable, "longitude", "east"); }

const CfVariable* latitude_of(CfVariables all, const CfVariable& variable,
                              const std::string& time_dimension) {
  const auto merit = [&](const CfVariable& latitude) {
    const std::string name = ascii_lower(base_name(latitude.name));
    return std::tuple(latitude.is_coordinate() || is_listed(all, variable, latitude),
                      latitude.dimensions.size(), latitude.text("standard_name") == "latitude",
                      name == "lat" || name == "latitude",
                      find_by_reference(all, variable, base_name(latitude.name)) == &latitude);
  };
  const auto is_of_cells = [&](const std::string& name) {
    return name != time_dimension && variable.axis_of(name) >= 0;
  };
  std::vector<const CfVariable*> found;
  for (const CfVariable& other : all) {
    if (is_latitude(other) && std::ranges::all_of(other.dimensions, is_of_cells)) found.push_back(&other);
  }
  std::ranges::stable_sort(found,
                           [&](const CfVariable* a, const CfVariable* b) { return merit(*a) > merit(*b); });
  if (found.size() > 1 && merit(*found[0]) == merit(*found[1])) {
    fail(ErrorKind::invalid_argument, "both ", found[0]->name, " and ", found[1]->name,
         " could be the latitude; give it with --latitude or latitude=");
  }
  return found.empty() ? nullptr : found[0];
}

Statistic statistic_of(CfVariables all, const CfVariable& variable) {
  // ECMWF's tools write "unknown" where they know no standard name.
  const std::string standard_name = variable.text("standard_name");
  const Statistic standard = statistic_named(standard_name);
  if (standard == Statistic::none && !standard_name.empty() && standard_name != "unknown") return standard;

  Statistic statistic = statistic_named(base_name(variable.name));
  const auto refine = [&](Statistic other) {
    statistic = is_extreme(statistic) ? statistic : std::max(statistic, other);
  };
  refine(standard);
  for (const std::string& text :
       {base_name(variable.name), variable.text("long_name"), variable.text("description")}) {
    if (describes_another_temperature(text)) return Statistic::none;
    refine(statistic_named(text));
    if (statistic != Statistic::none) refine(extreme_mentioned(text));
  }
  const auto method = statistic_over_time(variable, time_of(all, variable));
  if (statistic == Statistic::none || method == Statistic::none) return Statistic::none;
  refine(method.value_or(Statistic::none));
  return statistic == Statistic::mean && method == Statistic::bare ? Statistic::bare : statistic;
}

DType stored_dtype(const CfVariable& variable) {
  const DType dtype = variable.dtype.value_or(DType::float64);
  if (ascii_lower(variable.text("_Unsigned")) != "true") return dtype;
  return dtype == DType::int8    ? DType::uint8
         : dtype == DType::int16 ? DType::uint16
         : dtype == DType::int32 ? DType::uint32
                                 : dtype;
}

Encoding encoding_of(const CfVariable& variable, const std::optional<StatedUnit>& unit, bool is_unpacked) {
  const DType dtype = stored_dtype(variable);
  Encoding encoding;
  for (const double scale : variable.numbers("scale_factor")) encoding.scale = scale;
  for (const double offset : variable.numbers("add_offset")) encoding.offset = offset;
  require(std::isnormal(encoding.scale) && std::isfinite(encoding.offset), variable.name,
          " has scale_factor ", encoding.scale, " and add_offset ", encoding.offset,
          "; expected finite numbers and a scale other than 0");

  const auto as_stored = [&](double value) -> double {
    if (is_unsigned(dtype) && value < 0) return value + std::exp2(8.0 * static_cast<double>(size_of(dtype)));
    return dtype == DType::float32 ? static_cast<float>(value) : value;
  };
  const auto unwritten = default_fill(variable.dtype.value_or(dtype));
  if (unwritten && variable.numbers("_FillValue").empty()) encoding.add_missing(as_stored(*unwritten), dtype);
  for (const char* key : {"_FillValue", "missing_value"}) {
    for (const double marker : variable.numbers(key)) {
      if (!is_unpacked) encoding.add_missing(as_stored(marker), dtype);
    }
  }
  // Among unsigned numbers the default fill of a signed type lies in the middle, and bounds nothing.
  if (is_unpacked && dtype != variable.dtype) encoding.missing.clear();

  // A range in floats on packed integers is meant for the unpacked values.
  const auto bound = [&](const char* attribute, double value, bool is_upper) {
    if (!is_floating(dtype) && variable.attributes.at(attribute).is_floating) {
      is_upper = is_upper == (encoding.scale > 0);
      value = std::round((value - encoding.offset) / encoding.scale);
    } else {
      value = as_stored(value);
    }
    (is_upper ? encoding.valid_max : encoding.valid_min) = value;
  };
  if (const auto range = variable.numbers("valid_range"); range.size() == 2) {
    bound("valid_range", range[0], false);
    bound("valid_range", range[1], true);
  }
  for (const double value : variable.numbers("valid_min")) bound("valid_min", value, false);
  for (const double value : variable.numbers("valid_max")) bound("valid_max", value, true);

  if (is_unpacked) encoding = after_unpacking(encoding, !is_floating(dtype));
  encoding.set_unit(unit ? *unit : unit_of(variable));
  return encoding;
}

}  // namespace hotloop::io
