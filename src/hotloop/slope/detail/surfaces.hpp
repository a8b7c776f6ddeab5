#pragma once

// Slip surfaces, with one in each lane. A surface is a row of *pieces*, each an arc or a straight line, and
// the slicing and the equations know it only through them.
//
// A place on a piece is a number t that grows with x. On an arc t = tan(alpha / 2), where alpha is the angle
// of the base, positive right of the centre. Sine, cosine and length are rational in t, so a slice costs one
// division and no root, and equal steps in t stay short where the arc turns vertical.

#include "hotloop/slope/detail/model.hpp"

namespace hotloop::slope::detail {

template <class V>
struct Interval {
  V from;
  V to;
};

template <class V>
struct Place {
  V x, y;
};

/// What all surfaces and pieces have: a pole to take moments about, a unit of length, and two ends. For a
/// circle these are its centre and its radius. An idle lane has `left` beyond `right`.
template <class V>
struct Span {
  V xc, yc, radius, left, right;
};

/// The same surfaces in the `active` lanes, with the others made idle.
template <class Surface, class Mask>
HOTLOOP_INLINE Surface only(Surface surface, const Mask& active) {
  using V = decltype(surface.left);
  static_cast<Span<V>&>(surface) = {select(active, surface.xc, V(0.0)), select(active, surface.yc, V(0.0)),
                                    select(active, surface.radius, V(1.0)),
                                    select(active, surface.left, V(far)),
                                    select(active, surface.right, V(-far))};
  return surface;
}

/// The base of a slice. Its middle lies `across` right of the pole and `down` under it, both over the radius.
/// Its length is over the diameter. On an arc `across` is the sine, `down` the cosine and `lever` 1.
template <class V>
struct Base {
  V sin, cos, length;
  V across, down;
  V lever;  ///< down / cos
};

/// The edges of slices, in t.
template <class V>
struct Grid {
  V first, step;
};

/// Where the lower half of a circle is under a line that starts at x: as offsets from the centre, and as t.
template <class V>
struct UnderLine {
  Interval<V> offsets;
  Interval<V> drops;
  V radius;

  HOTLOOP_INLINE UnderLine(const Span<V>& arc, double x, const V& y, double slope) : radius(arc.radius) {
    const double secant2 = 1 + slope * slope;
    const V drop = arc.yc - y - slope * (arc.xc - x);
    const V root = sqrt(max(radius * radius * secant2 - drop * drop, V(0.0)));
    const double cos2 = 1 / secant2;
    drops = {(drop + slope * root) * cos2, (drop - slope * root) * cos2};
    offsets = {select(drops.from < 0.0, -radius, (slope * drop - root) * cos2),
               select(drops.to < 0.0, radius, (slope * drop + root) * cos2)};
  }

  HOTLOOP_INLINE Interval<V> t() const {
    return {offsets.from / (radius + max(drops.from, V(0.0))), offsets.to / (radius + max(drops.to, V(0.0)))};
  }
};

/// The part of a circle's lower half between two x. It is a piece, and also a whole surface.
template <class V>
struct Arc : Span<V> {
  using Span<V>::xc, Span<V>::yc, Span<V>::radius, Span<V>::left, Span<V>::right;
  static constexpr SlipShape shape = SlipShape::circle;

  /// How far the arc lies under its centre, at an offset from it.
  HOTLOOP_INLINE V drop(const V& offset) const {
    return sqrt(max((radius - offset) * (radius + offset), V(0.0)));
  }
  HOTLOOP_INLINE V y_at(const V& x) const { return yc - drop(x - xc); }

  HOTLOOP_INLINE V t_at(const V& x) const {
    const V offset = min(max(x - xc, -radius), radius);
    return offset / (radius + drop(offset));
  }
  HOTLOOP_INLINE Interval<V> t_under(double x, const V& y, double slope) const {
    return UnderLine<V>(*this, x, y, slope).t();
  }
  HOTLOOP_INLINE V tan_half_alpha(const V& t) const { return t; }
  /// Where it lies furthest under lines of the slope whose sine this is.
  HOTLOOP_INLINE V x_parallel_to(const V& sin) const { return min(max(fma(radius, sin, xc), left), right); }

  HOTLOOP_INLINE Grid<V> grid(const Span<V>& whole, int slices) const {
    const V first = t_at(whole.left);
    return {first, max(t_at(whole.right) - first, V(1e-14)) * ((1 + 1e-12) / slices)};
  }

  /// The costly part of `base`, which a loop can start early: twice the square of cos(alpha / 2).
  HOTLOOP_INLINE V prepare(const V& t) const { return 2.0 / fma(t, t, V(1.0)); }
  HOTLOOP_INLINE Base<V> base(const V& t, const V& half_width, const V& two_cos2) const {
    const V sin = t * two_cos2;
    const V cos = two_cos2 - (1 - 1e-15);  // Never 0, or a sliver at a vertical end would divide 0 by 0.
    return {sin, cos, half_width * two_cos2, sin, cos, 1.0};
  }

  template <class Model, class Visit>
  HOTLOOP_INLINE void for_each_piece(const Model& /*model*/, const Visit& visit) const {
    visit(*this);
  }
};

/// A straight piece. Its t is the distance right of the pole, over the radius.
template <class V>
struct Straight : Span<V> {
  using Span<V>::xc, Span<V>::yc, Span<V>::radius, Span<V>::left, Span<V>::right;
  static constexpr SlipShape shape = SlipShape::polyline;

  V y_left, slope, secant, cos, per_radius;

  /// The part of a line that lies between two x, within a whole surface.
  HOTLOOP_INLINE Straight(const Span<V>& whole, const Interval<V>& x, const V& y_from, const V& rise_over_run)
      : Span<V>{whole.xc, whole.yc, whole.radius, select(x.from < x.to, x.from, V(far)),
                select(x.from < x.to, x.to, V(-far))},
        y_left(select(x.from < x.to, y_from, whole.yc)),
        slope(select(x.from < x.to, rise_over_run, V(0.0))),
        secant(sqrt(fma(slope, slope, V(1.0)))),
        cos(1.0 / secant),
        per_radius(1.0 / whole.radius) {}

  HOTLOOP_INLINE V y_at(const V& x) const { return fma(x - left, slope, y_left); }
  /// An idle lane stays at the pole, so that its slices of no width have finite terms.
  HOTLOOP_INLINE V t_at(const V& x) const { return select(left < right, (x - xc) * per_radius, V(0.0)); }
  HOTLOOP_INLINE Interval<V> t_under(double x, const V& y, double line_slope) const {
    const V gap = fma(left - x, V(line_slope), y) - y_left;
    const V closing = select(slope == line_slope, V(1e-30), slope - line_slope);
    const V crossing = t_at(left + gap / closing);
    return {select(closing > 0.0, V(-far), crossing), select(closing > 0.0, crossing, V(far))};
  }
  HOTLOOP_INLINE V tan_half_alpha(const V& /*t*/) const { return slope / (1.0 + secant); }
  HOTLOOP_INLINE V x_parallel_to(const V& sin) const { return select(slope * cos < sin, right, left); }

  /// Steps of one length along the base, so that a steep piece is cut as finely as a level one.
  HOTLOOP_INLINE Grid<V> grid(const Span<V>& whole, int slices) const {
    const V width = max((whole.right - whole.left) * per_radius, V(1e-14));
    return {t_at(left), width * max(cos, V(0.1)) * ((1 + 1e-12) / slices)};
  }

  HOTLOOP_INLINE V prepare(const V& /*t*/) const { return secant; }
  HOTLOOP_INLINE Base<V> base(const V& t, const V& half_width, const V& /*prepared*/) const {
    const V down = (yc - y_at(fma(t, radius, xc))) * per_radius;
    return {slope * cos, cos, half_width * secant, t, down, down * secant};
  }
};

/// The place on a piece, as a base of no length.
template <class Piece, class V>
HOTLOOP_INLINE Base<V> base_at(const Piece& piece, const V& t) {
  return piece.base(t, V(0.0), piece.prepare(t));
}

/// A circle that follows the base of the section where it would pass below it.
template <class V>
struct CutArc : Span<V> {
  static constexpr SlipShape shape = SlipShape::cut_circle;

  template <class Model, class Visit>
  HOTLOOP_INLINE void for_each_piece(const Model& model, const Visit& visit) const {
    const Arc<V> whole{*this};
    const V reach = whole.drop(whole.yc - model.base);
    const Interval<V> flat{max(whole.xc - reach, whole.left), min(whole.xc + reach, whole.right)};
    HOTLOOP_ROLLED for (int side = 0; side < 2; ++side) {
      if (side == 1) visit(Straight<V>(whole, flat, model.base, 0.0));
      visit(Arc<V>{{whole.xc, whole.yc, whole.radius, side == 0 ? whole.left : max(flat.to, whole.left),
                    side == 0 ? min(flat.from, whole.right) : whole.right}});
    }
  }
};

/// A polyline that follows a *floor*, the top of a layer or the base, where it would pass below it. A search
/// needs no aim to keep such a surface in a thin seam, however that bends.
template <class V>
struct Chain : Span<V> {
  static constexpr SlipShape shape = SlipShape::polyline;

  const Place<V>* own;  ///< The vertices of each lane,
  const Point* shared;  ///< or else those of all.
  int count;
  int floor;  ///< A line of the model.

  HOTLOOP_INLINE Chain(const Place<V>* own_vertices, const Point* shared_vertices, int vertices,
                       int floor_line)
      : own(own_vertices), shared(shared_vertices), count(vertices), floor(floor_line) {
    span(vertex(0), vertex(count - 1));
  }

  /// Sets its ends, and a pole above them.
  HOTLOOP_INLINE void span(const Place<V>& first, const Place<V>& last) {
    const V size = max(last.x - first.x + abs(last.y - first.y), V(1e-30));
    static_cast<Span<V>&>(*this) = {0.5 * (first.x + last.x), max(first.y, last.y) + size, size, first.x,
                                    last.x};
  }

  [[nodiscard]] HOTLOOP_INLINE Place<V> vertex(int i) const {
    return own != nullptr ? own[i] : Place<V>{shared[i].x, shared[i].y};
  }

  template <class Model>
  [[nodiscard]] HOTLOOP_INLINE MaskOf<V> is_buried(const Model& model, int i) const {
    return height_of(model, 0, vertex(i).x) - vertex(i).y > 2 * contact_tolerance * model.scale;
  }

  template <class Model, class Visit>
  HOTLOOP_INLINE void for_each_piece(const Model& model, const Visit& visit) const {
    for (int i = 1; i < count; ++i) {
      const Place<V> a = vertex(i - 1);
      const Place<V> b = vertex(i);
      const V left = max(a.x, this->left);
      const V right = min(b.x, this->right);
      if (none(left < right)) continue;
      const V slope = (b.y - a.y) / max(b.x - a.x, V(1e-30));
      for_each_corner(model, floor, left, right, [&](const Corner& corner, const Corner& next) {
        const double floor_slope = corner.sin / corner.cos;
        const auto own_y = [&](const V& x) { return fma(x - a.x, slope, a.y); };
        const auto floor_y = [&](const V& x) { return fma(x - corner.x, V(floor_slope), V(corner.y)); };
        const Interval<V> x{max(left, V(corner.x)), min(right, V(next.x))};
        const Interval<V> gap{own_y(x.from) - floor_y(x.from), own_y(x.to) - floor_y(x.to)};
        const MaskOf<V> crosses = gap.from * gap.to < 0.0 && x.from < x.to;
        const V crossing = select(crosses, x.from + (x.to - x.from) * gap.from / (gap.from - gap.to), x.to);
        HOTLOOP_ROLLED for (int side = 0; side < 2; ++side) {
          const Interval<V> part = side == 0 ? Interval<V>{x.from, crossing} : Interval<V>{crossing, x.to};
          if (none(part.from < part.to)) continue;
          const MaskOf<V> rides = select(crosses, side == 0 ? gap.from : gap.to, gap.from + gap.to) < 0.0;
          visit(Straight<V>(*this, part, select(rides, floor_y(part.from), own_y(part.from)),
                            select(rides, V(floor_slope), slope)));
        }
      });
    }
  }
};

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

}  // namespace hotloop::slope::detail
