#include "hotloop/slope/section.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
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

void check_point(const std::string& field, const Point& point) {
  check_number(field + " x", point.x);
  check_number(field + " y", point.y);
}

void check_line(const std::string& field, const Polyline& line, const Polyline& ground) {
  require(line.size() >= 2 && line.size() <= max_points, field, " has ", line.size(),
          " points; expected 2 to ", max_points);
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string point = element(field.c_str(), i);
    check_point(point, line[i]);
    if (i == 0) continue;
    require(line[i].x >= line[i - 1].x, point, " has x = ", line[i].x, " after x = ", line[i - 1].x,
            "; x must not decrease");
    const bool doubles_back = i > 1 && line[i].x == line[i - 2].x &&
                              (line[i].y - line[i - 1].y) * (line[i - 1].y - line[i - 2].y) < 0;
    require(!doubles_back, point, " turns back along the vertical at x = ", line[i].x);
  }
  require(line.back().x > line.front().x, field, " has no width");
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
  const double tolerance = 1e-6 * (section.ground.back().x - section.ground.front().x);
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

template <class Item>
void check_count(const char* field, const std::vector<Item>& items) {
  require(items.size() <= max_loads, field, " has ", items.size(), " entries; the limit is ", max_loads);
}

void check_on_ground(const std::string& field, bool on_ground, const Polyline& ground) {
  require(on_ground, field, " lies off the ground, which runs from x = ", ground.front().x, " to ",
          ground.back().x);
}

void check_loads(const Section& section) {
  const Polyline& ground = section.ground;
  check_not_negative("seismic_kh", section.seismic_kh);
  check_count("strip_loads", section.strip_loads);
  for (std::size_t i = 0; i < section.strip_loads.size(); ++i) {
    const StripLoad& load = section.strip_loads[i];
    const std::string field = element("strip_loads", i);
    check_number(field + ".x_from", load.x_from);
    check_number(field + ".x_to", load.x_to);
    check_not_negative(field + ".pressure", load.pressure);
    check_not_negative(field + ".pressure_to", load.pressure_to.value_or(0));
    require(load.x_to > load.x_from, field, ".x_to is ", load.x_to, "; expected more than x_from, ",
            load.x_from);
    check_on_ground(field, load.x_to > ground.front().x && load.x_from < ground.back().x, ground);
  }
  check_count("line_loads", section.line_loads);
  for (std::size_t i = 0; i < section.line_loads.size(); ++i) {
    const LineLoad& load = section.line_loads[i];
    const std::string field = element("line_loads", i);
    check_number(field + ".vertical", load.vertical);
    check_number(field + ".horizontal", load.horizontal);
    check_on_ground(field + ".x", ground.front().x <= load.x && load.x <= ground.back().x, ground);
  }
}

// Whether some of a straight line between its ends is under the ground.
bool enters_ground(const Point& a, const Point& b, const Polyline& ground) {
  const Polyline line{a.x < b.x ? a : b, a.x < b.x ? b : a};
  const auto is_buried = [&](double x) {
    return ground.front().x <= x && x <= ground.back().x && height_at(line, x) < height_at(ground, x);
  };
  return is_buried(a.x) || is_buried(b.x) || std::ranges::any_of(ground, [&](const Point& corner) {
           return line[0].x < corner.x && corner.x < line[1].x && height_at(line, corner.x) < corner.y;
         });
}

void check_reinforcement(const Section& section) {
  check_count("reinforcement", section.reinforcement);
  for (std::size_t i = 0; i < section.reinforcement.size(); ++i) {
    const Reinforcement& tie = section.reinforcement[i];
    const std::string field = element("reinforcement", i);
    check_point(field + ".from", tie.from);
    check_point(field + ".to", tie.to);
    check_not_negative(field + ".capacity", tie.capacity);
    require(std::abs(tie.to.x - tie.from.x) > 1e-6 * std::abs(tie.to.y - tie.from.y), field,
            " has both ends at x = ", tie.to.x, "; it holds by tension, so it cannot be vertical");
    require(enters_ground(tie.from, tie.to, section.ground), field, " lies outside the ground");
  }
}

void check_crack(const Section& section) {
  const auto& [depth, water_depth] = section.tension_crack;
  check_not_negative("tension_crack.depth", depth);
  require(water_depth >= 0 && water_depth <= depth, "tension_crack.water_depth is ", water_depth,
          "; expected 0 to the crack's depth, ", depth);
  require(water_depth == 0 || section.water_unit_weight > 0,
          "tension_crack.water_depth needs water_unit_weight, in the units of the soil (9.81 kN/m3 or 62.4 "
          "pcf)");
}

void check_given(const Section& section) {
  if (section.circle) {
    require(section.surface.empty(), "circle and surface are both given; expected one of them");
    check_number("circle.xc", section.circle->xc);
    check_number("circle.yc", section.circle->yc);
    check_positive("circle.radius", section.circle->radius);
  }
  const Polyline& surface = section.surface;
  require(surface.size() != 1 && surface.size() <= max_points, "surface has ", surface.size(),
          " points; expected 2 to ", max_points);
  for (std::size_t i = 0; i < surface.size(); ++i) {
    check_point(element("surface", i), surface[i]);
    if (i == 0) continue;
    require((surface[i].x - surface[i - 1].x) * (surface[1].x - surface[0].x) > 0, element("surface", i),
            " has x = ", surface[i].x, " after x = ", surface[i - 1].x,
            surface[i].x == surface[i - 1].x ? "; give a vertical head as tension_crack"
                                             : "; a surface that turns back on itself cannot move");
  }
}

// The top of a step keeps its x, so that a load at the very edge stays on it.
void lean(Polyline& line, double by) {
  Polyline result;
  for (std::size_t first = 0, last = 0; first < line.size(); first = ++last) {
    while (last + 1 < line.size() && line[last + 1].x == line[first].x) ++last;
    Point before = line[first];
    Point after = line[last];
    const double before_room = result.empty() ? HUGE_VAL : before.x - result.back().x;
    const double after_room = last + 1 == line.size() ? HUGE_VAL : line[last + 1].x - after.x;
    if (before.y < after.y) before.x -= std::min(by, before_room / 2);
    if (before.y > after.y) after.x += std::min(by, after_room / 2);
    result.push_back(before);
    if (after.y != before.y) result.push_back(after);
  }
  line = std::move(result);
}

void sort_unique(std::vector<double>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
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
  check_reinforcement(section);
  check_crack(section);
  check_layer_order(leaned(section));
  check_given(section);
}

Section leaned(Section section) {
  const auto [lowest, highest] = std::ranges::minmax(section.ground, {}, &Point::y);
  const double left = section.ground.front().x;
  const double right = section.ground.back().x;
  const double by = std::max({1e-7 * (highest.y - lowest.y), 1e-9 * (right - left), 1e-15 * std::abs(left)});
  lean(section.ground, by);
  const auto lean_and_span = [&](Polyline& line) {
    if (line.empty()) return;
    lean(line, by);
    const double from = section.ground.front().x;
    const double to = section.ground.back().x;
    if (line.front().x > from) line.insert(line.begin(), {from, line.front().y});
    if (line.back().x < to) line.push_back({to, line.back().y});
  };
  lean_and_span(section.piezometric_line);
  for (Layer& layer : section.layers) lean_and_span(layer.top);
  return section;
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

Polyline part_between(std::span<const Point> line, double from, double to) {
  const double rounding = 1e-9 * (to - from);
  Polyline part{{from, height_at(line, from)}};
  std::ranges::copy_if(line, std::back_inserter(part), [&](const Point& point) {
    return from + rounding < point.x && point.x < to - rounding;
  });
  part.push_back({to, height_at(line, to)});
  return part;
}

std::vector<double> corners_and_crossings(std::span<const Point> line, std::span<const Point> other) {
  std::vector<double> xs;
  for (const Point& point : other) xs.push_back(std::clamp(point.x, line.front().x, line.back().x));
  for (const Point& point : line) xs.push_back(point.x);
  sort_unique(xs);
  const auto gap = [&](double x) { return height_at(other, x) - height_at(line, x); };
  for (std::size_t i = 1, corners = xs.size(); i < corners; ++i) {
    const double before = gap(xs[i - 1]);
    const double after = gap(xs[i]);
    const double share = before / (before - after);
    const bool crosses = before * after < 0 && share > 1e-9 && share < 1 - 1e-9;
    if (crosses) xs.push_back(std::lerp(xs[i - 1], xs[i], share));
  }
  sort_unique(xs);
  return xs;
}

std::vector<double> break_points(const Section& section) {
  const Polyline& ground = section.ground;
  std::vector<double> breaks;
  const auto add_breaks = [&](const Polyline& line) {
    if (!line.empty()) std::ranges::copy(corners_and_crossings(ground, line), std::back_inserter(breaks));
  };
  add_breaks(ground);
  add_breaks(section.piezometric_line);
  for (const Layer& layer : section.layers) add_breaks(layer.top);
  for (const StripLoad& load : section.strip_loads) {
    for (const double x : {load.x_from, load.x_to})
      breaks.push_back(std::clamp(x, ground.front().x, ground.back().x));
  }
  for (const LineLoad& load : section.line_loads) breaks.push_back(load.x);
  sort_unique(breaks);
  return breaks;
}

}  // namespace hotloop::slope
