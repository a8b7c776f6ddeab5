#pragma once

// The methods that assume no shear between slices, for a surface in each lane.

#include "hotloop/slope/detail/mass.hpp"
#include "hotloop/slope/detail/outcome.hpp"

namespace hotloop::slope::detail {

inline constexpr double convergence = 1e-6;

/// With passive forces, F drive + passive drive = resistance + passive resistance / F.
template <class V>
HOTLOOP_INLINE V ordinary_factor(const Totals<V>& totals, const Totals<V>& passive, const V& direction) {
  const V drive = totals.moment_towards(direction);
  const V resistance = totals.resistance - direction * (totals.seismic_relief + passive.moment);
  return (resistance + sqrt(max(resistance * resistance + 4.0 * drive * passive.resistance, V(0.0)))) /
         (2.0 * drive);
}

/// Halley's method on the reciprocal of the sum, which is nearly straight in F and concave. It never goes
/// under `floor`, so it cannot reach the poles of 1 / m_alpha or the false roots between them.
template <class V, class Mass>
HOTLOOP_INLINE void solve_simplified(const Mass& mass, const V& drive, const V& passive_drive, const V& floor,
                                     Outcome<V>& outcome) {
  V factor = max(outcome.factor, floor);
  MaskOf<V> pending = outcome.ok();
  MaskOf<V> under_floor = pending && floor > 1e9;
  pending = pending && !under_floor;
  for (int pass = 0; pass < 40 && any(pending); ++pass) {
    const V signed_factor = outcome.direction * factor;
    const V per_factor = Mass::full ? 1.0 / factor : V(0.0);
    V sum = -passive_drive * per_factor;
    V fall = sum * per_factor;
    V bend = fall * per_factor;
    mass.for_each([&](const auto& terms) {
      const V reciprocal = outcome.direction / fma(signed_factor, terms.cos, terms.sin_tan_phi);
      V shear = terms.strength * reciprocal;
      V rate = terms.cos * reciprocal;
      if (terms.passive) {
        shear *= per_factor;
        bend -= shear * rate * per_factor;
        rate += per_factor;
      }
      sum += shear;
      fall += shear * rate;
      bend = fma(shear * rate, rate, bend);
    });
    const V newton = sum * (sum - drive) / (drive * fall);
    const V halley = (sum - drive) * fall / (fall * fall - (sum - drive) * bend);
    const V newton_error = abs(newton - halley);
    // Where pore pressure exceeds the weight, strengths are negative and the slope may point the wrong way.
    const MaskOf<V> regular = sum > 0.0 && fall > 0.0;
    const V step = select(regular, select(newton_error < 0.5 * abs(halley), halley, newton),
                          select(sum <= drive, -0.75 * factor, factor));
    const MaskOf<V> sinks = pending && factor <= floor && step < 0.0;
    // Halley's error is at most Newton's times the step over the distance to the nearest pole.
    const V reach = max(min(factor, factor + step) - floor, abs(step));
    const MaskOf<V> settled = regular && newton_error * abs(step) <= convergence * (factor + step) * reach &&
                              abs(newton) <= 0.1 * factor && factor + step >= floor;
    factor = select(pending, max(factor + step, max(floor, 0.1 * factor)), factor);
    under_floor = under_floor || sinks;
    pending = pending && !sinks && !settled;
  }
  outcome.reject(pending, Status::not_converged);
  outcome.reject(under_floor && floor > least_factor, Status::low_m_alpha);
  outcome.factor = select(under_floor && floor <= least_factor, V(0.0), factor);
}

/// Janbu's f0, from the depth of the surface under its chord and the kind of soil on it.
template <class V, class Model, class Surface>
__attribute__((noinline)) HOTLOOP_FUNCTION V janbu_correction(const Model& model, const Surface& surface,
                                                              const BaseLimits<V>& soil) {
  const Ends<V> chord(model, surface);
  const V cos2 = 1.0 / fma(chord.slope, chord.slope, V(1.0));
  V sag = 0.0;
  surface.for_each_piece(model, [&](const auto& piece) {
    const V x = piece.x_parallel_to(chord.slope * sqrt(cos2));
    const V under = fma(x - surface.left, chord.slope, chord.y_left) - piece.y_at(x);
    sag = select(piece.left < piece.right, max(sag, under), sag);
  });
  // The formula is fitted to arcs, of which none is deeper than a half circle.
  const V depth_over_length = min(sag * cos2 / (surface.right - surface.left), V(0.5));
  const V b1 = select(soil.tan_phi == 0.0, V(0.69), select(soil.cohesion == 0.0, V(0.31), V(0.5)));
  return 1.0 + b1 * depth_over_length * (1.0 - 1.4 * depth_over_length);
}

}  // namespace hotloop::slope::detail
