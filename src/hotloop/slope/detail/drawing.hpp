#pragma once

// A polyline whose vertices are free, and the small random changes that polish it.

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/outlines.hpp"

namespace hotloop::slope::detail {

class Drawing {
 public:
  static constexpr int vertices = 16;
  using One = Lanes<double, 1>;

  Point points[vertices];

  Drawing() = default;

  /// An outline, with more vertices in its longest pieces.
  template <class Model>
  HOTLOOP_FUNCTION Drawing(const Model& model, const Seed<Outline::axes>& seed)
      : stations_{seed.place[0], seed.place[1]} {
    One place[Outline::axes];
    for (int axis = 0; axis < Outline::axes; ++axis) place[axis] = seed.place[axis];
    Place<One> outline[Outline::vertices];
    Outline::draw(model, place, seed.floor, outline);
    Outline::make_concave(model, seed.floor, outline);
    for (int i = 0; i < Outline::vertices; ++i) points[i] = {outline[i].x[0], outline[i].y[0]};
    for (int count = Outline::vertices; count < vertices; ++count) {
      int longest = 1;
      for (int i = 2; i < count; ++i) longest = apart(i - 1, i) > apart(longest - 1, longest) ? i : longest;
      reinsert(count, longest, 0.5);
    }
  }

  /// The change is a function of its key, so any thread can repeat it; 0 makes none. The `search` limits the
  /// ends.
  template <class Search>
  HOTLOOP_FUNCTION void change(const Search& search, const Seed<Outline::axes>& seed, std::uint64_t key) {
    if (key == 0) return;
    Random random(key);
    const double longest = stations_[1] - stations_[0];
    const double step = longest * random.uniform(-1, 1) / (4 << random.below(8));
    const auto any_inner = [&] { return 1 + static_cast<int>(random.below(last - 1)); };
    const int i = any_inner();
    const int side = static_cast<int>(random.below(2));
    const int neighbour = side == 0 ? i - 1 : i + 1;
    switch (random.below(5)) {
      case 0: {
        const int to = any_inner();
        reinsert(i, to, random.uniform(0.1, 0.9));
        points[to].y -= 0.2 * std::abs(step);
        break;
      }
      case 1: points[i] = between(i, neighbour, step / apart(i, neighbour)); break;
      case 2: snap(search.model, i, step); break;
      case 3: {
        const int from = i - 1 - static_cast<int>(random.below(4));
        const int to = i + 1 + static_cast<int>(random.below(4));
        bulge(from < 0 ? 0 : from, to > last ? last : to, step);
        break;
      }
      default: {
        const One station = within(One(stations_[side] + step), search.limits(seed, side));
        const Place<One> end = ground_at(search.model, station);
        stations_[side] = station[0];
        swing(i, side * last, {end.x[0], end.y[0]});
      }
    }
  }

  /// Gives it the shape in which it is solved.
  template <class Model>
  HOTLOOP_FUNCTION void make_concave(const Model& model, int floor) {
    Place<One> hull[vertices];
    for (int i = 0; i < vertices; ++i) hull[i] = {points[i].x, points[i].y};
    Outline::make_concave(model, floor, hull);
    for (int i = 0; i < vertices; ++i) points[i].y = hull[i].y[0];
  }

 private:
  static constexpr int last = vertices - 1;

  [[nodiscard]] HOTLOOP_INLINE double apart(int a, int b) const {
    return std::abs(points[a].x - points[b].x) + std::abs(points[a].y - points[b].y) + 1e-30;
  }

  [[nodiscard]] HOTLOOP_INLINE Point between(int a, int b, double share) const {
    return {points[a].x + share * (points[b].x - points[a].x),
            points[a].y + share * (points[b].y - points[a].y)};
  }

  /// Takes a vertex out, and puts it into another piece. This is what lets vertices gather at a bend.
  HOTLOOP_INLINE void reinsert(int from, int to, double share) {
    const int way = to > from ? 1 : -1;
    for (int i = from; i != to; i += way) points[i] = points[i + way];
    points[to] = between(to - 1, to + 1, share);
  }

  /// Moves a vertex sideways, and onto the nearest boundary between soils.
  template <class Model>
  HOTLOOP_INLINE void snap(const Model& model, int i, double step) {
    const One x = points[i].x + step;
    double y = far;
    for (int line = 1; line <= model.rows.layers; ++line) {
      const double on_line = height_of(model, line, x)[0];
      y = std::abs(on_line - points[i].y) < std::abs(y - points[i].y) ? on_line : y;
    }
    points[i] = {x[0], y};
  }

  HOTLOOP_INLINE void bulge(int from, int to, double step) {
    for (int i = from + 1; i < to; ++i) {
      const double share = (points[i].x - points[from].x) / (points[to].x - points[from].x);
      points[i].y += 2 * step * share * (1 - share);
    }
  }

  /// Moves an end, and the vertices between it and a pivot in proportion.
  HOTLOOP_INLINE void swing(int pivot, int end, const Point& to) {
    const Point from = points[end];
    for (int i = end; i != pivot; i += pivot > end ? 1 : -1) {
      const double share = (points[i].x - points[pivot].x) / (from.x - points[pivot].x);
      points[i] = {points[i].x + share * (to.x - from.x), points[i].y + share * (to.y - from.y)};
    }
    points[end] = to;
  }

  double stations_[2] = {};  ///< Of its ends.
};

}  // namespace hotloop::slope::detail
