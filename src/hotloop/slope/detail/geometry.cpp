#include "hotloop/slope/detail/geometry.hpp"

#include <algorithm>
#include <cmath>

namespace hotloop::slope::detail {
namespace {

// The sine of the angle by which a line turns left at b.
double turn_at(const Point& a, const Point& b, const Point& c) {
  const double cross = (b.x - a.x) * (c.y - b.y) - (b.y - a.y) * (c.x - b.x);
  return cross / (std::hypot(b.x - a.x, b.y - a.y) * std::hypot(c.x - b.x, c.y - b.y));
}

Polyline without_straight_points(Polyline line) {
  Polyline kept;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (i > 0 && line[i].x <= kept.back().x) line[i].x = std::nextafter(kept.back().x, HUGE_VAL);
    const bool inner = i > 0 && i + 1 < line.size();
    const bool straight = inner && std::abs(turn_at(kept.back(), line[i], line[i + 1])) < 1e-12 &&
                          (line[i].y - kept.back().y) * (line[i + 1].y - line[i].y) >= 0;
    if (!straight) kept.push_back(line[i]);
  }
  return kept;
}

Polyline line_in(const Frame& frame, const Polyline& line) { return without_straight_points(frame.in(line)); }

Frame frame_of(const Polyline& ground, std::optional<double> sign) {
  const double lowest = std::ranges::min(ground, {}, &Point::y).y;
  // A levee has the same heights from either end, and then its spacing decides.
  std::vector<double> forwards, backwards;
  for (const bool by_height : {true, false}) {
    for (std::size_t i = 0; i < ground.size(); ++i) {
      const Point& from_end = ground[ground.size() - 1 - i];
      forwards.push_back(by_height ? ground[i].y : ground[i].x - ground.front().x);
      backwards.push_back(by_height ? from_end.y : ground.back().x - from_end.x);
    }
  }
  const bool flip = sign ? *sign < 0 : forwards > backwards;
  return {{flip ? ground.back().x : ground.front().x, lowest}, flip ? -1.0 : 1.0};
}

Section section_in(const Frame& frame, Section section) {
  section.ground = line_in(frame, section.ground);
  section.piezometric_line = line_in(frame, section.piezometric_line);
  section.layers.front().top.clear();
  for (Layer& layer : section.layers) layer.top = line_in(frame, layer.top);
  for (StripLoad& load : section.strip_loads) load = {frame.x_in(load.x_from), frame.x_in(load.x_to)};
  for (LineLoad& load : section.line_loads) load.x = frame.x_in(load.x);
  if (section.base_elevation) *section.base_elevation -= frame.origin.y;
  return section;
}

void add_panel(Geometry& geometry, double left, double right) {
  const Section& section = geometry.local;
  const double middle = (left + right) / 2;
  const auto across = [&](const auto& height) {
    return Line{height(left), (height(right) - height(left)) / (right - left)};
  };
  const auto top = [&](std::size_t layer) {
    return [&, layer](double x) { return layer_top_at(section, layer, x); };
  };

  Panel panel{.left = left, .right = right, .ground = across(top(0)), .water = {geometry.base, 0}};
  if (!section.piezometric_line.empty()) {
    const auto water = [&](double x) { return height_at(section.piezometric_line, x); };
    panel.water = across(water);
    panel.ponded = water(left) + water(right) > top(0)(left) + top(0)(right);
  }
  panel.first_stratum = static_cast<int>(geometry.strata.size());
  for (std::size_t layer = 0; layer < section.layers.size(); ++layer) {
    const bool last = layer + 1 == section.layers.size();
    if (!last && top(layer)(middle) - top(layer + 1)(middle) <= 1e-9 * geometry.scale) continue;
    geometry.strata.push_back({across(top(layer)), static_cast<int>(layer)});
  }
  panel.end_stratum = static_cast<int>(geometry.strata.size());
  panel.first_load = static_cast<int>(geometry.loads.size());
  for (std::size_t i = 0; i < section.strip_loads.size(); ++i) {
    const StripLoad& load = section.strip_loads[i];
    if (std::min(load.x_from, load.x_to) > left || std::max(load.x_from, load.x_to) < right) continue;
    const double length = load.x_to - load.x_from;
    geometry.loads.push_back({static_cast<int>(i), {(left - load.x_from) / length, 1 / length}});
  }
  panel.end_load = static_cast<int>(geometry.loads.size());
  geometry.panels.push_back(panel);
}

void add_line(Geometry& geometry, const Polyline& line) {
  double station = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    Corner corner{line[i].x, line[i].y, station};
    if (i + 1 < line.size()) {
      const double length = std::hypot(line[i + 1].x - corner.x, line[i + 1].y - corner.y);
      corner.cos = (line[i + 1].x - corner.x) / length;
      corner.sin = (line[i + 1].y - corner.y) / length;
      if (i > 0) corner.turn = corner.sin - geometry.corners.back().sin;
      station += length;
    }
    geometry.corners.push_back(corner);
  }
  geometry.lines.push_back(static_cast<int>(geometry.corners.size()));
}

Tie tie_in(const Frame& frame, const Reinforcement& tie) {
  Point left = frame.in(tie.from);
  Point right = frame.in(tie.to);
  if (left.x > right.x) std::swap(left, right);
  const double slope = (right.y - left.y) / (right.x - left.x);
  return {left.x, right.x, {left.y, slope}, 1 / std::hypot(1.0, slope), tie.active};
}

const Corner& corner_before(std::span<const Corner> line, double value, double Corner::*key) {
  return *(std::ranges::upper_bound(line.subspan(1), value, {}, key) - 1);
}

}  // namespace

Polyline Frame::in(Polyline line) const {
  for (Point& point : line) point = in(point);
  if (sign < 0) std::ranges::reverse(line);
  return line;
}

Polyline Frame::out(Polyline line) const {
  for (Point& point : line) point = out(point);
  if (sign < 0) std::ranges::reverse(line);
  return line;
}

Geometry::Geometry(const Section& section, std::optional<double> sign) : local(leaned(section)) {
  frame = frame_of(local.ground, sign);
  local = section_in(frame, std::move(local));
  const double width = local.ground.back().x;
  base = local.base_elevation.value_or(-width);  // No arc is deeper than the section is wide.
  scale = std::max(std::ranges::max(local.ground, {}, &Point::y).y, 0.01 * std::min(width, -base));

  const std::vector<double> breaks = break_points(local);
  for (std::size_t i = 1; i < breaks.size(); ++i) add_panel(*this, breaks[i - 1], breaks[i]);

  for (const LineLoad& load : local.line_loads)
    line_loads.push_back({load.x, height_at(local.ground, load.x)});
  for (const Reinforcement& tie : section.reinforcement) ties.push_back(tie_in(frame, tie));

  lines = {0};
  add_line(*this, local.ground);
  for (const Layer& layer : std::span(local.layers).subspan(1)) add_line(*this, layer.top);
  add_line(*this, {{0, base}, {width, base}});
}

Polyline Geometry::line(int index) const {
  Polyline points;
  for (int i = lines[index]; i < lines[index + 1]; ++i) points.push_back({corners[i].x, corners[i].y});
  return points;
}

Polyline above(std::span<const Point> polyline, const Polyline& floor) {
  Polyline points;
  for (const double x : corners_and_crossings(polyline, floor)) {
    const Point point{x, std::max(height_at(polyline, x), height_at(floor, x))};
    // The slope between two points that only rounding keeps apart could be anything.
    const bool repeats =
        points.size() > 1 && x - points.back().x < 1e-9 * (polyline.back().x - polyline.front().x);
    (repeats ? points.back() : points.emplace_back()) = point;
  }
  return points;
}

Range Geometry::x_within(const std::optional<Range>& range) const {
  const double width = ground().back().x;
  if (!range) return {0, width};
  const double a = frame.x_in(range->from);
  const double b = frame.x_in(range->to);
  return {std::max(std::min(a, b), 0.0), std::min(std::max(a, b), width)};
}

double Geometry::station_at(double x) const {
  const Corner& corner = corner_before(ground(), x, &Corner::x);
  return corner.station + (x - corner.x) / corner.cos;
}

Point Geometry::ground_at(double station) const {
  const Corner& corner = corner_before(ground(), station, &Corner::station);
  return {corner.x + (station - corner.station) * corner.cos,
          corner.y + (station - corner.station) * corner.sin};
}

}  // namespace hotloop::slope::detail
