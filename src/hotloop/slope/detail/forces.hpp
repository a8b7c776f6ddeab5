#pragma once

// Tension cracks, and the forces that act at a point: line loads, reinforcement and water in a crack.
// Each such force becomes a slice of its own, with no strength but the friction that it raises. The equations
// are linear in the loads, so that is exact, and the loop over the soil's slices pays nothing for it.

#include "hotloop/slope/detail/slices.hpp"

namespace hotloop::slope::detail {

/// What depends on the way a mass slides. Until that is known, cracks and reinforcement are left out.
template <class V>
struct Slide {
  V direction = 0.0;    ///< 1 to the left, -1 to the right.
  V crack_depth = 0.0;  ///< At the head.

  [[nodiscard]] HOTLOOP_INLINE bool is_known() const { return any(direction != 0.0); }
};

/// Ends a surface at the place nearest to its head where it is as deep as the crack. A shallower surface
/// stays whole.
template <class V, class Model, class Surface>
HOTLOOP_INLINE Slide<V> open_crack(const Model& model, const Trial& trial, const V& direction,
                                   Surface& surface) {
  const V depth = model.value(trial, ParameterRows::crack_depth);
  const V lowering = depth - on_line_tolerance * model.scale;
  Interval<V> deep{far, -far};
  surface.for_each_piece(model, [&](const auto& piece) {
    for_each_corner(model, 0, piece.left, piece.right, [&](const Corner& corner, const Corner& next) {
      const Interval<V> under = piece.t_under(corner.x, corner.y - lowering, corner.sin / corner.cos);
      const V from = max(under.from, piece.t_at(max(piece.left, V(corner.x))));
      const V to = min(under.to, piece.t_at(min(piece.right, V(next.x))));
      const auto x_at = [&](const V& t) { return fma(base_at(piece, t).across, piece.radius, piece.xc); };
      deep.from = select(from < to, min(deep.from, x_at(from)), deep.from);
      deep.to = select(from < to, max(deep.to, x_at(to)), deep.to);
    });
  });
  const MaskOf<V> cracked = depth > 0.0 && deep.from < deep.to;
  surface.left = select(cracked && direction < 0.0, max(deep.from, surface.left), surface.left);
  surface.right = select(cracked && direction > 0.0, min(deep.to, surface.right), surface.right);
  return {direction, select(cracked, depth, V(0.0))};
}

/// The narrowest mass that a search tries in front of a crack. Behind a steep face, the water would push over
/// a slab of any soil if that were thin enough.
template <class V, class Model>
HOTLOOP_INLINE V narrowest_slab(const Model& model, const Trial& trial, const V& crack_depth) {
  return 0.5 * min(crack_depth, model.value(trial, ParameterRows::crack_water_depth));
}

template <class V>
struct PointForce {
  SliceKind kind;
  V t;  ///< Of the base under it; `far` in the lanes where it does not act on this piece.
  V y, downward, leftward;
};

/// The point forces on one piece of a surface.
template <class V, class Model, class Piece>
class PointForces {
 public:
  HOTLOOP_INLINE PointForces(const Model& model, const Trial& trial, const Span<V>& whole,
                             const Slide<V>& slide, const Piece& piece)
      : model_(model), trial_(trial), whole_(whole), slide_(slide), piece_(piece) {}

  [[nodiscard]] HOTLOOP_INLINE int count() const {
    return model_.rows.line_loads + model_.ties.extent_int(0) + 1;
  }

  /// Most forces miss any one piece. This has bit i % 64 for each that may not.
  [[nodiscard]] HOTLOOP_INLINE std::uint64_t candidates() const {
    std::uint64_t bits = any(ends_at_crack()) ? std::uint64_t{1} << (count() - 1) % 64 : 0;
    for (int i = 0; i + 1 < count(); ++i)
      bits |= std::uint64_t{any(at(i, model_.panels(0)).t < far)} << i % 64;
    return bits;
  }

  [[nodiscard]] __attribute__((noinline)) HOTLOOP_FUNCTION PointForce<V> at(int i, const Panel& panel) const {
    const int tie = i - model_.rows.line_loads;
    return tie < 0 ? line_load(i) : (i + 1 < count() ? reinforcement(tie) : crack_water(panel));
  }

 private:
  // A segment takes the forces beyond its start, so one at the very start of a piece is moved in a little.
  HOTLOOP_INLINE V placed(const MaskOf<V>& acts, const V& t) const {
    const V inside = min(max(t, piece_.t_at(piece_.left) + 1e-14), piece_.t_at(piece_.right));
    return select(acts && piece_.left < piece_.right, inside, V(far));
  }

  HOTLOOP_INLINE V head_x() const { return select(slide_.direction > 0.0, whole_.right, whole_.left); }
  HOTLOOP_INLINE MaskOf<V> ends_at_crack() const {
    return slide_.crack_depth > 0.0 && piece_.left <= head_x() && head_x() <= piece_.right;
  }

  HOTLOOP_INLINE PointForce<V> line_load(int i) const {
    const Point& at = model_.line_loads(i);
    const MaskOf<V> acts =
        piece_.right >= at.x && (piece_.left < at.x || (piece_.left == at.x && whole_.left == at.x));
    return {SliceKind::line_load, placed(acts, piece_.t_at(V(at.x))), at.y,
            model_.value(trial_, model_.rows.vertical(i)),
            -model_.frame.sign * model_.value(trial_, model_.rows.horizontal(i))};
  }

  // It pulls where it leaves the mass towards the head, through the base or the crack. Where it leaves
  // towards the toe, the mass pushes it, and it holds nothing.
  HOTLOOP_INLINE PointForce<V> reinforcement(int i) const {
    if (!slide_.is_known()) return {SliceKind::active_reinforcement, far, 0.0, 0.0, 0.0};
    const Tie& tie = model_.ties(i);
    const auto y_at = [&](const V& x) { return fma(x - tie.left, V(tie.line.slope), V(tie.line.y)); };
    const Interval<V> under =
        piece_.t_under(tie.left, V(tie.line.y - on_line_tolerance * model_.scale), tie.line.slope);
    const V crossing = select(slide_.direction > 0.0, under.to, under.from);
    // A line that passes over an arc's vertical end, in the air, has the t of that end.
    const Base<V> base = base_at(piece_, min(max(crossing, V(-1e6)), V(1e6)));
    const V above =
        y_at(fma(base.across, piece_.radius, piece_.xc)) - fma(-base.down, piece_.radius, piece_.yc);
    const MaskOf<V> in_base = above < contact_tolerance * model_.scale && under.from < under.to &&
                              piece_.t_at(piece_.left) < crossing && crossing <= piece_.t_at(piece_.right);
    const V up_crack = y_at(head_x()) - piece_.y_at(head_x());
    const MaskOf<V> in_crack =
        ends_at_crack() && up_crack > on_line_tolerance * model_.scale && up_crack < slide_.crack_depth;
    const V t = select(in_base, crossing, piece_.t_at(head_x()));
    const V x = fma(base_at(piece_, t).across, piece_.radius, piece_.xc);
    const MaskOf<V> acts =
        (in_base || in_crack) && slide_.direction != 0.0 && x >= tie.left && x <= tie.right;
    const V leftward = -slide_.direction * tie.cos * model_.value(trial_, model_.rows.capacity(i));
    return {tie.active ? SliceKind::active_reinforcement : SliceKind::passive_reinforcement, placed(acts, t),
            y_at(x), leftward * tie.line.slope, leftward};
  }

  // A pond fills the crack. The pressure of the pond itself is already in the slices.
  HOTLOOP_INLINE PointForce<V> crack_water(const Panel& panel) const {
    const V depth = panel.ponded
                        ? slide_.crack_depth
                        : min(slide_.crack_depth, model_.value(trial_, ParameterRows::crack_water_depth));
    const V thrust = 0.5 * model_.value(trial_, ParameterRows::crack_water_unit_weight) * depth * depth;
    return {SliceKind::crack_water, placed(ends_at_crack() && depth > 0.0, piece_.t_at(head_x())),
            piece_.y_at(head_x()) + depth * (1.0 / 3), 0.0, slide_.direction * thrust};
  }

  const Model& model_;
  const Trial& trial_;
  const Span<V>& whole_;
  const Slide<V>& slide_;
  const Piece& piece_;
};

/// The slice of a point force, in the lanes where it acts at the end of a segment. Its length is 1.
template <class V, class Piece>
HOTLOOP_INLINE Slice<V> slice_of(const PointForce<V>& force, const MaskOf<V>& acts, const Piece& piece,
                                 const Slicer<V, Piece>& slicer, const Segment<V>& segment) {
  Base<V> base = base_at(piece, segment.t.to);
  base.length = select(acts, 1.0, 0.0);
  const auto scaled = [&](const V& value) { return select(acts, 0.5 * value / piece.radius, V(0.0)); };
  Slice<V> slice{base, base.length * base.cos, 0.0, segment.tan_phi, scaled(force.downward) / base.cos};
  slice.kind = force.kind;
  slice.thrust = scaled(force.leftward);
  slice.thrust_moment = scaled(force.leftward * (piece.yc - force.y)) / piece.radius;
  if (force.kind == SliceKind::crack_water && segment.panel.ponded) {
    const auto pond = slicer.pond_on_side(segment.panel, segment.t.to);
    const V side = select(acts, copysign(V(1.0), force.leftward), V(0.0));
    slice.side_thrust = side * pond.force;
    slice.side_moment = side * pond.moment;
  }
  return slice;
}

/// A mass on a surface, and how to slice it.
template <class Model, class Surface>
struct Slicing {
  using V = typename Model::V;

  const Model& model;
  const Trial& trial;
  const Surface& surface;
  const Slide<V>& slide;
  int slices;
  bool in_order;

  /// Calls `cut(piece, slicer, segment)` for each segment. With `Forces`, segments also end where a point
  /// force acts, and `load(slice, segment)` follows for that force.
  template <bool Forces, class Cut, class Load>
  HOTLOOP_INLINE void for_each(const Cut& cut, const Load& load) const {
    surface.for_each_piece(model, [&](const auto& piece) {
      using Piece = std::remove_cvref_t<decltype(piece)>;
      const Slicer<V, Piece> slicer(model, trial, piece, piece.grid(surface, slices));
      const PointForces<V, Model, Piece> forces(model, trial, surface, slide, piece);
      const std::uint64_t candidates = Forces && model.has_point_forces() ? forces.candidates() : 0;
      const int count = candidates != 0 ? forces.count() : 0;
      const auto misses = [&](int i) { return (candidates >> i % 64 & 1) == 0; };
      for_each_segment(model, trial, piece, Forces && in_order, [&](const Segment<V>& whole) {
        Segment<V> part = whole;
        do {
          for (int i = 0; i < count; ++i) {
            if (misses(i)) continue;
            const V t = forces.at(i, whole.panel).t;
            part.t.to = select(t > part.t.from, min(t, part.t.to), part.t.to);
          }
          cut(piece, slicer, part);
          for (int i = 0; i < count; ++i) {
            if (misses(i)) continue;
            const PointForce<V> force = forces.at(i, whole.panel);
            const MaskOf<V> acts = force.t > part.t.from && force.t == part.t.to;
            if (any(acts)) load(slice_of(force, acts, piece, slicer, part), part);
          }
          part.t = {part.t.to, whole.t.to};
        } while (count > 0 && any(part.t.from < part.t.to));
      });
    });
  }

  template <bool Forces, class Visit>
  HOTLOOP_INLINE void for_each_slice(const Visit& visit) const {
    for_each<Forces>(
        [&](const auto& /*piece*/, const auto& slicer, const Segment<V>& segment) {
          slicer.template for_each_slice<true>(segment,
                                               [&](const Slice<V>& slice) { visit(slice, segment); });
        },
        visit);
  }
};

}  // namespace hotloop::slope::detail
