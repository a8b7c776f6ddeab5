#pragma once

// The one slicing step that all methods share, for a circle in each lane.
//
// A place on an arc is t = tan(alpha / 2), where alpha is the angle of the base, positive right of the
// centre. Sine, cosine and length are rational in t, so a slice costs one division and no root, and equal
// steps in t stay short where the arc turns vertical.
//
// All lanes go through the same panels and strata together. A lane whose arc does not pass through one gets
// slices of no width there. So nothing is gathered, and no lane's bits depend on its neighbours.

#include "hotloop/slope/detail/model.hpp"

namespace hotloop::slope::detail {

template <class V>
struct Interval {
  V from;
  V to;
};

/// The part of a circle's lower half between two x. An idle lane has `left` beyond `right`.
template <class V>
struct Arc {
  V xc, yc, radius, left, right;

  /// How far the arc lies under its centre, at an offset from it.
  HOTLOOP_INLINE V drop(const V& offset) const {
    return sqrt(max((radius - offset) * (radius + offset), V(0.0)));
  }

  HOTLOOP_INLINE V t_at(const V& x) const {
    const V offset = min(max(x - xc, -radius), radius);
    return offset / (radius + drop(offset));
  }

  /// The same arcs in the `active` lanes, with the others made idle.
  HOTLOOP_INLINE Arc only(const MaskOf<V>& active) const {
    return {select(active, xc, V(0.0)), select(active, yc, V(0.0)), select(active, radius, V(1.0)),
            select(active, left, V(far)), select(active, right, V(-far))};
  }
};

/// Where the lower half of a circle is under a line that starts at x: as offsets from the centre, and as t.
template <class V>
struct UnderLine {
  Interval<V> offsets;
  Interval<V> drops;
  V radius;

  HOTLOOP_INLINE UnderLine(const Arc<V>& arc, double x, const Line& line) : radius(arc.radius) {
    const double secant2 = 1 + line.slope * line.slope;
    const V drop = arc.yc - line.y - line.slope * (arc.xc - x);
    const V root = sqrt(max(radius * radius * secant2 - drop * drop, V(0.0)));
    const double cos2 = 1 / secant2;
    drops = {(drop + line.slope * root) * cos2, (drop - line.slope * root) * cos2};
    offsets = {select(drops.from < 0.0, -radius, (line.slope * drop - root) * cos2),
               select(drops.to < 0.0, radius, (line.slope * drop + root) * cos2)};
  }

  HOTLOOP_INLINE Interval<V> t() const {
    return {offsets.from / (radius + max(drops.from, V(0.0))), offsets.to / (radius + max(drops.to, V(0.0)))};
  }
};

/// A quantity that is linear in x and y. Along an arc that makes it a sinusoid in alpha.
template <class V>
struct Sinusoid {
  V by_cos, by_sin, mean;

  HOTLOOP_INLINE V at(const V& cos, const V& sin) const { return fma(by_cos, cos, fma(by_sin, sin, mean)); }
};

/// The soil above a base. `a0` to `b2` are the coefficients of its weight and of its moment, as polynomials
/// in the distance from the panel's left edge.
template <class V>
struct Overburden {
  V unit_weight = 0.0;
  V a0 = 0.0, a1 = 0.0;
  V b0 = 0.0, b1 = 0.0, b2 = 0.0;

  /// Goes down into a soil whose top lies `drop` under the centre at the panel's left edge.
  HOTLOOP_INLINE void enter(const V& next_unit_weight, const V& drop, double slope) {
    const V change = next_unit_weight - unit_weight;
    unit_weight = next_unit_weight;
    a0 += change * drop;
    a1 += change * slope;
    b0 += change * drop * drop;
    b1 += change * drop * (2 * slope);
    b2 += change * (slope * slope);
  }

  HOTLOOP_INLINE Sinusoid<V> stress(const V& centre, const V& radius, const V& surcharge) const {
    return {unit_weight * radius, a1 * radius, fma(a1, centre, surcharge - a0)};
  }

  /// That stress times the distance of the column's centre of gravity under the circle's centre.
  HOTLOOP_INLINE V moment(const V& x, const V& drop) const {
    return 0.5 * (unit_weight * drop * drop - b0 + (b1 - b2 * x) * x);
  }
};

/// A stretch of base within one soil, under straight lines and a uniform load.
template <class V>
struct Segment {
  Interval<V> t;
  const Panel& panel;
  Overburden<V> overburden;
  V centre;  ///< The x of the circle's centre, measured from the panel's left edge.
  V cohesion, tan_phi, surcharge;

  /// False for the sliver that rounding leaves where the arc only touches a soil.
  HOTLOOP_INLINE MaskOf<V> exists() const { return t.to - t.from > 1e-7; }
};

template <class V, class Model, class Visit>
HOTLOOP_INLINE void for_each_segment(const Model& model, const Trial& trial, const Arc<V>& arc,
                                     const Visit& visit) {
  const V t_last = arc.t_at(arc.right);
  V t_reached = arc.t_at(arc.left);
  const int panels = model.panels.extent_int(0);
  const int first = first_where(0, panels, [&](int p) { return any(arc.left < model.panels(p).right); });
  for (int p = first; p < panels && any(t_reached < t_last); ++p) {
    const Panel& panel = model.panels(p);
    Interval<V> span{t_reached, max(min(arc.t_at(V(panel.right)), t_last), t_reached)};
    t_reached = span.to;

    V surcharge = 0.0;
    for (int i = panel.first_load; i < panel.end_load; ++i) {
      surcharge += model.value(trial, model.rows.pressure(model.loads(i)));
    }
    Overburden<V> overburden;
    for (int c = panel.first_stratum; c < panel.end_stratum && any(span.from < span.to); ++c) {
      const Stratum& stratum = model.strata(c);
      overburden.enter(model.value(trial, ParameterRows::unit_weight(stratum.layer)), arc.yc - stratum.top.y,
                       stratum.top.slope);
      // The arc is convex, so what lies under the next top is one interval, with a segment on either side.
      Interval<V> deeper{span.to, span.to};
      if (c + 1 < panel.end_stratum) {
        const Interval<V> under = UnderLine<V>(arc, panel.left, model.strata(c + 1).top).t();
        const V from = max(under.from, span.from);
        const V to = min(under.to, span.to);
        deeper = {select(from < to, from, span.to), select(from < to, to, span.to)};
      }
      for (int side = 0; side < 2; ++side) {
        const Interval<V> t =
            side == 0 ? Interval<V>{span.from, deeper.from} : Interval<V>{deeper.to, span.to};
        if (none(t.from < t.to)) continue;
        visit(Segment<V>{t, panel, overburden, arc.xc - panel.left,
                         model.value(trial, ParameterRows::cohesion(stratum.layer)),
                         model.value(trial, ParameterRows::tan_phi(stratum.layer)), surcharge});
      }
      span = deeper;
    }
  }
}

/// Horizontal forces and moments are positive if they push the mass to the left. Moments are divided by the
/// radius. Lengths, and so all forces, are divided by the diameter, which changes no factor of safety.
template <class V>
struct Slice {
  V sin, cos, length, width;
  V cohesion, tan_phi;
  V stress;  ///< Vertical, of soil and loads. Like the pore pressure, it leaves out that of a pond.
  V pore_pressure;
  V thrust = 0.0, thrust_moment = 0.0;  ///< Of a pond.
  V side_thrust = 0.0;  ///< The pond's share of the interslice forces, for the methods that count it so.
  V seismic = 0.0, seismic_moment = 0.0;  ///< Magnitudes. They act in the direction of the slide.
};

/// Cuts an arc into equal steps of t, and again at the ends of its segments. The factor of safety is then
/// continuous as a circle moves from one soil into another, and no layer is too thin to count.
template <class V>
class Slicer {
 public:
  template <class Model>
  HOTLOOP_INLINE Slicer(const Model& model, const Trial& trial, const Arc<V>& arc, int slices)
      : arc_(arc),
        t_first_(arc.t_at(arc.left)),
        step_(max(arc.t_at(arc.right) - t_first_, V(1e-14)) * ((1 + 1e-12) / slices)),
        per_step_(1.0 / step_),
        per_radius_(1.0 / arc.radius),
        ru_(model.value(trial, ParameterRows::ru)),
        kh_(model.value(trial, ParameterRows::seismic_kh)),
        water_(model.value(trial, ParameterRows::water_unit_weight)),
        shaken_(any(kh_ > 0.0)),
        wet_(any(water_ > 0.0)),
        has_ru_(any(ru_ > 0.0)) {}

  [[nodiscard]] HOTLOOP_INLINE bool pushes_sideways(const Segment<V>& segment) const {
    return shaken_ || segment.panel.ponded;
  }

  /// `Sideways` may be false for a segment with no horizontal force, which leaves a loop that fits in
  /// registers.
  template <bool Sideways, class Visit>
  HOTLOOP_INLINE void for_each_slice(const Segment<V>& segment, const Visit& visit) const {
    const Panel& panel = segment.panel;
    const Line& surface = panel.ponded ? panel.ground : panel.water;
    const Sinusoid<V> load = segment.overburden.stress(segment.centre, arc_.radius, segment.surcharge);
    const Sinusoid<V> head{arc_.radius, arc_.radius * surface.slope,
                           fma(segment.centre, surface.slope, surface.y) - arc_.yc};
    // These hold t / 2, so that the sum of a slice's two ends is the t of its middle.
    const V end = 0.5 * segment.t.to;
    const V step = 0.5 * step_;
    V from = 0.5 * segment.t.from;
    const V edge = max(fma(floor((segment.t.from - t_first_) * per_step_) + 1.0, step, 0.5 * t_first_), from);
    V to = min(edge, end);
    for (V two_cos2 = two_cos2_at(from + to); any(from < end);) {
      const V next = min(to + step, end);
      const V next_two_cos2 = two_cos2_at(to + next);  // Early, so that its division overlaps this slice.
      visit(cut<Sideways>(segment, load, head, from, to, two_cos2));
      from = to;
      to = next;
      two_cos2 = next_two_cos2;
    }
  }

 private:
  // Twice the square of cos(alpha / 2).
  static HOTLOOP_INLINE V two_cos2_at(const V& t) { return 2.0 / fma(t, t, V(1.0)); }

  template <bool Sideways>
  [[nodiscard]] HOTLOOP_INLINE Slice<V> cut(const Segment<V>& segment, const Sinusoid<V>& load,
                                            const Sinusoid<V>& head, const V& from, const V& to,
                                            const V& two_cos2) const {
    const Panel& panel = segment.panel;
    const V sin = (from + to) * two_cos2;
    const V cos = two_cos2 - (1 - 1e-15);  // Never 0, or a sliver at a vertical end would divide 0 by 0.
    const V length = (to - from) * two_cos2;
    Slice<V> slice{sin, cos, length, length * cos, segment.cohesion, segment.tan_phi, load.at(cos, sin), 0.0};
    const V soil = slice.stress - segment.surcharge;
    if (wet_) slice.pore_pressure = water_ * max(head.at(cos, sin), V(0.0));
    if (has_ru_) slice.pore_pressure = ru_ * soil;
    const V x = fma(arc_.radius, sin, segment.centre);
    const V drop = arc_.radius * cos;
    if (Sideways && shaken_) {
      slice.seismic = kh_ * slice.width * soil;
      slice.seismic_moment = kh_ * slice.width * segment.overburden.moment(x, drop) * per_radius_;
    }
    if (Sideways && panel.ponded) {
      add_pond(panel, x, drop, slice);
      slice.side_thrust =
          (pond_on_side(panel, from + from) - pond_on_side(panel, to + to)) * (0.5 * per_radius_);
    }
    return slice;
  }

  // A pond presses on the top, the sides and the base of a slice. These pressures cancel, but for a sideways
  // push where its depth changes, so only that is added. Summing the pressures themselves would be the same
  // in theory, but under deep water or on a thin slide their rounding errors would swamp the weight of the
  // soil.
  HOTLOOP_INLINE void add_pond(const Panel& panel, const V& x, const V& drop, Slice<V>& slice) const {
    const V surface_drop = arc_.yc - fma(x, panel.ground.slope, panel.ground.y);
    const V change = water_ * (panel.water.slope - panel.ground.slope) * slice.width;
    const V rise =
        2.0 * arc_.radius * slice.width * panel.ground.slope;  // One slice can hold a whole steep face.
    slice.thrust = change * (drop - surface_drop);
    slice.thrust_moment =
        (0.5 * slice.thrust * (drop + surface_drop) - change * rise * rise * (1.0 / 24)) * per_radius_;
  }

  HOTLOOP_INLINE V pond_on_side(const Panel& panel, const V& t) const {
    const V two_cos2 = two_cos2_at(t);
    const V x = fma(arc_.radius, t * two_cos2, arc_.xc - panel.left);
    const V ground = fma(x, V(panel.ground.slope), V(panel.ground.y));
    const V level = fma(x, V(panel.water.slope), V(panel.water.y));
    return water_ * (level - ground) * (ground - arc_.yc + arc_.radius * (two_cos2 - 1.0));
  }

  Arc<V> arc_;
  V t_first_, step_, per_step_, per_radius_;
  V ru_, kh_, water_;
  bool shaken_, wet_, has_ru_;
};

}  // namespace hotloop::slope::detail
