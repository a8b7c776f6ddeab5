#pragma once

// Spencer's and Morgenstern and Price's methods, which balance moments as well as all forces.

#include "hotloop/slope/detail/simplified.hpp"

namespace hotloop::slope::detail {

/// The shape of the interslice shear along a mass: a half-sine for Morgenstern and Price, and 1 for Spencer.
template <class V>
struct ShearShape {
  bool varies;
  V middle, per_width;  ///< In the units of `across`.

  HOTLOOP_INLINE ShearShape(Method method, const Span<V>& whole)
      : varies(method == Method::morgenstern_price),
        middle((0.5 * (whole.left + whole.right) - whole.xc) / whole.radius),
        per_width(whole.radius / (whole.right - whole.left)) {}

  HOTLOOP_INLINE V at(const V& across) const {
    if (!varies) return 1.0;
    const V angle = 3.141592653589793 * clamp((across - middle) * per_width, -0.5, 0.5);
    // The cosine to 1e-8, in line: a call would spill every register of the loop.
    return polynomial(angle * angle, 1.0 / 479001600, -1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5,
                      1.0);
  }
};

/// A sum, and its derivatives by the signed F and by lambda.
template <class V>
struct Graded {
  V value = 0.0, by_f = 0.0, by_tan = 0.0;

  HOTLOOP_INLINE void add(const Graded& term, const V& weight) {
    value = fma(term.value, weight, value);
    by_f = fma(term.by_f, weight, by_f);
    by_tan = fma(term.by_tan, weight, by_tan);
  }
};

/// Sums the net interslice force q on each slice, and its moment. The shear between slices is lambda times
/// the shape times `force`, the sum so far. Where the shape changes, that leaves an extra weight on the
/// slice.
template <class V>
struct Balance {
  V f, lambda, direction;
  V shape = 0.0;
  Graded<V> force{}, moment{};
  V least_divisor = far;

  /// `Plain` is for Spencer's method without passive forces, whose loop then fits in registers.
  template <bool Plain>
  HOTLOOP_INLINE void add(const FullTerms<V>& s, const ShearShape<V>& shapes) {
    const bool varies = !Plain && shapes.varies;
    V tan_theta = lambda;
    Graded<V> weight;
    if (varies) {
      const V before = shape;
      shape = select(s.edge < far, shapes.at(s.edge), shape);
      tan_theta *= shape;
      weight.add(force, lambda * (shape - before));
      weight.by_tan = fma(force.value, shape - before, weight.by_tan);
    }
    const V seismic = direction * s.seismic;
    const V shear = fma(seismic, s.cos, s.shear);
    const V along = fma(tan_theta, s.sin, s.cos);
    const V by_weight = fma(-f, s.sin, s.tan_phi * s.cos);
    const V divisor = fma(f, s.cos, fma(-tan_theta, by_weight, s.sin_tan_phi));
    const V reciprocal = 1.0 / divisor;
    Graded<V> q;
    q.value = fma(-f, shear, fma(-seismic, s.sin_tan_phi, s.resistance)) * reciprocal;
    q.by_f = fma(-q.value, along, -shear) * reciprocal;
    if (!Plain && s.passive) {
      q.value *= direction / f;
      q.by_f = (direction * q.by_f - q.value) / f;
    }
    if (varies) {
      q.by_f -= weight.value * fma(by_weight * reciprocal, along, s.sin) * reciprocal;
      q.value = fma(weight.value, by_weight * reciprocal, q.value);
      q.by_f = fma(weight.by_f, by_weight * reciprocal, q.by_f);
      moment.add(weight, s.across);
    }
    const V tilted = varies ? q.value * shape : q.value;
    q.by_tan = (varies ? tilted + weight.by_tan : tilted) * by_weight * reciprocal;
    force = {force.value + q.value, force.by_f + q.by_f, force.by_tan + q.by_tan};
    moment.add(q, fma(tan_theta, s.across, s.down));
    moment.by_tan = fma(tilted, s.across, moment.by_tan);
    least_divisor = min(least_divisor, direction * divisor);
  }

  /// The moment that is out of balance.
  template <class Mass>
  HOTLOOP_INLINE Graded<V> excess(const Mass& mass) const {
    const V couple = fma(direction, mass.totals.seismic_couple, mass.totals.couple);
    const V passive_couple = direction * mass.passive.couple / f;
    return {moment.value - couple - passive_couple, moment.by_f + passive_couple / f, moment.by_tan};
  }
};

template <class V, class Model, class Mass>
HOTLOOP_INLINE Balance<V> balance_of(const Model& model, const Mass& mass, const ShearShape<V>& shapes,
                                     Balance<V> sums) {
  if (mass.is_kept() && !shapes.varies && model.ties.extent(0) == 0) {
    mass.for_each_kept([&](const FullTerms<V>& terms) { sums.template add<true>(terms, shapes); });
    return sums;
  }
  Balance<V> general = sums;
  mass.for_each([&](const FullTerms<V>& terms) { general.template add<false>(terms, shapes); });
  return general;
}

/// Newton's method in F and tan(theta), starting from the simplified factor. A step that crosses a pole is
/// halved. The equations also have false roots, which a search for the minimum would find. Some have
/// interslice forces that are vertical or lean far the wrong way, so theta is kept between -10 and 85
/// degrees. Others lie next to a pole, so a root under half of the first factor is rejected. Where the first
/// factor is `exact`, it stands even if no theta balances the rest.
template <class V, class Model, class Mass>
HOTLOOP_INLINE void solve_rigorous(const Model& model, const Mass& mass, const ShearShape<V>& shapes,
                                   const V& floor, const V& chord_slope, const MaskOf<V>& exact,
                                   Outcome<V>& outcome) {
  const V direction = outcome.direction;
  // This factor may clear the floor although the simplified one does not.
  outcome.status =
      select(outcome.status == code(Status::low_m_alpha) && floor < 1e9, V(code(Status::ok)), outcome.status);
  MaskOf<V> pending = outcome.ok() && outcome.factor > 0.0;
  V f = direction * outcome.factor;
  V tan_theta = 0.0;
  V step_f = 0.0;
  const auto bounded = [&](const V& tan) {
    return direction * min(max(direction * tan, V(-0.1763)), V(11.43));
  };
  V step_tan = bounded(0.8 * chord_slope);
  const V first_tan = step_tan;
  V first_imbalance = far;  // Measured as the change of F that would remove it.
  V stuck = 0.0;
  for (int pass = 0; pass < 20 && any(pending && stuck < 3.0); ++pass) {
    const V next_f = f + step_f;
    const V next_tan = bounded(tan_theta + step_tan);
    const Balance<V> b = balance_of(model, mass, shapes, Balance<V>{next_f, next_tan, direction});
    const Graded<V> force = b.force;
    const Graded<V> excess = b.excess(mass);
    const V per_determinant = 1.0 / (force.by_f * excess.by_tan - force.by_tan * excess.by_f);
    const V newton_f = (force.by_tan * excess.value - excess.by_tan * force.value) * per_determinant;
    const V newton_tan = (excess.by_f * force.value - force.by_f * excess.value) * per_determinant;
    const V change_f = abs(newton_f / next_f);
    const V change_theta = abs(newton_tan) / fma(next_tan, next_tan, V(1.0));
    const V damping = 0.25 / max(max(change_f, change_theta), V(0.25));

    const MaskOf<V> accepted =
        pending && stuck < 3.0 && b.least_divisor > 0.0 && change_f + change_theta < far;
    if (pass == 0) {
      const V imbalance = max(abs(force.value / force.by_f), abs(excess.value / excess.by_f));
      first_imbalance = select(b.least_divisor > 0.0, imbalance, V(far));
    }
    const MaskOf<V> settled = accepted && change_f <= convergence && change_theta <= 10 * convergence;
    stuck += select(next_tan != tan_theta + step_tan, 1.0, 0.0);
    step_f = select(accepted, damping * newton_f, 0.5 * step_f);
    step_tan = select(accepted, damping * newton_tan, 0.5 * (next_tan - tan_theta));
    f = select(settled, next_f + step_f, select(accepted, next_f, f));
    tan_theta = select(settled, next_tan + step_tan, select(accepted, next_tan, tan_theta));
    pending = pending && !settled;
  }
  // A thin slide without cohesion has next to no interslice forces, so every theta fits and none converges.
  const MaskOf<V> balanced = pending && first_imbalance < 1e-4 * outcome.factor;
  f = select(balanced, direction * outcome.factor, f);
  tan_theta = select(balanced, first_tan, tan_theta);
  pending = pending && !balanced;
  outcome.reject(pending && outcome.factor <= floor, Status::low_m_alpha);
  outcome.reject((pending || abs(f) < 0.5 * outcome.factor) && !exact, Status::not_converged);
  outcome.reject(outcome.factor > 0.0 && !exact && abs(f) < floor, Status::low_m_alpha);
  outcome.factor = select(exact, outcome.factor, abs(f));
  outcome.tan_theta = select(pending, V(Slip::none), direction * tan_theta);
}

/// The lowest m_alpha on a base, with alpha counted from the angle of the interslice forces. It is concave
/// along each segment, so only their ends count.
template <class V, class Model, class Surface>
__attribute__((noinline)) HOTLOOP_FUNCTION V least_m_alpha(const Model& model, const Trial& trial,
                                                           const Surface& surface, const Outcome<V>& outcome,
                                                           const V& lambda) {
  const V per_factor = outcome.direction * outcome.correction / max(outcome.factor, V(least_factor));
  const ShearShape<V> shapes(model.method, surface);
  const V per_secant = 1.0 / sqrt(fma(lambda, lambda, V(1.0)));
  V least = far;
  surface.for_each_piece(model, [&](const auto& piece) {
    for_each_segment(model, trial, piece, false, [&](const Segment<V>& segment) {
      const V friction = segment.tan_phi * per_factor;
      const auto m_alpha = [&](const V& t) {
        const Base<V> base = base_at(piece, t);
        const V tilt = outcome.direction * lambda * shapes.at(base.across);
        const V m = base.cos * (1.0 - tilt * friction) + base.sin * (friction + tilt);
        return shapes.varies ? m / sqrt(fma(tilt, tilt, V(1.0))) : m * per_secant;
      };
      least =
          select(segment.exists(), min(least, min(m_alpha(segment.t.from), m_alpha(segment.t.to))), least);
    });
  });
  return least;
}

}  // namespace hotloop::slope::detail
