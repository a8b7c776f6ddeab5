#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "hotloop/slope/section.hpp"

namespace hotloop::slope::detail {

/// The numbers of a section that one parameter name stands for. The section must outlive it.
class Parameter {
 public:
  Parameter(Section& section, std::string_view name);

  void set(double value) const {
    for (const Place& place : places_) *place.number = place.offset + value;
  }

  /// Whether it moves a line or the edge of a load.
  [[nodiscard]] bool reshapes() const { return reshapes_; }
  [[nodiscard]] bool overlaps(const Parameter& other) const;

 private:
  struct Place {
    double* number;
    double offset = 0;
  };

  template <class Item, class Member>
  void add(std::vector<Item>& items, const Member& member, std::string_view list, std::string_view name);

  std::vector<Place> places_;
  bool reshapes_ = false;
};

/// The last part of a parameter's name: "cohesion" in "layers[1].cohesion".
inline std::string_view field_of(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace hotloop::slope::detail
