#pragma once

// The methods of slices, for a circle in each lane. docs/slope.md derives the equations.
// A slide to the right is the mirror image of one to the left, which comes to changing the sign of F.

#include "hotloop/slope/detail/slices.hpp"

namespace hotloop::slope::detail {

inline constexpr double convergence = 1e-6;
inline constexpr double least_factor = 1e-6;  // Anything lower is reported as 0.

template <class V>
struct Outcome {
  V factor;     ///< Bishop's, where Spencer's method has no solution.
  V direction;  ///< 1 to the left, -1 to the right.
  V status = code(Status::ok);
  V tan_theta = 0.0;
  V correction = 1.0;

  HOTLOOP_INLINE MaskOf<V> ok() const { return status == code(Status::ok); }
  [[nodiscard]] HOTLOOP_INLINE Status status_of(int lane) const {
    return static_cast<Status>(static_cast<int>(status[lane]));
  }
  HOTLOOP_INLINE void reject(const MaskOf<V>& where, Status why) {
    status = select(where && ok(), V(code(why)), status);
  }
};

/// What a method must know about a whole base: the lowest factor that it allows, and its strongest soil.
template <class V>
struct BaseLimits {
  V floor_leftward = least_factor;  ///< The lowest F with m_alpha at its limit or above.
  V floor_rightward = least_factor;
  V cohesion = 0.0;
  V tan_phi = 0.0;

  HOTLOOP_INLINE void add(const Segment<V>& segment, double min_m_alpha) {
    const V friction = select(segment.exists(), segment.tan_phi, V(0.0));
    // m_alpha = cos + sin tan(phi) / F is lowest at the end of the segment that is nearest to the exit.
    const auto floor_at = [&](const V& rise) {
      const V room = max((1 - min_m_alpha) - (1 + min_m_alpha) * rise * rise, V(1e-30));
      return (2 + 1e-9) * rise * friction / room;
    };
    floor_leftward = max(floor_leftward, floor_at(-segment.t.from));
    floor_rightward = max(floor_rightward, floor_at(segment.t.to));
    cohesion = max(cohesion, select(segment.exists(), segment.cohesion, V(0.0)));
    tan_phi = max(tan_phi, friction);
  }
};

template <class V>
HOTLOOP_INLINE V strength_of(const Slice<V>& s, Method method) {
  return fma(s.stress - s.pore_pressure, s.tan_phi, s.cohesion) * (is_janbu(method) ? s.length : s.width);
}

/// The sums that do not depend on F.
template <class V>
struct Totals {
  V moment = 0.0, gross_moment = 0.0, seismic_moment = 0.0;
  V push = 0.0, seismic = 0.0;               ///< Horizontal.
  V resistance = 0.0, seismic_relief = 0.0;  ///< For an iterated method, the sum of the strengths.
  V by_cos = 0.0, by_sin_tan_phi = 0.0;      ///< That sum, weighted by the two parts of m_alpha.

  /// The factor if every slice had the mean m_alpha. It is seldom more than 2% out.
  HOTLOOP_INLINE V first_guess(const V& drive, const V& direction) const {
    const V guess = (resistance * resistance - direction * by_sin_tan_phi * drive) / (by_cos * drive);
    return select(resistance > 0.0 && guess > 0.0 && guess < far, guess, resistance / drive);
  }

  template <bool Sideways>
  HOTLOOP_INLINE void add(const Slice<V>& s, Method method) {
    const V turning = s.stress * (s.width * s.sin);
    moment += turning;
    gross_moment += abs(turning);
    if (is_ordinary(method)) {
      V normal = (s.stress - s.pore_pressure) * s.width * s.cos;
      if (method == Method::ordinary)
        normal -= (s.pore_pressure * s.length * s.sin + s.thrust + s.side_thrust) * s.sin;
      resistance += fma(normal, s.tan_phi, s.cohesion * s.length);
      seismic_relief = fma(s.seismic * s.sin, s.tan_phi, seismic_relief);
    } else {
      const V strength = strength_of(s, method);
      resistance += strength;
      by_cos = fma(strength, s.cos, by_cos);
      by_sin_tan_phi = fma(strength, s.sin * s.tan_phi, by_sin_tan_phi);
    }
    if (is_janbu(method)) push += fma(s.stress * s.length, s.sin, s.thrust);
    if constexpr (Sideways) {
      moment += s.thrust_moment;
      seismic += s.seismic;
      seismic_moment += s.seismic_moment;
    }
  }
};

/// Bishop's and Janbu's methods both solve: sum of strength / (F cos + sin tan(phi)) = drive.
template <class V>
struct SimplifiedTerms {
  V strength, cos, sin_tan_phi;

  static HOTLOOP_INLINE SimplifiedTerms of(const Slice<V>& s, Method method) {
    return {strength_of(s, method), s.cos, s.sin * s.tan_phi};
  }
};

template <class V>
struct SpencerTerms : SimplifiedTerms<V> {
  V sin, tan_phi, resistance, shear, seismic;

  static HOTLOOP_INLINE SpencerTerms of(const Slice<V>& s, Method method) {
    const V weight = s.stress * s.width;
    const V thrust = s.thrust + s.side_thrust;
    const V normal = weight * s.cos - thrust * s.sin - s.pore_pressure * s.length;
    // A slice of no width exists only because another lane needs it, and must not cause a division by zero.
    const auto if_cut = [&](const V& value, double otherwise) {
      return select(s.length > 0.0, value, V(otherwise));
    };
    return {{strength_of(s, method), if_cut(s.cos, 1), if_cut(s.sin * s.tan_phi, 0)},
            if_cut(s.sin, 0),
            if_cut(s.tan_phi, 0),
            fma(normal, s.tan_phi, s.cohesion * s.length),
            fma(weight, s.sin, thrust * s.cos),
            s.seismic};
  }
};

/// The slices of a mass. If their terms fit, they are kept for the iteration; otherwise each pass cuts the
/// slices again. A GPU thread keeps none, since arithmetic is cheaper there than a trip to memory.
template <class V, class Terms, class Model>
class SlicedMass {
 public:
  Totals<V> totals;
  BaseLimits<V> limits;

  HOTLOOP_INLINE SlicedMass(const Model& model, const Trial& trial, const Arc<V>& arc, int slices)
      : model_(model), trial_(trial), arc_(arc), slicer_(model, trial, arc, slices) {
    for_each_segment(model, trial, arc, [&](const Segment<V>& segment) {
      limits.add(segment, model.min_m_alpha);
      if (slicer_.pushes_sideways(segment) || is_ordinary(model.method) || is_janbu(model.method)) {
        add<true>(segment, model.method);
      } else {
        add<false>(segment, Method::bishop);  // Spencer's sums are the same.
      }
    });
  }

  template <class Visit>
  HOTLOOP_INLINE void for_each(const Visit& visit) const {
    if (Model::kept_slices > 0 && count_ <= Model::kept_slices) {
      for (int i = 0; i < count_; ++i) visit(kept_[i]);
      return;
    }
    for_each_segment(model_, trial_, arc_, [&](const Segment<V>& segment) {
      slicer_.template for_each_slice<true>(
          segment, [&](const Slice<V>& slice) { visit(Terms::of(slice, model_.method)); });
    });
  }

 private:
  // This works on copies, which stay in registers because no store to the kept terms can change them.
  template <bool Sideways>
  HOTLOOP_INLINE void add(const Segment<V> segment, Method method) {
    const Slicer<V> slicer = slicer_;
    Totals<V> sums = totals;
    int count = count_;
    slicer.template for_each_slice<Sideways>(segment, [&](const Slice<V>& slice) {
      sums.template add<Sideways>(slice, method);
      if (count < Model::kept_slices) kept_[count] = Terms::of(slice, method);
      ++count;
    });
    totals = sums;
    count_ = count;
  }

  const Model& model_;
  const Trial& trial_;
  const Arc<V>& arc_;
  Slicer<V> slicer_;
  int count_ = 0;
  Terms kept_[Model::kept_slices > 0 ? Model::kept_slices : 1];
};

/// Halley's method on the reciprocal of the sum, which is nearly straight in F and concave. It never goes
/// under `floor`, so it cannot reach the poles of 1 / m_alpha or the false roots between them.
template <class V, class Mass>
HOTLOOP_INLINE void solve_simplified(const Mass& mass, const V& drive, const V& floor, Outcome<V>& outcome) {
  V factor = max(outcome.factor, floor);
  MaskOf<V> pending = outcome.ok();
  MaskOf<V> under_floor = pending && floor > 1e9;
  pending = pending && !under_floor;
  for (int pass = 0; pass < 40 && any(pending); ++pass) {
    const V signed_factor = outcome.direction * factor;
    V sum = 0.0;
    V fall = 0.0;
    V bend = 0.0;
    mass.for_each([&](const SimplifiedTerms<V>& terms) {
      const V reciprocal = outcome.direction / fma(signed_factor, terms.cos, terms.sin_tan_phi);
      const V shear = terms.strength * reciprocal;
      const V rate = terms.cos * reciprocal;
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

/// Spencer's sums of forces and of moments, and their derivatives by the signed F and by tan(theta).
template <class V>
struct SpencerBalance {
  V force = 0.0, force_by_f = 0.0, force_by_tan = 0.0;
  V moment = 0.0, moment_by_f = 0.0, moment_by_tan = 0.0;
  V least_divisor = far;

  HOTLOOP_INLINE void add(const SpencerTerms<V>& s, const V& f, const V& tan_theta, const V& direction) {
    const V seismic = direction * s.seismic;
    const V shear = fma(seismic, s.cos, s.shear);
    const V along = fma(tan_theta, s.sin, s.cos);
    const V divisor = fma(f, along, fma(-tan_theta * s.cos, s.tan_phi, s.sin_tan_phi));
    const V reciprocal = 1.0 / divisor;
    const V q = fma(-f, shear, fma(-seismic, s.sin_tan_phi, s.resistance)) * reciprocal;
    const V q_by_f = -fma(q, along, shear) * reciprocal;
    const V q_by_tan = q * fma(-f, s.sin, s.tan_phi * s.cos) * reciprocal;
    force += q;
    force_by_f += q_by_f;
    force_by_tan += q_by_tan;
    moment += fma(q, along, shear);
    moment_by_f = fma(q_by_f, along, moment_by_f);
    moment_by_tan += fma(q_by_tan, along, q * s.sin);
    least_divisor = min(least_divisor, direction * divisor);
  }
};

/// Newton's method in F and tan(theta), starting from Bishop's factor. A step that crosses a pole is halved.
/// The equations also have false roots, which a search for the minimum would find. Some have interslice
/// forces that are vertical or lean far the wrong way, so theta is kept between -10 and 85 degrees. Others
/// lie next to a pole, so a root under half of Bishop's factor is rejected.
template <class V, class Mass>
HOTLOOP_INLINE void solve_spencer(const Mass& mass, const V& drive, const V& floor, const V& chord_slope,
                                  Outcome<V>& outcome) {
  const V direction = outcome.direction;
  // Spencer's factor may clear the floor although Bishop's does not.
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
    SpencerBalance<V> b;
    mass.for_each([&](const SpencerTerms<V>& terms) { b.add(terms, next_f, next_tan, direction); });
    const V excess = b.moment - direction * drive;
    const V per_determinant = 1.0 / (b.force_by_f * b.moment_by_tan - b.force_by_tan * b.moment_by_f);
    const V newton_f = (b.force_by_tan * excess - b.moment_by_tan * b.force) * per_determinant;
    const V newton_tan = (b.moment_by_f * b.force - b.force_by_f * excess) * per_determinant;
    const V change_f = abs(newton_f / next_f);
    const V change_theta = abs(newton_tan) / fma(next_tan, next_tan, V(1.0));
    const V damping = 0.25 / max(max(change_f, change_theta), V(0.25));

    const MaskOf<V> accepted =
        pending && stuck < 3.0 && b.least_divisor > 0.0 && change_f + change_theta < far;
    if (pass == 0) {
      const V imbalance = max(abs(b.force / b.force_by_f), abs(excess / b.moment_by_f));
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
  // Without friction the moments alone settle F, so it stands even where no theta balances the forces.
  const MaskOf<V> undrained = mass.limits.tan_phi == 0.0;
  outcome.reject(pending && outcome.factor <= floor, Status::low_m_alpha);
  outcome.reject((pending || abs(f) < 0.5 * outcome.factor) && !undrained, Status::not_converged);
  outcome.reject(outcome.factor > 0.0 && !undrained && abs(f) < floor, Status::low_m_alpha);
  outcome.factor = select(undrained, outcome.factor, abs(f));
  outcome.tan_theta = select(pending, V(Slip::none), direction * tan_theta);
}

/// The lowest m_alpha on a base, with alpha counted from the angle theta, and times sec(theta). It is concave
/// along each segment, so only their ends count.
template <class V, class Model>
HOTLOOP_FUNCTION V least_m_alpha(const Model& model, const Trial& trial, const Arc<V>& arc,
                                 const Outcome<V>& outcome, const V& tan_theta = 0.0) {
  const V per_factor = outcome.direction * outcome.correction / max(outcome.factor, V(least_factor));
  const V tilt = outcome.direction * tan_theta;
  V least = far;
  for_each_segment(model, trial, arc, [&](const Segment<V>& segment) {
    const V friction = segment.tan_phi * per_factor;
    const auto m_alpha = [&](const V& t) {
      return ((1.0 - t * t) * (1.0 - tilt * friction) + 2.0 * t * (friction + tilt)) / (1.0 + t * t);
    };
    least = select(segment.exists(), min(least, min(m_alpha(segment.t.from), m_alpha(segment.t.to))), least);
  });
  return least;
}

/// Rejects two more kinds of false root. A pole of Spencer's equations between the middle of a slice and its
/// end gives roots that depend on the number of slices. A pole just outside gives roots far under Bishop's.
template <class V, class Model>
HOTLOOP_INLINE void reject_false_roots(const Model& model, const Trial& trial, const Arc<V>& arc,
                                       const V& bishop_factor, Outcome<V>& outcome) {
  const Arc<V> solved = arc.only(outcome.ok() && outcome.factor > 0.0);
  const V secant = sqrt(fma(outcome.tan_theta, outcome.tan_theta, V(1.0)));
  const V limit = select(outcome.factor < 0.9 * bishop_factor, model.min_m_alpha * secant, V(0.0));
  outcome.reject(least_m_alpha(model, trial, solved, outcome, outcome.tan_theta) < limit,
                 Status::low_m_alpha);
}

/// Janbu's f0, from the depth of the arc under its chord and the kind of soil on it.
template <class V>
HOTLOOP_INLINE V janbu_correction(const V& t_left, const V& t_right, const BaseLimits<V>& soil) {
  const V tan_half_angle = (t_right - t_left) / max(1.0 + t_left * t_right, V(1e-30));
  const V depth_over_length = 0.5 * tan_half_angle / (1.0 + sqrt(1.0 + tan_half_angle * tan_half_angle));
  const V b1 = select(soil.tan_phi == 0.0, V(0.69), select(soil.cohesion == 0.0, V(0.31), V(0.5)));
  return 1.0 + b1 * depth_over_length * (1.0 - 1.4 * depth_over_length);
}

template <template <class> class Terms, class V, class Model>
__attribute__((noinline)) HOTLOOP_FUNCTION Outcome<V> solve_with(const Model& model, const Trial& trial,
                                                                 const Arc<V>& arc, int slices) {
  const SlicedMass<V, Terms<V>, Model> mass(model, trial, arc, slices);
  const Totals<V>& totals = mass.totals;
  const MaskOf<V> leftward = totals.moment >= 0.0;
  const V direction = select(leftward, V(1.0), V(-1.0));
  const V moment = abs(totals.moment) + totals.seismic_moment;
  const V drive = is_janbu(model.method) ? direction * totals.push + totals.seismic : moment;

  const V factor = is_ordinary(model.method) ? (totals.resistance - direction * totals.seismic_relief) / drive
                                             : totals.first_guess(drive, direction);
  Outcome<V> outcome{max(factor, V(0.0)), direction};
  outcome.reject(!(arc.left < arc.right), Status::misses_ground);
  // Under level ground, the moments cancel to within the error of slicing.
  const double noise = 1e-9 + 10.0 / slices / slices / slices;
  outcome.reject(!(min(moment, drive) > noise * totals.gross_moment), Status::not_driven);
  if (is_ordinary(model.method)) return outcome;

  const V floor = select(leftward, mass.limits.floor_leftward, mass.limits.floor_rightward);
  solve_simplified(mass, drive, floor, outcome);
  if constexpr (std::is_same_v<Terms<V>, SpencerTerms<V>>) {
    const V rise = arc.drop(arc.left - arc.xc) - arc.drop(arc.right - arc.xc);
    const V bishop_factor = outcome.factor;
    solve_spencer(mass, drive, floor, rise / (arc.right - arc.left), outcome);
    reject_false_roots(model, trial, arc.only(mass.limits.tan_phi > 0.0), bishop_factor, outcome);
    outcome.factor = select(outcome.ok(), outcome.factor, bishop_factor);
  } else if (model.method == Method::janbu_corrected) {
    outcome.correction = janbu_correction(arc.t_at(arc.left), arc.t_at(arc.right), mass.limits);
    outcome.factor *= outcome.correction;
  }
  return outcome;
}

template <class V, class Model>
HOTLOOP_INLINE Outcome<V> solve_arc(const Model& model, const Trial& trial, const Arc<V>& arc, int slices) {
  return model.method == Method::spencer ? solve_with<SpencerTerms>(model, trial, arc, slices)
                                         : solve_with<SimplifiedTerms>(model, trial, arc, slices);
}

}  // namespace hotloop::slope::detail
