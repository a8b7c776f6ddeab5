#pragma once

// The one slicing step that all methods and all surfaces share.
//
// All lanes go through the same pieces, panels and strata together. A lane whose surface does not pass
// through one gets slices of no width there. So nothing is gathered, and no lane's bits depend on its
// neighbours.

#include "hotloop/slope/detail/surfaces.hpp"
#include "hotloop/slope/slice_table.hpp"

namespace hotloop::slope::detail {

/// A quantity that is linear in x and y.
template <class V>
struct Linear {
  V by_down, by_across, at_pole;

  HOTLOOP_INLINE V at(const Base<V>& base) const {
    return fma(by_down, base.down, fma(by_across, base.across, at_pole));
  }
};

/// The soil above a base. `a0` to `b2` are the coefficients of its weight and of its moment, as polynomials
/// in the distance from the panel's left edge.
template <class V>
struct Overburden {
  V unit_weight = 0.0;
  V a0 = 0.0, a1 = 0.0;
  V b0 = 0.0, b1 = 0.0, b2 = 0.0;

  /// Goes down into a soil whose top lies `drop` under the pole at the panel's left edge.
  HOTLOOP_INLINE void enter(const V& next_unit_weight, const V& drop, double slope) {
    const V change = next_unit_weight - unit_weight;
    unit_weight = next_unit_weight;
    a0 += change * drop;
    a1 += change * slope;
    b0 += change * drop * drop;
    b1 += change * drop * (2 * slope);
    b2 += change * (slope * slope);
  }

  HOTLOOP_INLINE V stress(const V& x, const V& drop) const { return unit_weight * drop + a1 * x - a0; }

  /// That stress times the distance of the column's centre of gravity under the pole.
  HOTLOOP_INLINE V moment(const V& x, const V& drop) const {
    return 0.5 * (unit_weight * drop * drop - b0 + (b1 - b2 * x) * x);
  }
};

/// The strip loads on a panel.
template <class V>
struct Surcharge {
  V at_left = 0.0, slope = 0.0;
};

/// A stretch of base within one piece and one soil, under straight lines.
template <class V>
struct Segment {
  Interval<V> t;
  const Panel& panel;
  int layer;
  Overburden<V> overburden;
  V centre;  ///< The x of the pole, measured from the panel's left edge.
  V cohesion, tan_phi;
  Surcharge<V> surcharge;

  /// False for the sliver that rounding leaves where the surface only touches a soil.
  HOTLOOP_INLINE MaskOf<V> exists() const { return t.to - t.from > 1e-7; }
};

/// A piece that lies this close to a line is on it. This is a share of the scale.
inline constexpr double on_line_tolerance = 1e-8;

/// A straight piece that lies on the boundary between two soils shears the weaker, so the boundary is moved a
/// hair into the stronger. There is no soil under the base.
template <class V, class Model>
HOTLOOP_INLINE V boundary_shift(const Model& model, const Trial& trial, const Straight<V>& piece,
                                const Segment<V>& above, const Stratum& below) {
  const Base<V> base = base_at(piece, 0.5 * (above.t.from + above.t.to));
  const V x = fma(piece.radius, base.across, above.centre);
  const V drop = piece.radius * base.down;
  const V y = piece.yc - drop;
  const V head = max(fma(x, V(above.panel.water.slope), V(above.panel.water.y)) - y, V(0.0));
  const V pond = max(head + y - fma(x, V(above.panel.ground.slope), V(above.panel.ground.y)), V(0.0));
  const V effective = above.overburden.stress(x, drop) * (1.0 - model.value(trial, ParameterRows::ru)) +
                      fma(x, above.surcharge.slope, above.surcharge.at_left) -
                      model.value(trial, ParameterRows::water_unit_weight) * (head - pond);
  const V gain = model.value(trial, ParameterRows::cohesion(below.layer)) - above.cohesion +
                 effective * (model.value(trial, ParameterRows::tan_phi(below.layer)) - above.tan_phi);
  const double hair = on_line_tolerance * model.scale;
  return select(gain < 0.0 && y > model.base + hair, hair, -hair);
}

/// Going down through a panel's strata meets the segments on the left in order, but those on the right in
/// reverse. To have them all `in_order`, it goes down again for each of those.
template <class Piece, class Model, class Visit>
HOTLOOP_INLINE void for_each_segment(const Model& model, const Trial& trial, const Piece& piece,
                                     bool in_order, const Visit& visit) {
  using V = typename Model::V;
  const V t_last = piece.t_at(piece.right);
  V t_reached = piece.t_at(piece.left);
  const int panels = model.panels.extent_int(0);
  const int first = first_where(0, panels, [&](int p) { return any(piece.left < model.panels(p).right); });
  for (int p = first; p < panels && any(t_reached < t_last); ++p) {
    const Panel& panel = model.panels(p);
    const Interval<V> whole{t_reached, max(min(piece.t_at(V(panel.right)), t_last), t_reached)};
    t_reached = whole.to;

    Surcharge<V> surcharge;
    for (int i = panel.first_load; i < panel.end_load; ++i) {
      const PanelLoad& load = model.loads(i);
      const V rise = model.value(trial, model.rows.pressure_rise(load.index));
      surcharge.at_left += model.value(trial, model.rows.pressure(load.index)) + rise * load.share.y;
      surcharge.slope += rise * load.share.slope;
    }
    for (int end = panel.end_stratum; end > panel.first_stratum; end = in_order ? end - 1 : 0) {
      Interval<V> span = whole;
      Overburden<V> overburden;
      for (int c = panel.first_stratum; c < end && any(span.from < span.to); ++c) {
        const Stratum& stratum = model.strata(c);
        overburden.enter(model.value(trial, ParameterRows::unit_weight(stratum.layer)),
                         piece.yc - stratum.top.y, stratum.top.slope);
        const auto segment = [&](const Interval<V>& t) {
          return Segment<V>{t,
                            panel,
                            stratum.layer,
                            overburden,
                            piece.xc - panel.left,
                            model.value(trial, ParameterRows::cohesion(stratum.layer)),
                            model.value(trial, ParameterRows::tan_phi(stratum.layer)),
                            surcharge};
        };
        // A piece is convex, so what lies under the next top is one interval, with a segment on either side.
        Interval<V> deeper{span.to, span.to};
        if (c + 1 < panel.end_stratum) {
          const Stratum& below = model.strata(c + 1);
          V y = below.top.y;
          if constexpr (Piece::shape == SlipShape::polyline)
            y += boundary_shift(model, trial, piece, segment(span), below);
          const Interval<V> under = piece.t_under(panel.left, y, below.top.slope);
          const V from = max(under.from, span.from);
          const V to = min(under.to, span.to);
          deeper = {select(from < to, from, span.to), select(from < to, to, span.to)};
        }
        for (int side = 0; side < 2; ++side) {
          const Interval<V> t =
              side == 0 ? Interval<V>{span.from, deeper.from} : Interval<V>{deeper.to, span.to};
          const bool is_due = !in_order || (side == 0 ? end == panel.end_stratum : c + 1 == end);
          if (is_due && any(t.from < t.to)) visit(segment(t));
        }
        span = deeper;
      }
    }
  }
}

/// Horizontal forces and moments are positive if they push the mass to the left. Moments are divided by the
/// radius. Lengths, and so all forces, are divided by the diameter, which changes no factor of safety.
template <class V>
struct Slice : Base<V> {
  V width, cohesion, tan_phi;
  V stress;  ///< Vertical, of soil and loads. Like the pore pressure, it leaves out that of a pond.
  V pore_pressure = 0.0;
  V thrust = 0.0, thrust_moment = 0.0;  ///< Of a pond, or of a point force.
  /// The pond's share of the interslice forces, for the methods that count it so.
  V side_thrust = 0.0, side_moment = 0.0;
  V seismic = 0.0, seismic_moment = 0.0;  ///< Magnitudes. They act in the direction of the slide.
  SliceKind kind = SliceKind::soil;
};

/// Cuts a piece into equal steps of t, and again at the ends of its segments. The factor of safety is then
/// continuous as a surface moves from one soil into another, and no layer is too thin to count.
template <class V, class Piece>
class Slicer {
 public:
  template <class Model>
  HOTLOOP_INLINE Slicer(const Model& model, const Trial& trial, const Piece& piece, const Grid<V>& grid)
      : piece_(piece),
        t_first_(grid.first),
        step_(grid.step),
        per_step_(1.0 / step_),
        per_radius_(1.0 / piece.radius),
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
    const Overburden<V>& soil = segment.overburden;
    const V gradient = soil.a1 + segment.surcharge.slope;
    const Linear<V> load{soil.unit_weight * piece_.radius, gradient * piece_.radius,
                         fma(gradient, segment.centre, segment.surcharge.at_left - soil.a0)};
    const Linear<V> head{piece_.radius, piece_.radius * surface.slope,
                         fma(segment.centre, surface.slope, surface.y) - piece_.yc};
    // These hold t / 2, so that the sum of a slice's two ends is the t of its middle.
    const V end = 0.5 * segment.t.to;
    const V step = 0.5 * step_;
    V from = 0.5 * segment.t.from;
    const V edge = max(fma(floor((segment.t.from - t_first_) * per_step_) + 1.0, step, 0.5 * t_first_), from);
    V to = min(edge, end);
    for (V prepared = piece_.prepare(from + to); any(from < end);) {
      const V next = min(to + step, end);
      const V next_prepared = piece_.prepare(to + next);  // Early, so that its division overlaps this slice.
      visit(cut<Sideways>(segment, load, head, from, to, prepared));
      from = to;
      to = next;
      prepared = next_prepared;
    }
  }

  struct Push {
    V force, moment;
  };

  /// The push of a pond on a vertical through the mass.
  HOTLOOP_INLINE Push pond_on_side(const Panel& panel, const V& t) const {
    const Base<V> base = base_at(piece_, t);
    const V x = fma(piece_.radius, base.across, piece_.xc - panel.left);
    const V ground = fma(x, V(panel.ground.slope), V(panel.ground.y));
    const V level = fma(x, V(panel.water.slope), V(panel.water.y));
    const V height = (ground - piece_.yc) * per_radius_ + base.down;
    const V force = 0.5 * water_ * (level - ground) * height;
    return {force, force * (base.down - 0.5 * height)};
  }

 private:
  template <bool Sideways>
  [[nodiscard]] HOTLOOP_INLINE Slice<V> cut(const Segment<V>& segment, const Linear<V>& load,
                                            const Linear<V>& head, const V& from, const V& to,
                                            const V& prepared) const {
    const Panel& panel = segment.panel;
    const Base<V> base = piece_.base(from + to, to - from, prepared);
    // Member by member, since GCC copies a whole base through memory.
    Slice<V> slice{{base.sin, base.cos, base.length, base.across, base.down, base.lever},
                   base.length * base.cos,
                   segment.cohesion,
                   segment.tan_phi,
                   load.at(base)};
    const V x = fma(piece_.radius, base.across, segment.centre);
    const V drop = piece_.radius * base.down;
    const auto soil = [&] {
      return slice.stress - fma(x, segment.surcharge.slope, segment.surcharge.at_left);
    };
    if (wet_) slice.pore_pressure = water_ * max(head.at(base), V(0.0));
    if (has_ru_) slice.pore_pressure = ru_ * soil();
    if (Sideways && shaken_) {
      slice.seismic = kh_ * slice.width * soil();
      slice.seismic_moment = kh_ * slice.width * segment.overburden.moment(x, drop) * per_radius_;
    }
    if (Sideways && panel.ponded) {
      add_pond(panel, x, drop, slice);
      const Push left = pond_on_side(panel, from + from);
      const Push right = pond_on_side(panel, to + to);
      slice.side_thrust = left.force - right.force;
      slice.side_moment = left.moment - right.moment;
    }
    return slice;
  }

  // A pond presses on the top, the sides and the base of a slice. These pressures cancel, but for a sideways
  // push where its depth changes, so only that is added. Summing the pressures themselves would be the same
  // in theory, but under deep water or on a thin slide their rounding errors would swamp the weight of the
  // soil.
  HOTLOOP_INLINE void add_pond(const Panel& panel, const V& x, const V& drop, Slice<V>& slice) const {
    const V surface_drop = piece_.yc - fma(x, panel.ground.slope, panel.ground.y);
    const V change = water_ * (panel.water.slope - panel.ground.slope) * slice.width;
    const V rise =
        2.0 * piece_.radius * slice.width * panel.ground.slope;  // One slice can hold a whole steep face.
    slice.thrust = change * (drop - surface_drop);
    slice.thrust_moment =
        (0.5 * slice.thrust * (drop + surface_drop) - change * rise * rise * (1.0 / 24)) * per_radius_;
  }

  Piece piece_;
  V t_first_, step_, per_step_, per_radius_;
  V ru_, kh_, water_;
  bool shaken_, wet_, has_ru_;
};

}  // namespace hotloop::slope::detail
