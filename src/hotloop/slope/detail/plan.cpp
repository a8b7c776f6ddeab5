#include "hotloop/slope/detail/plan.hpp"

#include <algorithm>

#include "hotloop/slope/detail/given_surface.hpp"

namespace hotloop::slope::detail {

bool needs_a_circle(Method method) {
  return method == Method::bishop || method == Method::ordinary ||
         method == Method::ordinary_effective_weight;
}

Methods methods_for(const Section& section, const Options& options) {
  const Method for_circles = options.method.value_or(Method::bishop);
  const Method for_polylines = needs_a_circle(for_circles) ? Method::spencer : for_circles;
  if (!section.surface.empty()) return {{}, for_polylines};
  if (section.circle || options.circles_only || section.search_for == SearchFor::circles)
    return {for_circles, {}};
  return {for_circles, for_polylines};
}

Plan::Plan(const Section& section, const Options& options)
    : options_(options),
      methods_(methods_for(section, options)),
      geometry_(section),
      survey_(plan_survey(geometry_, options)),
      given_(section.surface.empty() ? Polyline() : underground_part(section, geometry_)) {}

std::size_t Plan::trials_per_run(const Executor& executor) const {
  const Section& section = geometry_.local;
  const std::size_t loads =
      section.strip_loads.size() + section.line_loads.size() + section.reinforcement.size();
  const std::size_t seeds = survey_.windows.empty() ? 0 : 12'000;
  const std::size_t bytes =
      9 * (survey_.windows.size() + 4) * (section.layers.size() + 8) + 16 * loads + seeds + 2 * sizeof(Slip);
  return std::max<std::size_t>(table_budget(executor) / bytes, 1);
}

// A method that holds only for circles keeps its own factor, if it was asked for by name.
Slip Plan::governing(const Slip& circle, const Slip& polyline) const {
  const double margin = geometry_.local.search_for == SearchFor::any_surface ? 0 : 0.02;
  const bool is_lower =
      polyline.status == Status::ok && !(polyline.factor_of_safety >= (1 - margin) * circle.factor_of_safety);
  Slip slip = is_lower && !(options_.method && needs_a_circle(*options_.method)) ? polyline : circle;
  slip.circle = circle.circle;
  slip.bishop_factor = circle.bishop_factor;
  slip.unsolved_at_bishop = circle.unsolved_at_bishop;
  slip.circle_factor = circle.factor_of_safety;
  slip.polyline_factor = polyline.factor_of_safety;
  slip.fell_back = polyline.fell_back;
  slip.polylines_unsolved = polyline.status != Status::ok;
  return slip;
}

Findings Plan::run(const Executor& executor, const ParameterTable& parameters) const {
  const Batch batch{geometry_, survey_, parameters, options_};
  const auto trials = static_cast<std::size_t>(parameters.trials());
  Findings found;
  found.slips.resize(trials);
  if (methods_.circles)
    found.circle_counts = solve_on_circle(executor, batch, *methods_.circles, found.slips);
  if (!methods_.polylines) return found;

  if (methods_.circles) {
    found.circle_slips = found.slips;
    found.polylines.resize(trials);
    found.polyline_counts =
        solve_on_critical_polylines(executor, batch, *methods_.polylines, found.polylines, found.slips);
  } else {
    found.polylines = {given_};
    found.polyline_counts =
        solve_on_polylines(executor, batch, *methods_.polylines, found.polylines, found.slips);
  }
  for (std::size_t i = 0; i < found.polylines.size(); ++i) {
    const Slip& slip = found.slips[i];
    const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
    Polyline& polyline = found.polylines[i];
    polyline =
        slip.status == Status::ok ? part_between(geometry_.frame.out(polyline), left, right) : Polyline();
  }
  for (std::size_t i = 0; i < found.circle_slips.size(); ++i)
    found.slips[i] = governing(found.circle_slips[i], found.slips[i]);
  return found;
}

}  // namespace hotloop::slope::detail
