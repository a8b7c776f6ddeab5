#pragma once

// Spencer's lowest circles often lie on an island or a sliver among circles that have no solution, where a
// strategy finds nothing to follow. But Bishop's factor is known there, and is near Spencer's wherever that
// exists. So only the circles that Bishop's method puts under the lowest factor so far need be searched.

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/refine.hpp"

namespace hotloop::slope::detail {

/// A walker in each lane of a group roams over those circles at random until it meets one with a solution,
/// and from there only goes down. Groups set out from Bishop's best seeds and from Spencer's best one.
template <class Exec>
struct Wander : Refinement<Exec> {
  using V = typename Model<Exec>::V;
  static constexpr int from_bishop = 4;
  static constexpr int groups = from_bishop + 2;
  static constexpr int steps = 256;

  ViewOf<Exec, const Seed> bishop_seeds;
  int kept;  ///< What the groups find goes after this many of a trial's seeds.

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / groups};
    const int number = static_cast<int>(item % groups);
    const Index first_seed = trial.first * this->per_search;
    const Index slot = first_seed + kept + number;
    const double lowest = this->seeds(first_seed).factor;
    if (group.rank() == 0) this->seeds(slot) = Seed();
    if (bishop_seeds(first_seed).factor >= 0.999 * lowest) return;

    const double ceiling = 1.01 * lowest;  // Spencer's factor may be a little under Bishop's.
    const Seed start = start_of(first_seed, number, ceiling);
    Generation& walkers = *group.template scratch<Generation>();
    Counts tally;
    for (int first = group.rank() * V::size; first < Strategy::population; first += group.size() * V::size)
      walk(trial, number, start, ceiling, first, walkers, tally);
    tally = sum_over(group, tally);
    group.barrier();
    if (group.rank() != 0) return;
    this->counts(slot) += tally;
    int best = 0;
    for (int i = 1; i < Strategy::population; ++i) best = walkers.score[i] < walkers.score[best] ? i : best;
    if (walkers.score[best] >= lowest) return;
    this->seeds(slot) = {walkers.score[best],
                         {walkers.place[0][best], walkers.place[1][best], walkers.place[2][best]},
                         start.floor,
                         start.direction};
  }

 private:
  // Its factor is Spencer's, and so `far` for a seed of Bishop's.
  [[nodiscard]] HOTLOOP_INLINE Seed start_of(Index first_seed, int number, double ceiling) const {
    if (number >= from_bishop && this->seeds(first_seed).factor < far) return this->seeds(first_seed);
    Seed start = bishop_seeds(first_seed + number);
    if (start.factor == far || start.factor > ceiling) start = bishop_seeds(first_seed);
    start.factor = far;
    return start;
  }

  HOTLOOP_INLINE void walk(const Trial& trial, int number, const Seed& start, double ceiling, int first,
                           Generation& walkers, Counts& tally) const {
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
      const Outcome<V> outcome = this->solve(trial, start, next, tally);
      const V next_score = score_of(outcome, start.direction);
      const MaskOf<V> unsolved =
          outcome.status == code(Status::not_converged) || outcome.status == code(Status::low_m_alpha);
      const MaskOf<V> goes = outcome.factor < ceiling && (next_score < score || (unsolved && score == far));
      for (int axis = 0; axis < 3; ++axis) place[axis] = select(goes, next[axis], place[axis]);
      score = select(goes, next_score, score);
    }
    for (int axis = 0; axis < 3; ++axis) place[axis].store(&walkers.place[axis][first]);
    score.store(&walkers.score[first]);
  }

  // Each axis draws a scale of its own, since a sliver is often thin along just one: it has an end a little
  // past a stop.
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
