#pragma once

// Given circles. A circle may meet the ground many times: each stretch of its lower half that lies
// underground, from one contact to the next, is a mass of its own, and the least safe of them counts.

#include "hotloop/slope/detail/arcs.hpp"
#include "hotloop/slope/detail/slips.hpp"

namespace hotloop::slope::detail {

template <class V>
struct Mass {
  Arc<V> arc;
  V left_y = 0.0;  ///< Of the ground.
  V right_y = 0.0;

  [[nodiscard]] HOTLOOP_INLINE V fall() const { return abs(right_y - left_y); }
};

/// The first mass right of `after`, or an idle arc.
template <class V, class Model>
HOTLOOP_INLINE Mass<V> next_mass(const Model& model, const Arc<V>& circle, const V& after) {
  Mass<V> mass{{{circle.xc, circle.yc, circle.radius, far, -far}}};
  Arc<V>& arc = mass.arc;
  V walked = after;  // Becomes `far` once the mass has ended.
  const V start = max(after, circle.xc - circle.radius);
  for_each_corner(model, 0, start, circle.xc + circle.radius, [&](const Corner& corner, const Corner& next) {
    if (none(walked < next.x)) return;
    const Line ground{corner.y, (next.y - corner.y) / (next.x - corner.x)};
    const Interval<V> offsets = UnderLine<V>(circle, corner.x, ground.y, ground.slope).offsets;
    const V from = max(circle.xc + offsets.from, V(corner.x));
    const V to = min(circle.xc + offsets.to, V(next.x));
    const MaskOf<V> under = from < to && walked < to;
    const MaskOf<V> begins = under && arc.left == far;
    arc.left = select(begins, from, arc.left);
    arc.right = select(under, to, arc.right);
    mass.left_y = select(begins, ground.y + ground.slope * (from - corner.x), mass.left_y);
    mass.right_y = select(under, ground.y + ground.slope * (to - corner.x), mass.right_y);
    MaskOf<V> goes_on = under && to == next.x;
    if (next.turn > 0) {
      goes_on =
          goes_on && next.y - circle.yc + circle.drop(next.x - circle.xc) > contact_tolerance * model.scale;
    }
    walked = select(arc.left < far && !goes_on, V(far), walked);
  });
  return mass;
}

template <class V, class Model>
HOTLOOP_INLINE V status_of(const Model& model, const Mass<V>& mass) {
  const Arc<V>& arc = mass.arc;
  const V cover =
      max(mass.left_y + arc.drop(arc.left - arc.xc), mass.right_y + arc.drop(arc.right - arc.xc)) - arc.yc;
  Outcome<V> verdict{0.0, 0.0};
  const V length = sqrt((arc.right - arc.left) * (arc.right - arc.left) + mass.fall() * mass.fall());
  verdict.reject(!(arc.left < arc.right && length > 0.999 * shortest_slide * model.scale),
                 Status::misses_ground);
  verdict.reject(cover > 1e-4 * length + 1e-7 * arc.radius, Status::open_ended);
  return verdict.status;
}

template <class V>
struct Answer {
  Arc<V> arc;
  Outcome<V> outcome;
  V stretches = 0.0;
  V cut = 0.0;  ///< 1 if the base cuts the arc off.
};

template <class V, class Model>
HOTLOOP_INLINE MaskOf<V> is_cut(const Model& model, const Arc<V>& arc) {
  return arc.left < arc.xc && arc.xc < arc.right &&
         arc.yc - arc.radius < model.base - contact_tolerance * model.scale;
}

/// The main mass is the one whose ends differ most in height. If the method fails on it, the circle has no
/// factor, since that of a small mass elsewhere would mislead.
template <class V, class Model>
HOTLOOP_INLINE Answer<V> solve_circle(const Model& model, const Trial& trial, const Arc<V>& circle) {
  Answer<V> best{circle, {far, 1.0}};
  V main_fall = -1.0;
  V main_status = code(Status::misses_ground);
  for (V after = select(circle.left < circle.right, V(-far), V(far)); any(after < far);) {
    const Mass<V> mass = next_mass(model, circle, after);
    const MaskOf<V> found = mass.arc.left < mass.arc.right;
    after = select(found, mass.arc.right, V(far));
    if (none(found)) break;

    V status = status_of(model, mass);
    const MaskOf<V> closed = status == code(Status::ok);
    const auto solve = [&](auto surface, const MaskOf<V>& wanted) {
      if (none(wanted)) return;
      surface = only(surface, wanted);
      const Outcome<V> outcome = solve_surface(model, trial, surface, model.slices);
      status = select(wanted, outcome.status, status);
      const MaskOf<V> lower = outcome.ok() && outcome.factor < best.outcome.factor;
      const auto take = [&](V& kept, const V& value) { kept = select(lower, value, kept); };
      take(best.cut, V(surface.shape == SlipShape::cut_circle ? 1.0 : 0.0));
      take(best.arc.left, surface.left);
      take(best.arc.right, surface.right);
      take(best.outcome.factor, outcome.factor);
      take(best.outcome.direction, outcome.direction);
      take(best.outcome.tan_theta, outcome.tan_theta);
      take(best.outcome.correction, outcome.correction);
      take(best.outcome.crack_depth, outcome.crack_depth);
    };
    const MaskOf<V> cut = is_cut(model, mass.arc);
    solve(mass.arc, closed && !cut);
    solve(CutArc<V>{mass.arc}, closed && cut);
    const V fall = mass.fall();
    best.stretches +=
        select(status != code(Status::misses_ground) && status != code(Status::not_driven), 1.0, 0.0);
    const MaskOf<V> is_main = status != code(Status::misses_ground) &&
                              (fall > main_fall || (fall == main_fall && status == code(Status::ok)));
    main_fall = select(is_main, fall, main_fall);
    main_status = select(is_main, status, main_status);
  }
  const MaskOf<V> unsolved =
      main_status == code(Status::low_m_alpha) || main_status == code(Status::not_converged);
  best.outcome.status = select(unsolved || best.outcome.factor == far, main_status, V(code(Status::ok)));
  return best;
}

template <class V, class Model>
__attribute__((noinline)) HOTLOOP_FUNCTION Answer<V> solve_given(const Model& model, const Trial& trial,
                                                                 const V& xc, const V& yc, const V& radius) {
  const Arc<V> circle{
      {model.frame.sign * (xc - model.frame.origin.x), yc - model.frame.origin.y, radius, -far, far}};
  return solve_circle(model, trial, only(circle, radius > 0.0 && radius + abs(xc) + abs(yc) < 1e30));
}

/// Many circles in one section: a circle in each lane.
template <class Exec>
struct SolveCircles {
  using V = typename Model<Exec>::V;
  static constexpr int lanes = Model<Exec>::lanes;
  static constexpr int per_group = tuned<Exec>(2048, 512);
  static constexpr int steps = tuned<Exec>(8, 4);  ///< Bins along each of three axes.
  static constexpr int bins = steps * steps * steps;

  struct Order {
    std::uint16_t row[per_group];
    std::int32_t bin[per_group];
    std::uint16_t start[bins + 1];
  };

  Model<Exec> model;
  ViewOf<Exec, const double, 2> circles;
  ViewOf<Exec, double> factors;
  ViewOf<Exec, Counts> counts;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index first = item * per_group;
    const Index rest = static_cast<Index>(factors.extent(0)) - first;
    const int size = rest < per_group ? static_cast<int>(rest) : per_group;
    Order& order = *group.template scratch<Order>();
    sort_by_likeness(group, first, size, order);

    Counts tried;
    for (int place = group.rank() * lanes; place < size; place += group.size() * lanes) {
      const int used = size - place < lanes ? size - place : lanes;
      const auto row = [&](int lane) { return first + order.row[place + (lane < used ? lane : 0)]; };
      const auto column = [&](int j) { return V::generate([&](int lane) { return circles(row(lane), j); }); };
      const Outcome<V> outcome = solve_given(model, Trial{}, column(0), column(1), column(2)).outcome;
      const V factor = select(outcome.ok(), outcome.factor, V(Slip::none));
      for (int lane = 0; lane < used; ++lane) factors(row(lane)) = factor[lane];
      count(outcome, used, tried);
    }
    tried = group.sum(tried);
    if (group.rank() == 0) counts(item) = tried;
  }

 private:
  // All lanes go through every panel that any of them needs, so a pack is quickest if its circles are alike.
  // This is a counting sort into a grid of bins over the circle's lowest point and its radius.
  template <class Group>
  HOTLOOP_INLINE void sort_by_likeness(const Group& group, Index first, int size, Order& order) const {
    const auto place = [&](int i, int axis) {
      return axis == 0 ? circles(first + i, 1) - circles(first + i, 2)
                       : circles(first + i, axis == 1 ? 0 : 2);
    };
    double low[3], scale[3];
    for (int axis = 0; axis < 3; ++axis) {
      double high = -far;
      low[axis] = far;
      for (int i = 0; i < size; i += 16) {
        low[axis] = place(i, axis) < low[axis] ? place(i, axis) : low[axis];
        high = place(i, axis) > high ? place(i, axis) : high;
      }
      scale[axis] = steps / (high - low[axis]);
    }
    for (int i = group.rank() * lanes; i < size; i += group.size() * lanes) {
      Lanes<std::int32_t, lanes> bin = 0;
      HOTLOOP_UNROLL for (int axis = 0; axis < 3; ++axis) {
        const V at = V::generate([&](int lane) { return place(i + lanes <= size ? i + lane : i, axis); });
        const auto step = cast<std::int32_t>(min(max((at - low[axis]) * scale[axis], 0), steps - 1));
        // Every other row of bins runs backwards, so that each bin follows a neighbour.
        bin = bin * steps + (step ^ (-(bin & 1) & (steps - 1)));
      }
      bin.store(order.bin + i);
    }
    group.barrier();
    if (group.rank() == 0) {
      for (std::uint16_t& start : order.start) start = 0;
      for (int i = 0; i < size; ++i) ++order.start[order.bin[i] + 1];
      for (int c = 1; c < bins; ++c) order.start[c] += order.start[c - 1];
      for (int i = 0; i < size; ++i) order.row[order.start[order.bin[i]]++] = i;
    }
    group.barrier();
  }
};

/// One circle in many trials: a trial in each lane.
template <class Exec>
struct SolveTrials {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  Circle circle;
  ViewOf<Exec, Slip> slips;

  HOTLOOP_FUNCTION void operator()(Index item, Counts& tried) const {
    constexpr int lanes = Model<Exec>::lanes;
    const Index first = item * lanes;
    const Trial trial{first, model.trials - first < lanes ? static_cast<int>(model.trials - first) : lanes};
    const Answer<V> answer = solve_given(model, trial, V(circle.xc), V(circle.yc), V(circle.radius));
    write_slips(model, trial, answer.arc, answer.outcome, answer.cut == 0.0, &slips(first));
    if (any(answer.cut > 0.0))
      write_slips(model, trial, CutArc<V>{answer.arc}, answer.outcome, answer.cut > 0.0, &slips(first));
    for (int lane = 0; lane < trial.count; ++lane)
      slips(first + lane).one_of_several = answer.stretches[lane] > 1;
    count(answer.outcome, trial.count, tried);
  }
};

}  // namespace hotloop::slope::detail
