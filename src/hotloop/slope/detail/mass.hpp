#pragma once

// What the equations need of a sliced mass: sums that do not depend on F, and terms for each slice.
// A slide to the right is the mirror image of one to the left, which comes to changing the sign of F.

#include "hotloop/slope/detail/forces.hpp"
#include "hotloop/slope/detail/verticals.hpp"

namespace hotloop::slope::detail {

inline constexpr double least_factor = 1e-6;  // Anything lower is reported as 0.

/// What a method must know about a whole base: the lowest factor that it allows, and its strongest soil.
template <class V>
struct BaseLimits {
  V floor_leftward = least_factor;  ///< The lowest F with m_alpha at its limit or above.
  V floor_rightward = least_factor;
  V cohesion = 0.0;
  V tan_phi = 0.0;

  template <class Piece>
  HOTLOOP_INLINE void add(const Piece& piece, const Segment<V>& segment, double min_m_alpha) {
    const V friction = select(segment.exists(), segment.tan_phi, V(0.0));
    // m_alpha = cos + sin tan(phi) / F is lowest at the end of the segment that is nearest to the exit.
    const auto floor_at = [&](const V& rise) {
      const V room = max((1 - min_m_alpha) - (1 + min_m_alpha) * rise * rise, V(1e-30));
      return (2 + 1e-9) * rise * friction / room;
    };
    floor_leftward = max(floor_leftward, floor_at(-piece.tan_half_alpha(segment.t.from)));
    floor_rightward = max(floor_rightward, floor_at(piece.tan_half_alpha(segment.t.to)));
    cohesion = max(cohesion, select(segment.exists(), segment.cohesion, V(0.0)));
    tan_phi = max(tan_phi, friction);
  }
};

/// The ranges of slope, friction and depth along a polyline.
template <class V>
struct Extremes {
  Interval<V> slope{far, -far}, tan_phi{far, -far}, depth{far, -far};
  V area = 0.0;  ///< Over the radius.

  HOTLOOP_INLINE void add(const Straight<V>& piece, const Segment<V>& segment) {
    const auto widen = [](Interval<V>& range, const MaskOf<V>& where, const V& value) {
      range = {min(range.from, select(where, value, V(far))), max(range.to, select(where, value, V(-far)))};
    };
    const auto depth_at = [&](const V& t) {
      const V x = fma(t, piece.radius, piece.xc);
      return fma(x - segment.panel.left, V(segment.panel.ground.slope), V(segment.panel.ground.y)) -
             piece.y_at(x);
    };
    widen(slope, segment.exists(), piece.slope);
    widen(tan_phi, segment.exists(), segment.tan_phi);
    const MaskOf<V> has_width = segment.t.from < segment.t.to;
    for (int side = 0; side < 2; ++side) {
      const V end = depth_at(side == 0 ? segment.t.from : segment.t.to);
      widen(depth, has_width, end);
      area += select(has_width, 0.5 * end * (segment.t.to - segment.t.from), V(0.0));
    }
  }

  /// A rigid block on a plane, with one friction angle.
  HOTLOOP_INLINE MaskOf<V> is_plane() const {
    return slope.to - slope.from < 1e-6 && tan_phi.from == tan_phi.to;
  }
};

template <class V>
HOTLOOP_INLINE V strength_of(const Slice<V>& s, Method method) {
  return fma(s.stress - s.pore_pressure, s.tan_phi, s.cohesion) *
         (is_janbu(method) ? s.length : s.width * s.lever);
}

/// The effective force on a base by an ordinary method, before any earthquake.
template <class V>
HOTLOOP_INLINE V ordinary_normal(const Slice<V>& s, Method method) {
  const V normal = (s.stress - s.pore_pressure) * s.width * s.cos;
  if (method == Method::ordinary)
    return normal - (s.pore_pressure * s.length * s.sin + s.thrust + s.side_thrust) * s.sin;
  return s.kind == SliceKind::soil ? normal : normal - s.thrust * s.sin;
}

/// The sums that do not depend on F.
template <class V>
struct Totals {
  V moment = 0.0, gross_moment = 0.0, seismic_moment = 0.0;
  V push = 0.0, seismic = 0.0;               ///< Horizontal.
  V resistance = 0.0, seismic_relief = 0.0;  ///< For an iterated method, the sum of the strengths.
  V by_cos = 0.0, by_sin_tan_phi = 0.0;      ///< That sum, weighted by the two parts of m_alpha.
  V couple = 0.0, seismic_couple = 0.0;      ///< Of horizontal forces, about the middle of their base.

  HOTLOOP_INLINE V moment_towards(const V& direction) const { return fma(direction, moment, seismic_moment); }
  HOTLOOP_INLINE V drive(Method method, const V& direction) const {
    return is_janbu(method) ? fma(direction, push, seismic) : moment_towards(direction);
  }

  /// The factor if every slice had the mean m_alpha. It is seldom more than 2% out.
  HOTLOOP_INLINE V first_guess(const V& drive, const V& direction) const {
    const V guess = (resistance * resistance - direction * by_sin_tan_phi * drive) / (by_cos * drive);
    return select(resistance > 0.0 && guess > 0.0 && guess < far, guess, resistance / drive);
  }

  template <bool Sideways, bool Couples>
  HOTLOOP_INLINE void add(const Slice<V>& s, Method method) {
    const V turning = s.stress * (s.width * s.sin) * s.lever;
    moment += turning;
    gross_moment += abs(turning);
    if (is_ordinary(method)) {
      resistance += fma(ordinary_normal(s, method), s.tan_phi, s.cohesion * s.length) * s.lever;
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
    if constexpr (Sideways && Couples) {
      couple += s.thrust_moment - (s.thrust + s.side_thrust) * s.down;
      seismic_couple += s.seismic_moment - s.seismic * s.down;
    }
  }
};

/// Bishop's and Janbu's methods both solve: sum of strength / (F cos + sin tan(phi)) = drive.
/// These terms serve a whole circle without point forces, which is most of the work of most searches.
template <class V>
struct SimplifiedTerms {
  static constexpr bool full = false;
  static constexpr bool passive = false;
  V strength, cos, sin_tan_phi;

  static HOTLOOP_INLINE SimplifiedTerms of(const Slice<V>& s, Method method) {
    return {strength_of(s, method), s.cos, s.sin * s.tan_phi};
  }
};

/// The terms of any method, on any surface.
template <class V>
struct FullTerms {
  static constexpr bool full = true;
  V strength, cos, sin_tan_phi;
  V sin, tan_phi, resistance, shear, seismic, across, down;
  V weight;      ///< 0 for a point force.
  V edge;        ///< The `across` of its right side, or `far` for a slice of no width.
  bool passive;  ///< Its loads are to be divided by F.

  static HOTLOOP_INLINE FullTerms of(const Slice<V>& s, Method method) {
    const V weight = s.stress * s.width;
    const V thrust = s.thrust + s.side_thrust;
    const V normal = weight * s.cos - thrust * s.sin - s.pore_pressure * s.length;
    // A slice of no width exists only because another lane needs it, and must not cause a division by zero.
    const auto if_cut = [&](const V& value, double otherwise) {
      return select(s.length > 0.0, value, V(otherwise));
    };
    return {strength_of(s, method),
            if_cut(s.cos, 1),
            if_cut(s.sin * s.tan_phi, 0),
            if_cut(s.sin, 0),
            if_cut(s.tan_phi, 0),
            fma(normal, s.tan_phi, s.cohesion * s.length),
            fma(weight, s.sin, thrust * s.cos),
            s.seismic,
            s.across,
            s.down,
            s.kind == SliceKind::soil ? weight : V(0.0),
            s.kind == SliceKind::soil ? if_cut(s.across + s.width, far) : V(far),
            s.kind == SliceKind::passive_reinforcement};
  }
};

/// The slices of a mass. If their terms fit, they are kept for the iteration; otherwise each pass cuts the
/// slices again. A GPU thread keeps none, since arithmetic is cheaper there than a trip to memory.
template <class Terms, class Model, class Surface>
class SlicedMass {
 public:
  using V = typename Model::V;
  static constexpr bool full = Terms::full;

  Totals<V> totals;
  Totals<V> passive;  ///< Of the forces that are divided by F.
  BaseLimits<V> limits;
  Extremes<V> extremes;
  Verticals<V> verticals;
  V tie_drive = 0.0;        ///< That of reinforcement, leftward.
  V line_load = 0.0;        ///< The weight of line loads on a polyline,
  V line_load_drive = 0.0;  ///< and its leftward drive.

  /// `method` is one that does not iterate on the interslice forces.
  HOTLOOP_INLINE SlicedMass(const Slicing<Model, Surface>& slicing, Method method)
      : slicing_(slicing), method_(method) {
    slicing.template for_each<Terms::full>(
        [&](const auto& piece, const auto& slicer, const Segment<V>& segment) {
          limits.add(piece, segment, slicing.model.min_m_alpha);
          if constexpr (Surface::shape == SlipShape::polyline) {
            extremes.add(piece, segment);
            if (needs_verticals(slicing.model.method))
              verticals.add(slicing.model, slicing.trial, piece, segment);
          }
          if (Surface::shape != SlipShape::cut_circle && method == usual &&
              !slicer.pushes_sideways(segment)) {
            add<false>(slicer, segment, usual);
          } else {
            add<true>(slicer, segment, method);
          }
        },
        [&](const Slice<V>& slice, const Segment<V>& /*segment*/) {
          (slice.kind == SliceKind::passive_reinforcement ? passive : totals)
              .template add<true, true>(slice, method);
          add_point_drive(slice);
          if (count_ < Model::kept_slices) kept_[count_] = Terms::of(slice, method);
          ++count_;
        });
  }

  [[nodiscard]] HOTLOOP_INLINE bool is_kept() const {
    return Model::kept_slices > 0 && count_ <= Model::kept_slices;
  }

  template <class Visit>
  HOTLOOP_INLINE void for_each_kept(const Visit& visit) const {
    for (int i = 0; i < count_; ++i) visit(kept_[i]);
  }

  template <class Visit>
  HOTLOOP_INLINE void for_each(const Visit& visit) const {
    if (is_kept()) return for_each_kept(visit);
    slicing_.template for_each_slice<Terms::full>(
        [&](const Slice<V>& slice, const Segment<V>& /*segment*/) { visit(Terms::of(slice, method_)); });
  }

 private:
  static constexpr Method usual =
      Surface::shape == SlipShape::polyline ? Method::janbu_simplified : Method::bishop;

  HOTLOOP_INLINE void add_point_drive(const Slice<V>& s) {
    constexpr bool is_polyline = Surface::shape == SlipShape::polyline;
    const V push = s.stress * s.length * s.sin;
    if (s.kind == SliceKind::active_reinforcement || s.kind == SliceKind::passive_reinforcement)
      tie_drive += (push + s.thrust) * (is_polyline ? V(1.0) : s.cos);
    if (s.kind != SliceKind::line_load || !is_polyline) return;
    line_load_drive += push;
    line_load += s.stress * s.width;
  }

  // The sums are copies, which stay in registers because no store to the kept terms can change them.
  template <bool Sideways, class Cutter>
  HOTLOOP_APART_ON_CPU void add(const Cutter& __restrict slicer, const Segment<V>& __restrict segment,
                                Method chosen) {
    const Method method = Sideways ? chosen : usual;
    Totals<V> sums = totals;
    int count = count_;
    slicer.template for_each_slice<Sideways>(segment, [&](const Slice<V>& slice) {
      sums.template add<Sideways, Terms::full>(slice, method);
      if (count < Model::kept_slices) new (&kept_[count]) Terms(Terms::of(slice, method));  // Spares a copy.
      ++count;
    });
    totals = sums;
    count_ = count;
  }

  const Slicing<Model, Surface>& slicing_;
  Method method_;
  int count_ = 0;
  Terms kept_[Model::kept_slices > 0 ? Model::kept_slices : 1];
};

}  // namespace hotloop::slope::detail
