#include "hotloop/slope/detail/given_surface.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/error.hpp"

namespace hotloop::slope::detail {
namespace {

constexpr double sharpest_hump_deg = 10;
constexpr double sharpest_hollow_deg = 90.001;
// A drawing is read to about this share of the slope's height.
constexpr double drawing_tolerance = 2e-3;

double distance_between(const Point& a, const Point& b) { return std::hypot(a.x - b.x, a.y - b.y); }

Point nearest_on(const Polyline& line, const Point& point) {
  Point nearest = line.front();
  for (std::size_t i = 1; i < line.size(); ++i) {
    const Point& a = line[i - 1];
    const Point& b = line[i];
    const double along =
        ((point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y)) / std::pow(distance_between(a, b), 2);
    const double share = std::clamp(along, 0.0, 1.0);
    const Point foot{std::lerp(a.x, b.x, share), std::lerp(a.y, b.y, share)};
    if (distance_between(foot, point) < distance_between(nearest, point)) nearest = foot;
  }
  return nearest;
}

// A surface may go over a hump where a layer does, as along a folded seam.
bool is_on_a_fold(const Geometry& geometry, const Point& point) {
  return std::ranges::any_of(
      std::span(geometry.corners).subspan(geometry.ground().size()), [&](const Corner& corner) {
        return corner.turn < 0 && distance_between({corner.x, corner.y}, point) < 0.05 * geometry.scale;
      });
}

double angle_after(const Polyline& line, std::size_t i) {
  return std::atan((line[i + 1].y - line[i].y) / (line[i + 1].x - line[i].x)) / degree;
}

void check_bends(const Section& section, const Geometry& geometry) {
  const Polyline& surface = section.surface;
  for (std::size_t i = 0; i < surface.size(); ++i) {
    const Point point = geometry.frame.in(surface[i]);
    require(point.y >= geometry.base - drawing_tolerance * geometry.scale, "surface[", i,
            "] is at y = ", surface[i].y,
            section.base_elevation ? ", below base_elevation" : ", deeper than the section is wide");
    if (i == 0 || i + 1 == surface.size() || point.y >= height_at(geometry.local.ground, point.x)) continue;
    const double turn =
        (angle_after(surface, i) - angle_after(surface, i - 1)) * (surface[1].x > surface[0].x ? 1 : -1);
    require(turn <= sharpest_hollow_deg, "surface[", i, "] is a corner of ", std::round(180 - turn),
            " degrees; a mass cannot move round one of under 90");
    require(turn >= -sharpest_hump_deg || is_on_a_fold(geometry, point), "surface[", i,
            "] bends downwards by ", std::round(-turn),
            " degrees; a mass cannot move over a hump of more than ", sharpest_hump_deg,
            ", unless a layer has it too");
  }
}

}  // namespace

Geometry geometry_for(const Section& section, std::optional<Method> method, const Polyline& surface) {
  if (method != Method::squeezing) return Geometry(section);
  require(surface.size() == block_vertices, "surface has ", surface.size(),
          " points; a block for squeezing has 5: its exit, the mouth of the seam, the heel, the roof and its "
          "head");
  // The heel rises from the floor of the seam, so it is steeper than that.
  const bool starts_at_exit = std::abs(angle_after(surface, 1)) < std::abs(angle_after(surface, 2));
  return Geometry(section, starts_at_exit == (surface[0].x < surface[1].x) ? 1 : -1);
}

Polyline underground_part(const Section& section, std::optional<Method> method, const Geometry& geometry) {
  if (method != Method::squeezing) check_bends(section, geometry);
  const Polyline& ground = geometry.local.ground;
  const double tolerance = contact_tolerance * geometry.scale / 2;
  Polyline surface = geometry.frame.in(section.surface);
  std::ranges::sort(surface, {}, &Point::x);
  for (Point* end : {&surface.front(), &surface.back()}) {
    const Point nearest = nearest_on(ground, *end);
    const bool is_buried = end->y < height_at(ground, end->x);
    if (is_buried && distance_between(nearest, *end) < drawing_tolerance * geometry.scale) *end = nearest;
  }
  std::ranges::sort(surface, {}, &Point::x);
  if (method == Method::squeezing) return surface;

  std::vector<double> xs = corners_and_crossings(surface, ground);
  std::erase_if(xs, [&](double x) { return x < ground.front().x || x > ground.back().x; });
  const auto depth_at = [&](double x) { return height_at(ground, x) - height_at(surface, x); };
  const auto is_deep = [&](double x) { return depth_at(x) > tolerance; };
  auto first = std::ranges::find_if(xs, is_deep);
  require(first != xs.end(), "surface does not pass under the ground");
  auto last = std::find_if(xs.rbegin(), xs.rend(), is_deep).base() - 1;
  const auto emerges = std::find_if(first, last, [&](double x) { return depth_at(x) < -tolerance; });
  if (emerges != last) {
    fail(ErrorKind::invalid_argument,
         "surface comes out of the ground at x = ", geometry.frame.x_out(*emerges),
         " and goes in again; expected one sliding mass");
  }
  if (first != xs.begin()) --first;
  if (last + 1 != xs.end()) ++last;
  const double crack = section.tension_crack.depth;
  for (const double x : {*first, *last}) {
    require(!is_deep(x) || (crack > 0 && depth_at(x) <= crack + drawing_tolerance * geometry.scale),
            "surface ends ", depth_at(x), " under the ground at x = ", geometry.frame.x_out(x),
            "; it must come out within the section, or end at the foot of a tension_crack");
  }
  return part_between(surface, *first, *last);
}

}  // namespace hotloop::slope::detail
