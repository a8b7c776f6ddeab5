#include "hotloop/slope/detail/warnings.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/slope/detail/geometry.hpp"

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

void add_search_warnings(const Section& section, const Options& options, std::vector<Warning>& warnings) {
  const auto is_shallow = [&, scale = Geometry(section).scale](const Slip& slip) {
    return options.min_depth == 0 && depth_of(section.ground, slip) < 0.02 * scale;
  };
  warnings.push_back(
      {"the critical slide is very shallow, as in soil without cohesion; min_depth finds deeper ones",
       is_shallow});
  warnings.push_back(
      {"the critical circle reaches an end of the section; a wider one may be less safe",
       [&, is_shallow](const Slip& slip) { return reaches_an_end(section, slip) && !is_shallow(slip); }});
  if (options.method == Method::ordinary || options.method == Method::ordinary_effective_weight) return;
  warnings.push_back(
      {"the critical circle is at the limit min_m_alpha; steeper exits may be less safe, so compare the "
       "ordinary method",
       [&](const Slip& slip) {
         return options.min_m_alpha > 0 && std::abs(slip.min_m_alpha - options.min_m_alpha) < 0.005;
       }});
  warnings.push_back(
      {"bishop finds a lower factor (bishop_factor); spencer has no solution on some circles, and its "
       "minimum may be too high",
       bishop_is_lower});
  warnings.push_back(
      {"spencer's factor is far under bishop's (bishop_factor), and may be a false root of its equations",
       [](const Slip& slip) { return slip.factor_of_safety < 0.8 * slip.bishop_factor; }});
}

}  // namespace

std::vector<Warning> possible_warnings(const Section& section, const Options& options) {
  std::vector<Warning> warnings{
      {"the soil on the circle has no strength left",
       [](const Slip& slip) { return slip.factor_of_safety == 0; }},
      {"the circle passes underground more than once; the factor is that of the least "
       "safe mass that is closed at both ends",
       &Slip::one_of_several}};
  if (options.method == Method::ordinary) {
    warnings.push_back(
        {"ponded water makes the ordinary method's factor far too low; see ordinary_effective_weight",
         [&](const Slip& slip) { return is_under_water(section, slip); }});
  }
  if (options.method == Method::spencer) {
    warnings.push_back(
        {"no interslice angle balances the forces; without friction, the factor follows from the moments "
         "alone",
         [](const Slip& slip) { return std::isnan(slip.interslice_angle_deg); }});
  }
  if (!section.circle) add_search_warnings(section, options, warnings);
  return warnings;
}

// Where both have a solution, the two methods seldom differ by 3%.
bool bishop_is_lower(const Slip& slip) {
  return slip.bishop_factor < (slip.unsolved_at_bishop ? 0.995 : 0.97) * slip.factor_of_safety;
}

// Under each straight stretch of ground, the mass is thickest where the arc runs parallel to it.
double depth_of(const Polyline& ground, const Slip& slip) {
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const Circle& circle = slip.circle;
  double depth = 0;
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
