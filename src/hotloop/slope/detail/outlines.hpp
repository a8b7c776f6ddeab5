#pragma once

// The polylines that a search tries. Each is a trapezoid, from one end down to two *shoulders* and up to the
// other end, whose three sides sag at two more vertices each. A side carries its vertices along when it
// moves, so the coordinates hardly interfere. A shoulder's height counts from the floor, if the outline has
// one, so that it stays in a seam as it slides along.

#include "hotloop/slope/detail/seeds.hpp"

namespace hotloop::slope::detail {

struct Outline {
  static constexpr int vertices = 10;
  /// The stations of the two ends, then how far `along` and how far `down` each inner vertex lies: first the
  /// shoulders, on the chord, and then the rest, on their sides. Both are shares of that line.
  static constexpr int axes = 2 * vertices - 2;
  static constexpr int trapezoid_axes = 6;
  /// 75 degrees, which is more than any active wedge. A steeper head only hangs on by tension.
  static constexpr double steepest = 3.732;
  /// 89 degrees. Along a floor the slope is that of a joint or a seam, and not the search's choice.
  static constexpr double steepest_on_floor = 57.3;

  static HOTLOOP_INLINE constexpr int along(int inner) { return 2 + 2 * inner; }
  static HOTLOOP_INLINE constexpr int down(int inner) { return 3 + 2 * inner; }
  static HOTLOOP_INLINE constexpr bool is_along(int axis) { return axis % 2 == 0; }

  static HOTLOOP_INLINE Range limits(int axis) {
    if (is_along(axis)) return {0.003, 0.997};
    return {axis < trapezoid_axes ? -1.0 : 0.0, 1};
  }

  /// Three rounded outlines, and one on each layer's top and on the base.
  static Depths depths(int layers) { return {3 + layers, 3}; }

  /// How far along a chord a line has its deepest corner under it, or 0 if it has none there.
  template <class Model, class One>
  static HOTLOOP_INLINE double deepest_share(const Model& model, int line, const Place<One>& left,
                                             const Place<One>& right) {
    double deepest = contact_tolerance * model.scale;
    double found = 0;
    for_each_corner(model, line, left.x, right.x, [&](const Corner& corner, const Corner& /*next*/) {
      const double share = (corner.x - left.x[0]) / (right.x - left.x)[0];
      const double depth = left.y[0] + share * (right.y - left.y)[0] - corner.y;
      if (share <= 0 || depth <= deepest) return;
      deepest = depth;
      found = share;
    });
    return found;
  }

  /// On a floor, it has the angles of a passive and an active wedge. It has no factor if they do not fit.
  template <class Model>
  static HOTLOOP_FUNCTION Seed<axes> seed(const Model& model, const Window& window, const Depths& depths,
                                          int level) {
    using One = Lanes<double, 1>;
    Seed<axes> seed{0, {window.left, window.right}, depths.floor(level), window.direction};
    const Place<One> left = ground_at(model, One(window.left));
    const Place<One> right = ground_at(model, One(window.right));
    const double width = (right.x - left.x)[0];
    const double rise = (right.y - left.y)[0];
    double reach[2] = {0.33, 0.33};
    const double depth =
        seed.floor > 0 ? 0 : 0.03 + 0.25 * depths.depth(level) * (0.3 + 0.7 * depths.depth(level));
    for (int side = 0; side < 2 && seed.floor > 0; ++side) {
      const Place<One>& end = side == 0 ? left : right;
      const double cover = (end.y - height_of(model, seed.floor, end.x))[0];
      const bool is_exit = (window.direction != 0 ? window.direction > 0 : rise >= 0) == (side == 0);
      reach[side] = std::fmax(cover / (is_exit ? 0.6 : 1.4) / width, 0.01);
      // If the floor comes out at this end, the outline follows it from where it is deepest.
      const double bend = reach[side] > 0.01 ? 0 : deepest_share(model, seed.floor, left, right);
      if (bend > 0) reach[side] = std::fmax(side == 0 ? bend : 1 - bend, 0.01);
      if (cover < -contact_tolerance * model.scale) seed.factor = far;
    }
    if (!(reach[0] + reach[1] < 1.2)) seed.factor = far;
    const double squeeze = std::fmin(1.0, 0.95 / (reach[0] + reach[1]));
    for (int inner = 0; inner < vertices - 2; ++inner) {
      const bool rides = inner == 4 || inner == 5;
      seed.place[along(inner)] = inner % 2 == 0 ? 0.33 : 0.67;
      seed.place[down(inner)] = inner < 2 ? depth : (seed.floor == 0 ? 0.3 * depth : (rides ? 0.03 : 0.005));
    }
    seed.place[along(0)] = squeeze * reach[0];
    seed.place[along(1)] = 1 - squeeze * reach[1];
    return seed;
  }

  template <class V, class Model>
  static __attribute__((noinline)) HOTLOOP_FUNCTION void draw(const Model& model, const V (&place)[axes],
                                                              int floor, Place<V> (&points)[vertices]) {
    const Chord<V> chord(ground_at(model, place[0]), ground_at(model, place[1]));
    points[0] = chord.left;
    points[vertices - 1] = chord.right;
    // Two vertices between two others.
    const auto add_pair = [&](int inner, int from, int to, int floor_line) {
      const Place<V> a = points[from];
      const Place<V> b = points[to];
      const V length = sqrt((b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y));
      for (int i = 0; i < 2; ++i) {
        const V share =
            i == 0 ? place[along(inner)] : max(place[along(inner + 1)], place[along(inner)] + 1e-3);
        const V x = fma(share, b.x - a.x, a.x);
        const V level = floor_line > 0 ? height_of(model, floor_line, x) : fma(share, b.y - a.y, a.y);
        points[from + (i + 1) * (to - from) / 3] = {
            x, max(level - length * place[down(inner + i)], V(model.base))};
      }
    };
    add_pair(0, 0, vertices - 1, floor);
    for (int side = 0; side < 3; ++side) add_pair(2 + 2 * side, 3 * side, 3 * side + 3, 0);
  }

  /// A mass cannot pass a hump or an acute corner. So the surface is the lower hull of the vertices. Returns
  /// the lanes in which that is one to try.
  template <class V, class Model, int Count>
  static __attribute__((noinline)) HOTLOOP_FUNCTION MaskOf<V> make_concave(const Model& model, int floor,
                                                                           Place<V> (&points)[Count]) {
    MaskOf<V> admissible = Chord<V>(points[0], points[Count - 1]).cos > 0.01;
    V before = 0.0;
    for (int i = 0; i + 1 < Count; ++i) {
      V slope = far;
      for (int k = i + 1; k < Count; ++k)
        slope = min(slope, (points[k].y - points[i].y) / max(points[k].x - points[i].x, V(1e-30)));
      if (i + 2 < Count) points[i + 1].y = fma(slope, points[i + 1].x - points[i].x, points[i].y);
      MaskOf<V> is_gentle = abs(slope) <= steepest;
      if (floor > 0 && any(admissible && !is_gentle)) {
        const auto rides = [&](const Place<V>& point) {
          return point.y <= height_of(model, floor, point.x) + contact_tolerance * model.scale;
        };
        is_gentle =
            is_gentle || (abs(slope) <= steepest_on_floor && rides(points[i]) && rides(points[i + 1]));
      }
      admissible = admissible && before * slope >= -1.0 && is_gentle && points[i].x <= points[i + 1].x;
      before = slope;
    }
    return admissible;
  }

  /// An outline on the roof of a thin, weaker seam could not go down into it. That on its floor serves
  /// better.
  template <class V, class Model>
  static HOTLOOP_INLINE MaskOf<V> is_on_a_roof(const Model& model, const Trial& trial, const V (&place)[axes],
                                               int floor) {
    if (floor == 0 || floor == model.rows.layers) return false;
    const V x = ground_at(model, 0.5 * (place[0] + place[1])).x;
    return !model.is_stronger_in_part(trial, floor, floor - 1) &&
           height_of(model, floor, x) - height_of(model, floor + 1, x) < 0.15 * model.scale;
  }

  /// The line that a surface with this floor may not pass.
  template <class Model>
  static HOTLOOP_INLINE int line_of(const Model& model, int floor) {
    return floor > 0 ? floor : model.rows.layers;
  }

  template <class V, class Model>
  static HOTLOOP_INLINE Outcome<V> solve(const Model& model, const Trial& trial, const V (&place)[axes],
                                         int floor, const MaskOf<V>& wanted, int slices) {
    Place<V> points[vertices];
    draw(model, place, floor, points);
    return solve(model, trial, points, floor, wanted, slices);
  }

  template <class V, class Model, int Count>
  static HOTLOOP_INLINE Outcome<V> solve(const Model& model, const Trial& trial, Place<V> (&points)[Count],
                                         int floor, const MaskOf<V>& wanted, int slices) {
    MaskOf<V> admissible = make_concave(model, floor, points) && wanted;
    admissible = admissible && is_long_enough(model, trial, Chord<V>(points[0], points[Count - 1]));
    if (none(admissible)) return {far, 1.0, code(Status::misses_ground)};
    Chain<V> chain = only(Chain<V>(points, nullptr, Count, line_of(model, floor)), admissible);
    return solve_surface(model, trial, chain, slices);
  }
};

}  // namespace hotloop::slope::detail
