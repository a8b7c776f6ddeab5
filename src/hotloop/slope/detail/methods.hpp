#pragma once

// The methods of slices, for a surface in each lane. docs/slope.md has the equations.

#include "hotloop/slope/detail/mass.hpp"

namespace hotloop::slope::detail {

inline constexpr double convergence = 1e-6;
/// A mass cannot climb a straight base that rises more steeply than this, 60 degrees, towards its exit.
inline constexpr double steepest_exit = 1.732051;

template <class V>
struct Outcome {
  V factor;     ///< That of the simplified method, where a rigorous one has no solution.
  V direction;  ///< 1 to the left, -1 to the right.
  V status = code(Status::ok);
  V tan_theta = 0.0;  ///< Or lambda.
  V correction = 1.0;
  V crack_depth = 0.0;
  /// How much of a polyline's factor is lost to interslice shear that acts the way the slices move past each
  /// other. Friction cannot do that.
  V false_loss = 0.0;
  V punch = 0.0;     ///< See `punch_of`.
  V fallback = far;  ///< Janbu's factor of a polyline, for when a rigorous method has no solution.
  V nearest = far;   ///< The lowest `near_factor` on the way to that solution.

  HOTLOOP_INLINE MaskOf<V> ok() const { return status == code(Status::ok); }
  [[nodiscard]] HOTLOOP_INLINE Status status_of(int lane) const {
    return static_cast<Status>(static_cast<int>(status[lane]));
  }
  HOTLOOP_INLINE void reject(const MaskOf<V>& where, Status why) {
    status = select(where && ok(), V(code(why)), status);
  }
};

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

/// What a step of Newton's method says of a factor that may not exist: the one that balances the forces at
/// this theta, plus its distance from the one that balances the moments. At a root it is the root. As with a
/// root, it has no value next to a pole, and reversed shear earns nothing under the `simplified` factor.
template <class V>
HOTLOOP_INLINE V near_factor(const Balance<V>& b, const Graded<V>& excess, const V& simplified,
                             double min_m_alpha) {
  const V to_forces = b.force.value / b.force.by_f;
  const V gap = abs(to_forces) + abs(excess.value / excess.by_f - to_forces);
  const V limit = min_m_alpha * abs(b.f) * sqrt(fma(b.lambda, b.lambda, V(1.0)));
  return select(b.least_divisor > limit && gap < far, max(b.direction * (b.f - to_forces), simplified) + gap,
                V(far));
}

/// Newton's method in F and tan(theta), starting from the simplified factor. A step that crosses a pole is
/// halved. The equations also have false roots, which a search for the minimum would find. Some have
/// interslice forces that are vertical or lean far the wrong way, so theta is kept between -10 and 85
/// degrees. Others lie next to a pole, so a root under half of the first factor is rejected. Where the first
/// factor is `exact`, it stands even if no theta balances the rest.
template <bool IsPolyline, class V, class Model, class Mass>
HOTLOOP_INLINE void solve_rigorous(const Model& model, const Mass& mass, const ShearShape<V>& shapes,
                                   const V& floor, const V& chord_slope, const MaskOf<V>& exact,
                                   Outcome<V>& outcome) {
  const V direction = outcome.direction;
  const V couple = fma(direction, mass.totals.seismic_couple, mass.totals.couple);
  // This factor may clear the floor although the simplified one does not.
  outcome.status =
      select(outcome.status == code(Status::low_m_alpha) && floor < 1e9, V(code(Status::ok)), outcome.status);
  MaskOf<V> pending = outcome.ok() && outcome.factor > 0.0;
  V f = direction * outcome.factor;
  V tan_theta = 0.0;
  V step_f = 0.0;
  const auto bounded = [&](const V& tan) {
    return direction * min(max(direction * tan, V(model.least_tan_theta)), V(11.43));
  };
  V step_tan = bounded(0.8 * chord_slope);
  const V first_tan = step_tan;
  V first_imbalance = far;  // Measured as the change of F that would remove it.
  V stuck = 0.0;
  for (int pass = 0; pass < model.newton_passes && any(pending && stuck < 3.0); ++pass) {
    const V next_f = f + step_f;
    const V next_tan = bounded(tan_theta + step_tan);
    const Balance<V> b = balance_of(model, mass, shapes, Balance<V>{next_f, next_tan, direction});
    const V passive_couple = direction * mass.passive.couple / next_f;
    const Graded<V> force = b.force;
    const Graded<V> excess{b.moment.value - couple - passive_couple, b.moment.by_f + passive_couple / next_f,
                           b.moment.by_tan};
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
    if constexpr (IsPolyline) {
      const V factor = near_factor(b, excess, outcome.factor, model.min_m_alpha);
      outcome.nearest = select(accepted, min(outcome.nearest, factor), outcome.nearest);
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

/// The straight line between the two ends of a surface.
template <class V>
struct Ends {
  V y_left = 0.0, y_right = 0.0, slope = 0.0;

  template <class Model, class Surface>
  HOTLOOP_INLINE Ends(const Model& model, const Surface& surface) {
    surface.for_each_piece(model, [&](const auto& piece) {
      const MaskOf<V> exists = piece.left < piece.right;
      y_left = select(exists && piece.left == surface.left, piece.y_at(piece.left), y_left);
      y_right = select(exists, piece.y_at(piece.right), y_right);
    });
    slope = (y_right - y_left) / (surface.right - surface.left);
  }
};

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

/// With passive forces, F drive + passive drive = resistance + passive resistance / F.
template <class V>
HOTLOOP_INLINE V ordinary_factor(const Totals<V>& totals, const Totals<V>& passive, const V& direction) {
  const V drive = totals.moment_towards(direction);
  const V resistance = totals.resistance - direction * (totals.seismic_relief + passive.moment);
  return (resistance + sqrt(max(resistance * resistance + 4.0 * drive * passive.resistance, V(0.0)))) /
         (2.0 * drive);
}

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
  return 2.0 * surface.radius * (mass.point_drive - mass.line_load * slope) /
         (model.value(trial, ParameterRows::unit_weight(0)) * area);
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
  if constexpr (Terms::full) {
    if (!is_rigorous(model.method) || none(outcome.ok() || outcome.status == code(Status::low_m_alpha)))
      return outcome;
    // Forces alone settle the factor of a block on a plane, and moments that of a circle without friction.
    const MaskOf<V> exact =
        is_polyline ? mass.extremes.is_plane()
                    : mass.limits.tan_phi == 0.0 && MaskOf<V>(Surface::shape == SlipShape::circle);
    const V first_factor = outcome.factor;
    const MaskOf<V> was_solved = outcome.ok();
    solve_rigorous<is_polyline>(model, mass, ShearShape<V>(model.method, surface), floor,
                                Ends<V>(model, surface).slope, exact, outcome);
    // Two more kinds of false root. A pole between the middle of a slice and its end gives roots that depend
    // on the number of slices, and a pole just outside gives roots that are too low. A polyline could be bent
    // to sit next to one, so it has no leeway.
    const V limit =
        select(outcome.factor < 0.9 * first_factor || MaskOf<V>(is_polyline), model.min_m_alpha, 0.0);
    const Surface solved = only(surface, outcome.ok() && outcome.factor > 0.0 && !exact);
    outcome.reject(least_m_alpha(model, trial, solved, outcome, outcome.tan_theta) < limit,
                   Status::low_m_alpha);
    outcome.factor = select(outcome.ok(), outcome.factor, first_factor);
    if constexpr (is_polyline) {
      outcome.false_loss =
          select(outcome.tan_theta < 0.0, max(first_factor - outcome.factor, V(0.0)), V(0.0));
      outcome.fallback = select(was_solved, first_factor, V(far));
      outcome.nearest = select(was_solved, outcome.nearest, V(far));
    }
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

/// Writes the answers of the first `trial.count` lanes that are `wanted`, in the section's own coordinates.
template <class V, class Model, class Surface>
__attribute__((noinline)) HOTLOOP_FUNCTION void write_slips(const Model& model, const Trial& trial,
                                                            const Surface& surface, const Outcome<V>& outcome,
                                                            const MaskOf<V>& wanted, Slip* slips) {
  const Surface solved = only(surface, outcome.ok() && wanted);
  const V m_alpha = least_m_alpha(model, trial, solved, outcome, V(0.0));
  const V head = select(outcome.direction > 0.0, solved.right, solved.left);
  const V toe = select(outcome.direction > 0.0, solved.left, solved.right);
  const V head_y = height_of(model, 0, head);
  const V toe_y = height_of(model, 0, toe);
  const V length2 = (head - toe) * (head - toe) + (head_y - toe_y) * (head_y - toe_y);
  const V shortest = 1.05 * shortest_loaded_slide(model, trial, solved.left, solved.right);
  const V narrowest = 1.05 * narrowest_slab(model, trial, outcome.crack_depth);
  for (int lane = 0; lane < trial.count; ++lane) {
    if (!wanted[lane]) continue;
    Slip& slip = slips[lane] = Slip();
    slip.method = model.method;
    slip.shape = Surface::shape;
    slip.status = outcome.status_of(lane);
    if (slip.status != Status::ok) continue;
    slip.factor_of_safety = outcome.factor[lane];
    const Point centre = model.frame.out(Point{surface.xc[lane], surface.yc[lane]});
    if (Surface::shape != SlipShape::polyline) slip.circle = {centre.x, centre.y, surface.radius[lane]};
    slip.entry = model.frame.out(Point{head[lane], head_y[lane]});
    slip.exit = model.frame.out(Point{toe[lane], toe_y[lane]});
    slip.min_m_alpha = m_alpha[lane];
    slip.is_short_for_its_load =
        length2[lane] < shortest[lane] * shortest[lane] || outcome.punch[lane] > 0.95;
    slip.is_narrow_for_its_crack = std::abs(head[lane] - toe[lane]) < narrowest[lane];
    slip.shear_is_reversed = outcome.false_loss[lane] > 0.002 * outcome.factor[lane];
    if (outcome.crack_depth[lane] > 0) slip.crack_depth = outcome.crack_depth[lane];
    if (model.method == Method::janbu_corrected) slip.janbu_correction = outcome.correction[lane];
    if (model.method == Method::morgenstern_price) slip.interslice_lambda = outcome.tan_theta[lane];
    if (model.method == Method::spencer)
      slip.interslice_angle_deg = std::atan(outcome.tan_theta[lane]) * 57.29577951308232;
  }
}

HOTLOOP_INLINE void count(Status status, Counts& counts) {
  counts.valid += status == Status::ok ? 1 : 0;
  counts.low_m_alpha += status == Status::low_m_alpha ? 1 : 0;
  counts.not_converged += status == Status::not_converged ? 1 : 0;
}

/// Counts the first `lanes` of a pack.
template <class V>
HOTLOOP_INLINE void count(const Outcome<V>& outcome, int lanes, Counts& counts) {
  if (all(outcome.ok())) {
    counts.valid += lanes;
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) count(outcome.status_of(lane), counts);
}

}  // namespace hotloop::slope::detail
