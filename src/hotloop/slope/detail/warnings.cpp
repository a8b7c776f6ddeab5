#include "hotloop/slope/detail/warnings.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/slope/detail/plan.hpp"

namespace hotloop::slope::detail {
namespace {

bool is_under_water(const Section& section, const Slip& slip) {
  const auto drowned = [&](const Point& end) {
    return height_at(section.piezometric_line, end.x) > end.y + 1e-9;
  };
  return !section.piezometric_line.empty() && (drowned(slip.entry) || drowned(slip.exit));
}

bool reaches_an_end(const Section& section, const Slip& slip) {
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const double margin = 1e-3 * (right - left);
  return left < section.ground.front().x + margin || right > section.ground.back().x - margin;
}

class WarningList {
 public:
  std::vector<Warning> warnings;

  template <class Condition>
  void add(std::string_view text, Condition applies) {
    warnings.push_back(
        {text, [applies](const Slip& slip, const Polyline&) { return std::invoke(applies, slip); }});
  }
};

void add_polyline_warnings(const Options& options, WarningList& list) {
  list.add(
      "a surface that is no circle is over 2% less safe (polyline_factor); this method holds only for "
      "circles, so name none, or spencer",
      [](const Slip& slip) { return slip.polyline_factor < 0.98 * slip.factor_of_safety; });
  list.add("no polyline has a valid factor, so only circles count", &Slip::polylines_unsolved);
  if (options.method) {
    list.add("a seam is squeezed out at a lower factor, which this method cannot show; name none to get that",
             [](const Slip& slip) { return !std::isnan(slip.squeezing_factor); });
    list.add(
        "the root of the critical polyline is missing, unsound or over 3% too high, so its factor is that of "
        "janbu_sheared",
        [](const Slip& slip) {
          return slip.fell_back &&
                 (slip.shape == SlipShape::polyline || slip.polyline_factor < 0.98 * slip.circle_factor);
        });
  }
  list.add("no circle has a valid factor, so only polylines count",
           [](const Slip& slip) { return std::isnan(slip.circle_factor); });
}

void add_search_warnings(const Section& section, const Options& options, WarningList& list) {
  const double scale = Geometry(section).scale;
  const auto is_shallow = [&, scale](const Slip& slip, const Polyline& polyline) {
    return options.min_depth == 0 && depth_of(section, slip, polyline) < 0.02 * scale;
  };
  list.warnings.push_back(
      {"the critical slide is very shallow, as in soil without cohesion; min_depth finds deeper ones",
       is_shallow});
  list.warnings.push_back({"the critical slide reaches an end of the section; a wider one may be less safe",
                           [&, is_shallow](const Slip& slip, const Polyline& polyline) {
                             return reaches_an_end(section, slip) && !is_shallow(slip, polyline);
                           }});
  list.add(
      "the critical slide is the smallest that is tried at a line load or an anchor, and smaller ones are "
      "less safe; "
      "give a load its true width as a strip load",
      &Slip::is_short_for_its_load);
  list.add(
      "the critical slide is the narrowest that is tried in front of water in a crack, and a crack nearer to "
      "the face is less safe",
      &Slip::is_narrow_for_its_crack);
  if (options.method == Method::ordinary || options.method == Method::ordinary_effective_weight) return;
  list.add(
      "the critical slide is at the limit min_m_alpha; steeper exits may be less safe, so compare the "
      "ordinary method",
      [&](const Slip& slip) {
        return options.min_m_alpha > 0 && slip.method != Method::squeezing &&
               std::abs(slip.min_m_alpha - options.min_m_alpha) < 0.006;
      });
  list.add(
      "bishop finds a lower factor (bishop_factor); this method has no solution on some circles, and its "
      "minimum may be too high",
      bishop_is_lower);
  list.add(
      "the circle's factor is far under bishop's (bishop_factor), and may be a false root of the equations",
      [](const Slip& slip) {
        return slip.shape != SlipShape::polyline && slip.factor_of_safety < 0.8 * slip.bishop_factor;
      });
}

}  // namespace

std::vector<Warning> possible_warnings(const Section& section, const Options& options) {
  WarningList list;
  list.add("the soil on the slip surface has no strength left",
           [](const Slip& slip) { return slip.factor_of_safety == 0; });
  list.add(
      "the circle passes underground more than once; the factor is that of the least "
      "safe mass that is closed at both ends",
      &Slip::one_of_several);
  list.add("the circle passes below base_elevation, so the slip surface follows the base there",
           [](const Slip& slip) { return slip.shape == SlipShape::cut_circle; });
  if (options.method == Method::ordinary) {
    list.add("ponded water makes the ordinary method's factor far too low; see ordinary_effective_weight",
             [&](const Slip& slip) { return is_under_water(section, slip); });
  }
  list.add(
      "no interslice angle balances everything; the factor follows from the moments alone on a circle "
      "without friction, and from the forces alone on a plane",
      [](const Slip& slip) {
        return slip.method == Method::spencer
                   ? std::isnan(slip.interslice_angle_deg)
                   : slip.method == Method::morgenstern_price && std::isnan(slip.interslice_lambda);
      });
  list.add(
      "this root leaves unused much of the shear with which the slices would resist moving past each other, "
      "so it may be too low; compare janbu_sheared",
      [](const Slip& slip) { return slip.shortfall > 0.02 * slip.factor_of_safety; });
  list.add("the slip surface is nowhere as deep as the tension crack, so it has none",
           [&](const Slip& slip) { return section.tension_crack.depth > 0 && std::isnan(slip.crack_depth); });
  const Methods methods = methods_for(section, options);
  if (section.is_searched()) add_search_warnings(section, options, list);
  if (methods.circles && methods.polylines) add_polyline_warnings(options, list);
  return list.warnings;
}

// Where both have a solution, the two methods seldom differ by 3%.
bool bishop_is_lower(const Slip& slip) {
  return slip.bishop_factor < (slip.unsolved_at_bishop ? 0.995 : 0.97) * slip.factor_of_safety;
}

// Under each straight stretch of ground, a circle's mass is thickest where the arc runs parallel to it.
double depth_of(const Section& section, const Slip& slip, const Polyline& polyline) {
  const Polyline& ground = section.ground;
  double depth = 0;
  if (slip.shape != SlipShape::circle && !polyline.empty()) {
    for (const double x : corners_and_crossings(polyline, ground))
      depth = std::max(depth, height_at(ground, x) - height_at(polyline, x));
    return depth;
  }
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const Circle& circle = slip.circle;
  for (std::size_t i = 1; i < ground.size(); ++i) {
    const Point& a = ground[i - 1];
    const Point& b = ground[i];
    if (b.x <= left || a.x >= right) continue;
    const double parallel = circle.xc + circle.radius * (b.y - a.y) / std::hypot(b.x - a.x, b.y - a.y);
    const double x = std::clamp(parallel, std::max(a.x, left), std::min(b.x, right));
    const double drop =
        std::sqrt(std::max(0.0, (circle.radius - x + circle.xc) * (circle.radius + x - circle.xc)));
    depth = std::max(depth, height_at(ground, x) - circle.yc + drop);
  }
  return depth;
}

}  // namespace hotloop::slope::detail
