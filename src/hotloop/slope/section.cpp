#include "hotloop/slope/section.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hotloop/core/error.hpp"

namespace hotloop::slope {
namespace {

constexpr std::size_t max_layers = 100;
constexpr std::size_t max_points = 10'000;
constexpr std::size_t max_loads = 1'000;
constexpr double max_magnitude = 1e15;  // Keeps products of four inputs far from overflow.

std::string element(const char* list, std::size_t index) {
  return std::string(list).append("[").append(std::to_string(index)).append("]");
}

void check_number(const std::string& field, double value) {
  require(std::abs(value) <= max_magnitude, field, " is ", value, "; expected a finite number within 1e15");
}

void check_not_negative(const std::string& field, double value) {
  check_number(field, value);
  require(value >= 0, field, " is ", value, "; expected 0 or more");
}

void check_positive(const std::string& field, double value) {
  check_number(field, value);
  require(value > 0, field, " is ", value, "; expected more than 0");
}

void check_line(const std::string& field, const Polyline& line, const Polyline& ground) {
  require(line.size() >= 2 && line.size() <= max_points, field, " has ", line.size(),
          " points; expected 2 to ", max_points);
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string point = element(field.c_str(), i);
    check_number(point + " x", line[i].x);
    check_number(point + " y", line[i].y);
    if (i == 0) continue;
    require(line[i].x > line[i - 1].x, point, " has x = ", line[i].x, " after x = ", line[i - 1].x,
            "; x must increase", line[i].x == line[i - 1].x ? " (lean a vertical face a little)" : "");
  }
  require(line.front().x <= ground.front().x && line.back().x >= ground.back().x, field,
          " runs from x = ", line.front().x, " to ", line.back().x, "; it must span the ground, from ",
          ground.front().x, " to ", ground.back().x);
}

void check_layers(const Section& section) {
  require(!section.layers.empty() && section.layers.size() <= max_layers, "layers has ",
          section.layers.size(), " entries; expected 1 to ", max_layers);
  for (std::size_t i = 0; i < section.layers.size(); ++i) {
    const Layer& layer = section.layers[i];
    const std::string field = element("layers", i);
    check_positive(field + ".unit_weight", layer.unit_weight);
    check_not_negative(field + ".cohesion", layer.cohesion);
    require(layer.friction_angle_deg >= 0 && layer.friction_angle_deg < 90, field, ".friction_angle_deg is ",
            layer.friction_angle_deg, "; expected 0 or more and less than 90");
    if (i > 0) require(!layer.top.empty(), field, ".top is missing; every layer after the first needs one");
    if (!layer.top.empty()) check_line(field + ".top", layer.top, section.ground);
  }
}

// Layer tops may cross above the ground and under the base, since there is no soil there.
void check_layer_order(const Section& section) {
  const double base = section.base_elevation.value_or(-std::numeric_limits<double>::infinity());
  const double tolerance = 1e-9 * (section.ground.back().x - section.ground.front().x);
  for (const double x : break_points(section)) {
    const double ground = height_at(section.ground, x);
    const auto top = [&](std::size_t i) {
      return std::clamp(height_at(section.layers[i].top, x), base, ground);
    };
    require(section.layers[0].top.empty() || top(0) >= ground - tolerance,
            "layers[0].top is under the ground at x = ", x, "; the first layer starts at the ground");
    for (std::size_t i = 2; i < section.layers.size(); ++i) {
      require(top(i) <= top(i - 1) + tolerance, "layers[", i, "].top crosses above layers[", i - 1,
              "].top at x = ", x, "; layers go from top to bottom, and their tops may meet but not cross");
    }
  }
}

void check_water(const Section& section) {
  require(section.ru >= 0 && section.ru <= 1, "ru is ", section.ru, "; expected 0 to 1");
  check_not_negative("water_unit_weight", section.water_unit_weight);
  if (section.piezometric_line.empty()) return;
  check_line("piezometric_line", section.piezometric_line, section.ground);
  require(section.water_unit_weight > 0,
          "piezometric_line needs water_unit_weight, in the units of the soil (9.81 kN/m3 or 62.4 pcf)");
  require(section.ru == 0, "ru and piezometric_line both set the pore pressure; give one of them");
}

void check_loads(const Section& section) {
  check_not_negative("seismic_kh", section.seismic_kh);
  require(section.strip_loads.size() <= max_loads, "strip_loads has ", section.strip_loads.size(),
          " entries; the limit is ", max_loads);
  for (std::size_t i = 0; i < section.strip_loads.size(); ++i) {
    const StripLoad& load = section.strip_loads[i];
    const std::string field = element("strip_loads", i);
    check_number(field + ".x_from", load.x_from);
    check_number(field + ".x_to", load.x_to);
    check_not_negative(field + ".pressure", load.pressure);
    require(load.x_to > load.x_from, field, ".x_to is ", load.x_to, "; expected more than x_from, ",
            load.x_from);
    require(load.x_to > section.ground.front().x && load.x_from < section.ground.back().x, field,
            " lies off the ground, which runs from x = ", section.ground.front().x, " to ",
            section.ground.back().x);
  }
}

void sort_unique(std::vector<double>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Adds the corners of a line, and the places where it passes through the ground.
void add_breaks(const Polyline& line, const Polyline& ground, std::vector<double>& breaks) {
  if (line.empty()) return;
  std::vector<double> corners;
  for (const Point& point : line) corners.push_back(std::clamp(point.x, ground.front().x, ground.back().x));
  for (const Point& point : ground) corners.push_back(point.x);
  sort_unique(corners);
  breaks.insert(breaks.end(), corners.begin(), corners.end());
  const auto gap = [&](double x) { return height_at(line, x) - height_at(ground, x); };
  for (std::size_t i = 1; i < corners.size(); ++i) {
    const double before = gap(corners[i - 1]);
    const double after = gap(corners[i]);
    const double share = before / (before - after);
    const bool crosses = before * after < 0 && share > 1e-9 && share < 1 - 1e-9;
    if (crosses) breaks.push_back(std::lerp(corners[i - 1], corners[i], share));
  }
}

}  // namespace

void validate(const Section& section) {
  check_line("ground", section.ground, section.ground);
  if (section.base_elevation) {
    const auto [lowest, highest] = std::ranges::minmax(section.ground, {}, &Point::y);
    check_number("base_elevation", *section.base_elevation);
    require(*section.base_elevation <= lowest.y && *section.base_elevation < highest.y, "base_elevation is ",
            *section.base_elevation, "; expected it under the ground, which is at y = ", lowest.y,
            " at x = ", lowest.x);
  }
  check_layers(section);
  check_water(section);
  check_loads(section);
  check_layer_order(section);
  if (section.circle) {
    check_number("circle.xc", section.circle->xc);
    check_number("circle.yc", section.circle->yc);
    check_positive("circle.radius", section.circle->radius);
  }
}

double height_at(std::span<const Point> line, double x) {
  const auto after = std::ranges::upper_bound(line, x, {}, &Point::x);
  if (after == line.begin()) return line.front().y;
  if (after == line.end()) return line.back().y;
  const Point& before = *(after - 1);
  return std::lerp(before.y, after->y, (x - before.x) / (after->x - before.x));
}

double layer_top_at(const Section& section, std::size_t layer, double x) {
  double top = height_at(section.ground, x);
  for (std::size_t i = 1; i <= layer; ++i) top = std::min(top, height_at(section.layers[i].top, x));
  return top;
}

std::vector<double> break_points(const Section& section) {
  const Polyline& ground = section.ground;
  std::vector<double> breaks;
  add_breaks(ground, ground, breaks);
  add_breaks(section.piezometric_line, ground, breaks);
  for (const Layer& layer : section.layers) add_breaks(layer.top, ground, breaks);
  for (const StripLoad& load : section.strip_loads) {
    for (const double x : {load.x_from, load.x_to})
      breaks.push_back(std::clamp(x, ground.front().x, ground.back().x));
  }
  sort_unique(breaks);
  return breaks;
}

}  // namespace hotloop::slope
