#pragma once

// The refinement of polylines, by differential evolution (Storn and Price, 1997). Its steps are differences
// between good outlines, so they take the scale of each coordinate and run along creases, such as the roof of
// a seam. With this many coordinates, learning a covariance as the search for circles does would take longer
// than the whole search may.

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/outlines.hpp"

namespace hotloop::slope::detail {

struct Population {
  static constexpr int size = 16;
  double place[Outline::axes][size];
  double score[size];
};

/// One round of refinement. Each of the best seeds gets a new population.
struct Round {
  int seeds;
  int axes;  ///< How many of an outline's may change.
  double spread;
  int generations;  ///< The most.
  int slices;
  double alike;  ///< Afterwards, seeds whose slides are this near count as one.
};

/// The lowest outline with a solution that a local search has met.
struct Solved {
  double score = far;
  double over_fallback = 0;

  HOTLOOP_INLINE void keep_lower(const Solved& other) {
    if (other.score < score || (other.score == score && other.over_fallback < over_fallback)) *this = other;
  }
};

/// The nearest factor of the polylines that have no solution, and do not slide against `direction`.
template <class V>
HOTLOOP_INLINE V nearest_of(const Outcome<V>& outcome, const V& direction) {
  return select(!outcome.ok() && outcome.direction * direction >= 0.0, outcome.nearest, V(far));
}

/// The lowest factors by other measures that a search has met. They cast doubt on a higher minimum.
struct Doubts {
  double by_janbu = far;
  double nearest = far;

  template <class V>
  HOTLOOP_INLINE void note(const Outcome<V>& outcome, const V& direction) {
    const V fallback = select(outcome.direction * direction >= 0.0, outcome.fallback, V(far));
    const V unsolved = nearest_of(outcome, direction);
    for (int lane = 0; lane < V::size; ++lane) {
      if (fallback[lane] < by_janbu) by_janbu = fallback[lane];
      if (unsolved[lane] < nearest) nearest = unsolved[lane];
    }
  }

  HOTLOOP_INLINE void merge_into(Doubts& shared) const {
    Kokkos::atomic_fetch_min(&shared.by_janbu, by_janbu);
    Kokkos::atomic_fetch_min(&shared.nearest, nearest);
  }
};

/// A local search from one seed, with the members of a population across the lanes of a group.
template <class Exec>
struct Evolve : Search<Exec, Outline::axes> {
  using V = typename Model<Exec>::V;
  using Best = Seed<Outline::axes>;
  static constexpr int size = Population::size;

  ViewOf<Exec, Doubts> doubts{};  ///< By trial.
  double near_handicap = far;  ///< With which a polyline without a solution competes by its nearest factor.
  Round round{};
  ViewOf<Exec, const Solved> solved_before{};  ///< By trial and seed of the last round.
  ViewOf<Exec, Solved> solved_now{};

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / round.seeds};
    const Index slot = item % round.seeds;
    Best best = this->seeds(trial.first, slot);
    if (group.rank() == 0) solved_now(item) = Solved();
    if (best.factor == far) return;
    const double handicap = handicap_of(trial);
    Solved solved;
    Doubts met;
    Population* populations = group.template scratch<Population>();
    Counts tried;
    for (int age = 0; age < round.generations; ++age) {
      Population& next = populations[age % 2];
      const std::uint64_t key = Random(round.seeds, slot * round.generations + age).bits();
      for (int first = group.rank() * V::size; first < size; first += group.size() * V::size) {
        const Outcome<V> outcome =
            breed(trial, best, age == 0 ? nullptr : &populations[1 - age % 2], key, handicap, first, next);
        count(outcome, V::size, tried);
        met.note(outcome, V(best.direction));
        const V score = score_of(outcome, best.direction);
        for (int lane = 0; lane < V::size; ++lane) {
          if (outcome.status_of(lane) == Status::ok)
            solved.keep_lower(
                {score[lane], outcome.factor[lane] / std::fmax(outcome.fallback[lane], least_factor)});
        }
      }
      group.barrier();
      if (keep_best(next, best) && age > 0) break;
    }
    met.merge_into(doubts(trial.first));
    tried = group.sum(tried);
    const double lowest = group.min(solved.score);
    solved = {lowest, group.min(solved.score == lowest ? solved.over_fallback : far)};
    if (group.rank() != 0) return;
    solved_now(item) = solved;
    this->seeds(trial.first, slot) = best;
    this->counts(trial.first, slot) += tried;
  }

 private:
  /// Where a seam bends sharply, a rigorous factor can be half as high again as Janbu's. With too small a
  /// handicap, the search would leave the minimum for its neighbours that have no solution.
  [[nodiscard]] HOTLOOP_INLINE double handicap_of(const Trial& trial) const {
    const Index per_trial = static_cast<Index>(solved_before.extent(0)) / this->model.trials;
    Solved lowest;
    for (Index i = 0; i < per_trial; ++i) lowest.keep_lower(solved_before(trial.first * per_trial + i));
    return std::fmax(1.2 * lowest.over_fallback, double{least_handicap});
  }

  [[nodiscard]] HOTLOOP_INLINE double spread_of(const Best& best, int axis) const {
    if (axis < 2) return best.place[1] - best.place[0];
    if (Outline::is_along(axis)) return axis < Outline::trapezoid_axes ? 1 : 2;
    return axis < Outline::trapezoid_axes && best.floor > 0 ? 0.15 : 0.4;
  }

  /// The first member is the best outline itself.
  HOTLOOP_INLINE void scatter(const Best& best, Random& random, int member, double* place) const {
    const double spread = member == 0 ? 0 : round.spread * (member % 2 == 0 ? 2 : 0.7);
    for (int axis = 0; axis < round.axes; ++axis)
      place[axis] += spread * spread_of(best, axis) * (random.uniform() - random.uniform());
  }

  /// Five axes in eight move towards the best of four members, and along the difference between two others.
  HOTLOOP_INLINE void cross(const Best& best, const Population& parents, Random& random, int member,
                            double* place) const {
    const int a = static_cast<int>(random.below(size));
    const int b = static_cast<int>((a + 1 + random.below(size - 1)) % size);
    int leader = static_cast<int>(random.below(size));
    for (int i = 0; i < 3; ++i) {
      const int rival = static_cast<int>(random.below(size));
      if (parents.score[rival] < parents.score[leader]) leader = rival;
    }
    // An outline without a factor has nothing to pass on.
    const bool is_lost = parents.score[member] == far;
    const double weight = random.uniform(0.4, 0.9) * (parents.score[a] <= parents.score[b] ? 1 : -1);
    std::uint64_t changes = random.bits();
    for (int axis = 0; axis < round.axes; ++axis, changes >>= 3) {
      const double* row = parents.place[axis];
      const double own = is_lost ? best.place[axis] : row[member];
      const double lead = parents.score[leader] == far ? best.place[axis] : row[leader];
      place[axis] =
          (changes & 7) < 5 ? own + std::abs(weight) * (lead - own) + weight * (row[a] - row[b]) : own;
    }
  }

  HOTLOOP_INLINE Outcome<V> breed(const Trial& trial, const Best& best, const Population* parents,
                                  std::uint64_t key, double handicap, int first, Population& next) const {
    double child[V::size][Outline::axes];
    for (int lane = 0; lane < V::size; ++lane) {
      Random random(key, first + lane);
      double* place = child[lane];
      for (int axis = 0; axis < Outline::axes; ++axis) place[axis] = best.place[axis];
      parents == nullptr ? scatter(best, random, first + lane, place)
                         : cross(best, *parents, random, first + lane, place);
      // A minimum often has an end exactly on a stop, so half of the children do not move past one.
      for (int axis = 0; axis < 2; ++axis) {
        if ((random.bits() & 1) == 0) continue;
        const Range reach = this->between_stops(best.place[axis]);
        place[axis] = std::fmin(std::fmax(place[axis], reach.from), reach.to);
      }
    }
    V place[Outline::axes];
    for (int axis = 0; axis < Outline::axes; ++axis) {
      place[axis] = within(V::generate([&](int lane) { return child[lane][axis]; }),
                           axis < 2 ? this->limits(best, axis) : Outline::limits(axis));
    }
    const Outcome<V> outcome = Outline::solve(this->model, trial, place, best.floor, true, round.slices);
    V score = min(score_of(outcome, best.direction, handicap),
                  near_handicap * nearest_of(outcome, V(best.direction)));
    if (parents != nullptr) {
      const MaskOf<V> survives = V::load(parents->score + first) < score;
      score = min(score, V::load(parents->score + first));
      for (int axis = 0; axis < Outline::axes; ++axis)
        place[axis] = select(survives, V::load(parents->place[axis] + first), place[axis]);
    }
    score.store(next.score + first);
    for (int axis = 0; axis < Outline::axes; ++axis) place[axis].store(next.place[axis] + first);
    return outcome;
  }

  /// Returns whether the population is flat. Every thread does all of this, so nothing has to be shared.
  HOTLOOP_INLINE bool keep_best(const Population& population, Best& best) const {
    int lowest = 0;
    double highest = 0;
    for (int i = 0; i < size; ++i) {
      if (population.score[i] < population.score[lowest]) lowest = i;
      highest = std::fmax(highest, population.score[i]);
    }
    best.factor = population.score[lowest];
    for (int axis = 0; axis < Outline::axes; ++axis) best.place[axis] = population.place[axis][lowest];
    return highest - best.factor <= 2e-4 * best.factor;
  }
};

}  // namespace hotloop::slope::detail
