#pragma once

// Solves a surface in each lane by any method of slices. docs/slope.md has the equations.

#include "hotloop/slope/detail/sheared.hpp"

namespace hotloop::slope::detail {

/// A mass cannot climb a straight base that rises more steeply than this, 60 degrees, towards its exit.
inline constexpr double steepest_exit = 1.732051;

template <class V, class Model>
HOTLOOP_INLINE void reject_polylines(const Model& model, const Extremes<V>& extremes, Outcome<V>& outcome) {
  // A part above the ground has a negative weight, which must stay negligible even in the thinnest mass.
  outcome.reject(extremes.depth.from < -min(V(contact_tolerance * model.scale), 1e-3 * extremes.area) ||
                     extremes.depth.to < max(V(model.min_depth), V(contact_tolerance * model.scale)),
                 Status::misses_ground);
  outcome.reject(select(outcome.direction > 0.0, -extremes.slope.from, extremes.slope.to) > steepest_exit,
                 Status::locked);
}

/// Any soil fails right at a point force, and a search could bend a base to give one any leverage. This is
/// the drive that such forces owe to the base just where they act, over the weight of the mass.
template <class V, class Model, class Surface, class Mass>
HOTLOOP_INLINE V punch_of(const Model& model, const Trial& trial, const Surface& surface, const Mass& mass) {
  const V slope = Ends<V>(model, surface).slope;
  const V width = surface.right - surface.left;
  const V area = Surface::shape == SlipShape::polyline ? mass.extremes.area * surface.radius
                                                       : 0.125 * width * width * fma(slope, slope, V(1.0));
  // Counted tenfold, a line load is held to about the leverage of a narrow strip load.
  const V drive = mass.tie_drive + 10.0 * (mass.line_load_drive - mass.line_load * slope);
  return 2.0 * surface.radius * drive / (model.value(trial, ParameterRows::unit_weight(0)) * area);
}

/// A rigorous method starts from Bishop's on a circle, and from Janbu's on a polyline. If the section has
/// point forces and the `slide` is not yet known, this only finds its direction.
template <class Terms, class V, class Model, class Surface>
__attribute__((noinline)) HOTLOOP_FUNCTION Outcome<V> solve_with(const Model& model, const Trial& trial,
                                                                 const Surface& surface,
                                                                 const Slide<V>& slide, int slices) {
  constexpr bool is_polyline = Surface::shape == SlipShape::polyline;
  const Method method =
      is_polyline ? Method::janbu_simplified : (is_rigorous(model.method) ? Method::bishop : model.method);
  const Slicing<Model, Surface> slicing{model, trial,  surface,
                                        slide, slices, model.method == Method::morgenstern_price};
  const SlicedMass<Terms, Model, Surface> mass(slicing, method);
  const Totals<V>& totals = mass.totals;
  const bool directed = Terms::full && slide.is_known();
  const MaskOf<V> leftward =
      (directed ? slide.direction : (is_polyline ? totals.push : totals.moment)) >= 0.0;
  const V direction = select(leftward, V(1.0), V(-1.0));
  if (Terms::full && !directed && model.has_point_forces()) return {0.0, direction};

  const V drive = totals.drive(method, direction);
  const V factor = is_ordinary(method) ? ordinary_factor(totals, mass.passive, direction)
                                       : totals.first_guess(drive, direction);
  Outcome<V> outcome{max(factor, V(0.0)), direction};
  outcome.crack_depth = slide.crack_depth;
  outcome.reject(!(surface.left < surface.right), Status::misses_ground);
  if (Terms::full && model.has_point_forces()) {
    outcome.punch = direction * punch_of<V>(model, trial, surface, mass);
    const MaskOf<V> is_slab = surface.right - surface.left < narrowest_slab(model, trial, slide.crack_depth);
    if (model.is_searching) outcome.reject(outcome.punch > 1.0 || is_slab, Status::misses_ground);
  }
  if constexpr (is_polyline) reject_polylines(model, mass.extremes, outcome);
  // Under level ground, the forces cancel to within the error of slicing, which straight pieces do not have.
  const double noise = 1e-9 + (is_polyline ? 0 : 10.0 / slices / slices / slices);
  const V least_drive = is_polyline ? drive : min(totals.moment_towards(direction), drive);
  outcome.reject(!(least_drive > noise * totals.gross_moment), Status::not_driven);
  if (is_ordinary(method)) return outcome;

  const V floor = select(leftward, mass.limits.floor_leftward, mass.limits.floor_rightward);
  solve_simplified(mass, drive, mass.passive.drive(method, direction), floor, outcome);
  if (model.method == Method::janbu_corrected) {
    outcome.correction = janbu_correction(model, surface, mass.limits);
    outcome.factor *= outcome.correction;
  }
  if constexpr (is_polyline) {
    if (needs_verticals(model.method)) {
      const ShearCorrection<V> correction(model, mass, surface, outcome);
      if (is_rigorous(model.method)) {
        outcome.sheared = select(outcome.ok(), correction.whole() * outcome.factor, V(far));
        outcome.weakly_sheared = correction.weakened() * outcome.factor;
      } else {
        outcome.correction = correction.whole();
        outcome.factor *= outcome.correction;
      }
    }
  }
  if constexpr (Terms::full) {
    if (!is_rigorous(model.method) || none(outcome.ok() || outcome.status == code(Status::low_m_alpha)))
      return outcome;
    // Forces alone settle the factor of a block on a plane, and moments that of a circle without friction.
    const MaskOf<V> exact =
        is_polyline ? mass.extremes.is_plane()
                    : mass.limits.tan_phi == 0.0 && MaskOf<V>(Surface::shape == SlipShape::circle);
    const V first_factor = outcome.factor;
    solve_rigorous(model, mass, ShearShape<V>(model.method, surface), floor, Ends<V>(model, surface).slope,
                   exact, outcome);
    // Two more kinds of false root. A pole between the middle of a slice and its end gives roots that depend
    // on the number of slices, and a pole just outside gives roots that are too low. A polyline could be bent
    // to sit next to one, so it has no leeway.
    const V limit =
        select(outcome.factor < 0.9 * first_factor || MaskOf<V>(is_polyline), model.min_m_alpha, 0.0);
    const Surface solved = only(surface, outcome.ok() && outcome.factor > 0.0 && !exact);
    outcome.reject(least_m_alpha(model, trial, solved, outcome, outcome.tan_theta) < limit,
                   Status::low_m_alpha);
    outcome.factor = select(outcome.ok(), outcome.factor, first_factor);
  }
  return outcome;
}

/// The factor of a surface, which is left ending at its crack, if it has one.
template <class Model, class Surface, class V = typename Model::V>
HOTLOOP_INLINE Outcome<V> solve_surface(const Model& model, const Trial& trial, Surface& surface,
                                        int slices) {
  Slide<V> slide;
  if constexpr (Surface::shape == SlipShape::circle) {
    if (!is_rigorous(model.method) && !model.has_point_forces())
      return solve_with<SimplifiedTerms<V>>(model, trial, surface, slide, slices);
  }
  if (model.has_point_forces()) {
    constexpr int few_slices = 10;
    slide.direction = solve_with<FullTerms<V>>(model, trial, surface, slide, few_slices).direction;
    if constexpr (Surface::shape == SlipShape::polyline) {
      // A polyline that ends at the foot of a crack slides away from it, even if only its water pushes.
      if (model.has_crack) {
        slide.direction = select(surface.is_buried(model, 0), V(-1.0), slide.direction);
        slide.direction = select(surface.is_buried(model, surface.count - 1), V(1.0), slide.direction);
      }
    }
    if (model.has_crack) slide = open_crack(model, trial, slide.direction, surface);
  }
  if constexpr (Surface::shape == SlipShape::polyline) {
    // Which of two close roots is found depends on the pole. So it goes where that of the shortened surface
    // would.
    if (model.has_crack) {
      const Ends<V> ends(model, surface);
      const MaskOf<V> active = surface.left < surface.right;
      const auto height = [&](const V& cut, int vertex) {
        return select(slide.crack_depth > 0.0, cut, surface.vertex(vertex).y);
      };
      surface.span({surface.left, height(ends.y_left, 0)},
                   {surface.right, height(ends.y_right, surface.count - 1)});
      surface = only(surface, active);
    }
  }
  return solve_with<FullTerms<V>>(model, trial, surface, slide, slices);
}

}  // namespace hotloop::slope::detail
