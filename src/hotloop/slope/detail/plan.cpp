#include "hotloop/slope/detail/plan.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/slope/detail/given_surface.hpp"
#include "hotloop/slope/detail/slabs.hpp"

namespace hotloop::slope::detail {
namespace {

// Where a block fails at about the factor of a slide, it is that slide, and the usual methods stand.
constexpr double squeezing_margin = 0.03;

// The part of a polyline that slides, in the section's own coordinates.
Polyline sliding_part(const Frame& frame, const Polyline& polyline, const Slip& slip) {
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  return slip.status == Status::ok ? part_between(frame.out(polyline), left, right) : Polyline();
}

// One slip, with what a search found out about the circles.
Slip with_circles(Slip slip, const Slip& circle) {
  slip.circle = circle.circle;
  slip.bishop_factor = circle.bishop_factor;
  slip.unsolved_at_bishop = circle.unsolved_at_bishop;
  slip.circle_factor = circle.factor_of_safety;
  return slip;
}

}  // namespace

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
      geometry_(geometry_for(section, options.method, section.surface)),
      survey_(plan_survey(geometry_, options)),
      given_(section.surface.empty() ? Polyline() : underground_part(section, options.method, geometry_)) {
  if (!methods_.circles || !methods_.polylines || section.layers.size() == 1) return;
  for (const double sign : {geometry_.frame.sign, -geometry_.frame.sign}) {
    Side side{Geometry(section, sign), {}};
    side.mouths = find_mouths(side.geometry, options);
    if (!side.mouths.empty()) sides_.push_back(std::move(side));
  }
}

std::size_t Plan::trials_per_run(const Executor& executor) const {
  const Section& section = geometry_.local;
  const std::size_t loads =
      section.strip_loads.size() + section.line_loads.size() + section.reinforcement.size();
  std::size_t seeds = survey_.windows.empty() ? 0 : 12'000;
  for (const Side& side : sides_) seeds += 600 * side.mouths.size();
  const std::size_t bytes =
      9 * (survey_.windows.size() + 4) * (section.layers.size() + 8) + 16 * loads + seeds + 2 * sizeof(Slip);
  return std::max<std::size_t>(table_budget(executor) / bytes, 1);
}

// A method that holds only for circles keeps its own factor, if it was asked for by name.
Slip Plan::governing(const Slip& circle, const Slip& polyline) const {
  const double margin = geometry_.local.search_for == SearchFor::any_surface ? 0 : 0.02;
  const bool is_lower =
      polyline.status == Status::ok && !(polyline.factor_of_safety >= (1 - margin) * circle.factor_of_safety);
  Slip slip = with_circles(
      is_lower && !(options_.method && needs_a_circle(*options_.method)) ? polyline : circle, circle);
  slip.polyline_factor = polyline.factor_of_safety;
  slip.fell_back = polyline.fell_back;
  slip.polylines_unsolved = polyline.status != Status::ok;
  return slip;
}

void Plan::add_cracked_slabs(const Executor& executor, const Side& side, const ParameterTable& parameters,
                             Findings& found) const {
  std::vector<Polyline> slabs(found.slips.size());
  std::vector<Slip> slips(slabs.size());
  for (const Mouth& mouth : side.mouths) {
    for (int slab = 0; slab < slabs_per_mouth; ++slab) {
      for (std::size_t i = 0; i < slabs.size(); ++i)
        slabs[i] = slab_to_crack(side.geometry, mouth, slab, parameters.crack_depth(i));
      if (std::ranges::all_of(slabs, &Polyline::empty)) continue;
      solve_on_found_polylines(executor, {side.geometry, survey_, parameters, options_},
                               methods_.polylines.value_or(Method::spencer), slabs, slips);
      for (std::size_t i = 0; i < slabs.size(); ++i) {
        const Slip& slip = slips[i];
        const bool is_fit =
            slip.status == Status::ok && !slip.is_narrow_for_its_crack && !slip.is_short_for_its_load;
        if (!is_fit || slip.factor_of_safety >= found.slips[i].factor_of_safety) continue;
        found.slips[i] = slip;
        found.polylines[i] = sliding_part(side.geometry.frame, slabs[i], slip);
      }
    }
  }
}

// A method that was asked for by name keeps its own factor.
void Plan::add_blocks(const Executor& executor, const Side& side, const ParameterTable& parameters,
                      Findings& found) const {
  std::vector<double> ceilings;
  for (const Slip& slip : found.slips) {
    const double lowest = std::fmin(slip.circle_factor, slip.polyline_factor);
    ceilings.push_back(std::fmin(slip.squeezing_factor, (1 - squeezing_margin) * lowest));
  }
  const Batch batch{side.geometry, survey_, parameters, options_};
  const std::vector<Polyline> blocks = critical_blocks(executor, batch, side.mouths, ceilings);
  if (std::ranges::all_of(blocks, &Polyline::empty)) return;
  std::vector<Slip> slips(blocks.size());
  solve_on_polylines(executor, batch, Method::squeezing, blocks, slips);
  for (std::size_t i = 0; i < slips.size(); ++i) {
    const double factor = slips[i].factor_of_safety;
    if (!(factor < ceilings[i])) continue;
    if (!options_.method) {
      found.slips[i] = with_circles(slips[i], found.circle_slips[i]);
      found.slips[i].polyline_factor = factor;
      found.polylines[i] = sliding_part(side.geometry.frame, blocks[i], slips[i]);
    }
    found.slips[i].squeezing_factor = factor;
  }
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
  for (std::size_t i = 0; i < found.polylines.size(); ++i)
    found.polylines[i] = sliding_part(geometry_.frame, found.polylines[i], found.slips[i]);
  for (const Side& side : sides_) {
    if (parameters.has_crack()) add_cracked_slabs(executor, side, parameters, found);
  }
  for (std::size_t i = 0; i < found.circle_slips.size(); ++i)
    found.slips[i] = governing(found.circle_slips[i], found.slips[i]);
  for (const Side& side : sides_) add_blocks(executor, side, parameters, found);
  return found;
}

}  // namespace hotloop::slope::detail
