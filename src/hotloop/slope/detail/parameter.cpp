#include "hotloop/slope/detail/parameter.hpp"

#include <algorithm>
#include <string>

#include "hotloop/core/error.hpp"

namespace hotloop::slope::detail {

template <class Item>
void Parameter::add(std::vector<Item>& items, double Item::*member, std::string_view list,
                    std::string_view name) {
  const auto in_full = [&](const std::string& index) {
    return std::string(list) + "[" + index + "]." + std::string(field_of(name));
  };
  require(!items.empty(), "parameter '", name, "' needs ", list, ", and the section has none");
  const bool every = name == in_full("*") || (name == field_of(name) && items.size() == 1);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (every || name == in_full(std::to_string(i))) places_.push_back({&(items[i].*member)});
  }
  require(!places_.empty(), "parameter '", name, "' does not say which of the ", items.size(), " ", list,
          " it means; expected ", in_full("0"), " to ", in_full(std::to_string(items.size() - 1)), ", or ",
          in_full("*"));
}

Parameter::Parameter(Section& section, std::string_view name) {
  const std::string_view field = field_of(name);
  const bool water = name == "water_unit_weight" || name == "piezometric_rise";
  require(!water || !section.piezometric_line.empty(), "parameter '", name, "' needs a piezometric_line");
  reshapes_ = field == "x_from" || field == "x_to" || name == "piezometric_rise";

  if (field == "unit_weight") add(section.layers, &Layer::unit_weight, "layers", name);
  if (field == "cohesion") add(section.layers, &Layer::cohesion, "layers", name);
  if (field == "friction_angle_deg") add(section.layers, &Layer::friction_angle_deg, "layers", name);
  if (field == "pressure") add(section.strip_loads, &StripLoad::pressure, "strip_loads", name);
  if (field == "x_from") add(section.strip_loads, &StripLoad::x_from, "strip_loads", name);
  if (field == "x_to") add(section.strip_loads, &StripLoad::x_to, "strip_loads", name);
  if (name == "ru") places_.push_back({&section.ru});
  if (name == "seismic_kh") places_.push_back({&section.seismic_kh});
  if (name == "water_unit_weight") places_.push_back({&section.water_unit_weight});
  if (name == "piezometric_rise") {
    for (Point& point : section.piezometric_line) places_.push_back({&point.y, point.y});
  }
  require(
      !places_.empty(), "unknown parameter '", name,
      "'; expected layers[i].unit_weight, .cohesion or .friction_angle_deg, strip_loads[i].pressure, .x_from "
      "or .x_to, ru, seismic_kh, water_unit_weight or piezometric_rise");
}

bool Parameter::overlaps(const Parameter& other) const {
  return std::ranges::find_first_of(places_, other.places_, {}, &Place::number, &Place::number) !=
         places_.end();
}

}  // namespace hotloop::slope::detail
