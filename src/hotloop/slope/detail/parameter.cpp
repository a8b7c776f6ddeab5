#include "hotloop/slope/detail/parameter.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "hotloop/core/error.hpp"
#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope::detail {

template <class Item, class Member>
void Parameter::add(std::vector<Item>& items, const Member& member, std::string_view list,
                    std::string_view name) {
  const auto in_full = [&](const std::string& index) {
    return std::string(list) + "[" + index + "]." + std::string(field_of(name));
  };
  require(!items.empty(), "parameter '", name, "' needs ", list, ", and the section has none");
  const bool every = name == in_full("*") || (name == field_of(name) && items.size() == 1);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (every || name == in_full(std::to_string(i))) places_.push_back({&std::invoke(member, items[i])});
  }
  require(!places_.empty(), "parameter '", name, "' does not say which of the ", items.size(), " ", list,
          " it means; expected ", in_full("0"), " to ", in_full(std::to_string(items.size() - 1)), ", or ",
          in_full("*"));
}

Parameter::Parameter(Section& section, std::string_view name) {
  const std::string_view field = field_of(name);
  const bool has_line = !section.piezometric_line.empty();
  require(has_line || name != "piezometric_rise", "parameter '", name, "' needs a piezometric_line");
  require(has_line || section.tension_crack.depth > 0 || name != "water_unit_weight", "parameter '", name,
          "' needs a piezometric_line or a tension_crack");
  reshapes_ = field == "x_from" || field == "x_to" || field == "x" || name == "piezometric_rise";
  const auto last_pressure = [](StripLoad& load) -> double& {
    return load.pressure_to ? *load.pressure_to : load.pressure_to.emplace();
  };

  if (field == "unit_weight") add(section.layers, &Layer::unit_weight, "layers", name);
  if (field == "cohesion") add(section.layers, &Layer::cohesion, "layers", name);
  if (field == "friction_angle_deg") add(section.layers, &Layer::friction_angle_deg, "layers", name);
  if (field == "pressure") add(section.strip_loads, &StripLoad::pressure, "strip_loads", name);
  if (field == "x_from") add(section.strip_loads, &StripLoad::x_from, "strip_loads", name);
  if (field == "x_to") add(section.strip_loads, &StripLoad::x_to, "strip_loads", name);
  if (field == "pressure_to") add(section.strip_loads, last_pressure, "strip_loads", name);
  if (field == "x") add(section.line_loads, &LineLoad::x, "line_loads", name);
  if (field == "vertical") add(section.line_loads, &LineLoad::vertical, "line_loads", name);
  if (field == "horizontal") add(section.line_loads, &LineLoad::horizontal, "line_loads", name);
  if (field == "capacity") add(section.reinforcement, &Reinforcement::capacity, "reinforcement", name);
  if (name == "tension_crack.depth") places_.push_back({&section.tension_crack.depth});
  if (name == "tension_crack.water_depth") places_.push_back({&section.tension_crack.water_depth});
  if (name == "ru") places_.push_back({&section.ru});
  if (name == "seismic_kh") places_.push_back({&section.seismic_kh});
  if (name == "water_unit_weight") places_.push_back({&section.water_unit_weight});
  if (name == "piezometric_rise") {
    for (Point& point : section.piezometric_line) places_.push_back({&point.y, point.y});
  }
  require(
      !places_.empty(), "unknown parameter '", name,
      "'; expected layers[i].unit_weight, .cohesion or .friction_angle_deg, strip_loads[i].pressure, "
      ".pressure_to, .x_from or .x_to, line_loads[i].x, .vertical or .horizontal, reinforcement[i].capacity, "
      "tension_crack.depth or .water_depth, ru, seismic_kh, water_unit_weight or piezometric_rise");
}

bool Parameter::overlaps(const Parameter& other) const {
  return std::ranges::find_first_of(places_, other.places_, {}, &Place::number, &Place::number) !=
         places_.end();
}

ParameterTable::ParameterTable(const Section& section, std::size_t trials)
    : trials_(trials), values_((ParameterRows(section).capacity(0) + section.reinforcement.size()) * trials) {
  set(0, section);
}

void ParameterTable::set(std::size_t trial, const Section& section) {
  const auto at = [&](std::size_t row) -> double& { return values_[row * trials_ + trial]; };
  const ParameterRows rows(section);
  at(ParameterRows::ru) = section.ru;
  at(ParameterRows::seismic_kh) = section.seismic_kh;
  at(ParameterRows::water_unit_weight) = section.piezometric_line.empty() ? 0 : section.water_unit_weight;
  for (int i = 0; const Layer& layer : section.layers) {
    at(ParameterRows::unit_weight(i)) = layer.unit_weight;
    at(ParameterRows::cohesion(i)) = layer.cohesion;
    at(ParameterRows::tan_phi(i++)) = std::tan(layer.friction_angle_deg * degree);
  }
  for (int i = 0; const StripLoad& load : section.strip_loads) {
    at(rows.pressure(i)) = load.pressure;
    at(rows.pressure_rise(i++)) = load.pressure_to.value_or(load.pressure) - load.pressure;
  }
  for (int i = 0; const LineLoad& load : section.line_loads) {
    at(rows.vertical(i)) = load.vertical;
    at(rows.horizontal(i++)) = load.horizontal;
  }
  for (int i = 0; const Reinforcement& tie : section.reinforcement) at(rows.capacity(i++)) = tie.capacity;
  at(ParameterRows::crack_depth) = section.tension_crack.depth;
  at(ParameterRows::crack_water_depth) = section.tension_crack.water_depth;
  at(ParameterRows::crack_water_unit_weight) = section.water_unit_weight;
  has_crack_ = has_crack_ || section.tension_crack.depth > 0;
}

}  // namespace hotloop::slope::detail
