#pragma once

// The rules of the CF conventions, on names and attributes alone. The command passes in those of a NetCDF
// file and Python those of an xarray object, so the two read the same weather.
#include <map>
#include <span>

#include "hotloop/weather/encoding.hpp"

namespace hotloop::io {

struct CfAttribute {
  std::string text = {};
  std::vector<double> numbers = {};
  bool is_floating = false;
};

// In a file with groups, the names of variables and dimensions are paths, such as "daily/tas".
struct CfVariable {
  std::string name;
  std::vector<std::string> dimensions = {};
  Shape shape = {};
  std::optional<DType> dtype = {};  // of a variable that holds numbers
  std::map<std::string, CfAttribute, std::less<>> attributes = {};

  // Empty if there is no such attribute.
  [[nodiscard]] std::string text(std::string_view attribute) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view attribute) const;
  // -1 if it has no such dimension.
  [[nodiscard]] int axis_of(const std::string& dimension) const;
  // Whether it has the name of its one dimension.
  [[nodiscard]] bool is_coordinate() const;
};

using CfVariables = std::span<const CfVariable>;

// A path without its groups.
std::string base_name(const std::string& path);

// The variables that an attribute such as `coordinates`, `bounds` or `grid_mapping` names.
std::vector<const CfVariable*> referred_to(CfVariables all, const CfVariable& from,
                                           std::string_view attribute);

// These give null if there is none.
const CfVariable* time_of(CfVariables all, const CfVariable& variable);
const CfVariable* bounds_of(CfVariables all, const CfVariable& time);
const CfVariable* latitude_of(CfVariables all, const CfVariable& variable, const std::string& time_dimension);

bool is_latitude(const CfVariable& variable);
bool is_longitude(const CfVariable& variable);

// Which air temperature a variable is, by its name and its attributes.
Statistic statistic_of(CfVariables all, const CfVariable& variable);

// The type of the stored numbers, with `_Unsigned` applied.
DType stored_dtype(const CfVariable& variable);
// `unit` overrules the attributes and the name. If a library such as xarray has unpacked the numbers
// already, this is what it leaves undone.
Encoding encoding_of(const CfVariable& variable, const std::optional<StatedUnit>& unit,
                     bool is_unpacked = false);

}  // namespace hotloop::io
