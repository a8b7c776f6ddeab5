#pragma once

// Spencer's lowest circles often lie in a small region that is surrounded by circles without a solution,
// where an evolution strategy has nothing to follow. But Bishop's factor is known there, and is near
// Spencer's wherever that exists. So a random search need cover only the circles whose Bishop's factor is
// under the lowest so far.

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/refine.hpp"

namespace hotloop::slope::detail {

/// Each lane of a group is a *walker*. It takes random steps among those circles until it meets one with a
/// solution, and from then on only steps that lower the factor. Groups start from the best seeds of both
/// methods.
template <class Exec>
struct RandomSearch : LocalSearch<Exec> {
  using V = typename Model<Exec>::V;
  static constexpr int from_bishop = 4;
  static constexpr int groups = from_bishop + 2;
  static constexpr int steps = 256;

  ViewOf<Exec, const CircleSeed, 2> bishop_seeds;
  int kept;  ///< What the groups find goes after this many of a trial's seeds.

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index trial = item / groups;
    const int number = static_cast<int>(item % groups);
    const double lowest = this->seeds(trial, 0).factor;
    const double ceiling = 1.01 * lowest;  // Spencer's factor may be a little under Bishop's.
    CircleSeed best;
    Counts tried;
    if (bishop_seeds(trial, 0).factor < 0.999 * lowest) {
      for (int first = group.rank() * V::size; first < Strategy::population; first += group.size() * V::size)
        walk(Trial{trial}, number, start_of(trial, number, ceiling), ceiling, first, best, tried);
    }
    tried = group.sum(tried);
    const double factor = group.min(best.factor);
    if (group.rank() != group.min(best.factor == factor ? group.rank() : group.size())) return;
    this->seeds(trial, kept + number) = factor < lowest ? best : CircleSeed();
    this->counts(trial, kept + number) += tried;
  }

 private:
  /// The factor of the result is Spencer's, so a seed of Bishop's gets `far`.
  [[nodiscard]] HOTLOOP_INLINE CircleSeed start_of(Index trial, int number, double ceiling) const {
    if (number >= from_bishop && this->seeds(trial, 0).factor < far) return this->seeds(trial, 0);
    CircleSeed start = bishop_seeds(trial, number);
    if (start.factor == far || start.factor > ceiling) start = bishop_seeds(trial, 0);
    start.factor = far;
    return start;
  }

  HOTLOOP_INLINE void walk(const Trial& trial, int number, const CircleSeed& start, double ceiling, int first,
                           CircleSeed& best, Counts& tried) const {
    Random random(0, number);
    V place[3] = {start.place[0], start.place[1], start.place[2]};
    V score = start.factor;
    for (int step = 0; step < steps; ++step) {
      const double* normals = this->draws(step + 7 * number) + first;
      V next[3];
      for (int axis = 0; axis < 3; ++axis) {
        const V size = axis < 2 ? place[1] - place[0] : V(1.0);
        const V x =
            moved(place[axis], size * V::load(normals + axis * Strategy::population), axis < 2, random);
        next[axis] = within(x, this->limits(start, axis));
      }
      const Outcome<V> outcome = this->solve(trial, start, next, tried);
      const V next_score = score_of(outcome, start.direction);
      const MaskOf<V> unsolved =
          outcome.status == code(Status::not_converged) || outcome.status == code(Status::low_m_alpha);
      const MaskOf<V> goes = outcome.factor < ceiling && (next_score < score || (unsolved && score == far));
      for (int axis = 0; axis < 3; ++axis) place[axis] = select(goes, next[axis], place[axis]);
      score = select(goes, next_score, score);
    }
    for (int i = 0; i < V::size; ++i) {
      if (score[i] < best.factor)
        best = {score[i], {place[0][i], place[1][i], place[2][i]}, start.floor, start.direction};
    }
  }

  /// Each axis draws the size of its step by itself, because a region is often narrow along just one. Such a
  /// region tends to lie next to a stop, so one step in six of an end does not move past one.
  HOTLOOP_INLINE V moved(const V& from, const V& stride, bool is_end, Random& random) const {
    const V to = from + stride * (1.0 / (2 << random.below(10)));
    if (!is_end || random.below(6) != 0) return to;
    return V::generate([&](int lane) {
      const Range reach = this->between_stops(from[lane]);
      return std::fmin(std::fmax(to[lane], reach.from), reach.to);
    });
  }
};

}  // namespace hotloop::slope::detail
