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
  double spread;
  int generations;  ///< The most.
  int slices;
  double alike;              ///< Afterwards, seeds whose slides are this near count as one.
  int axes = Outline::axes;  ///< How many of an outline's may change.
  /// The seeds come in pairs, of which the second prefers roots. These may lie on islands, near a minimum of
  /// `janbu_sheared` that would draw a search away from them.
  bool has_twins = false;
};

/// The two methods differ by about this much where both are right. So `janbu_sheared` stands in for a
/// rigorous method only if it is lower by more.
inline constexpr double sheared_handicap = 1.03;

/// A shortfall counts against a root, which leads a search back to the sound ones.
template <class Number>
HOTLOOP_INLINE Number root_score(const Number& factor, const Number& shortfall) {
  return factor + 3.0 * shortfall;
}

/// A polyline without a sound root must not pass for safe, so each also competes with its factor by
/// `janbu_sheared`.
template <class V>
HOTLOOP_INLINE V outline_score(const Outcome<V>& outcome, int direction, double handicap) {
  const V by_shear = select(outcome.direction * direction >= 0.0, handicap * outcome.sheared, V(far));
  return min(min(root_score(score_of(outcome, direction), shortfall_of(outcome)), by_shear), V(far));
}

/// A local search from one seed, with the members of a population across the lanes of a group.
template <class Exec>
struct Evolve : Search<Exec, Outline::axes> {
  using V = typename Model<Exec>::V;
  using Best = Seed<Outline::axes>;
  static constexpr int size = Population::size;

  Round round{};

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / round.seeds};
    const Index slot = item % round.seeds;
    Best best = this->seeds(trial.first, slot);
    if (best.factor == far) return;
    Population* populations = group.template scratch<Population>();
    const double handicap = round.has_twins && slot % 2 == 1 ? 1.3 : sheared_handicap;
    Counts tried;
    for (int age = 0; age < round.generations; ++age) {
      Population& next = populations[age % 2];
      const std::uint64_t key = Random(round.seeds, slot * round.generations + age).bits();
      for (int first = group.rank() * V::size; first < size; first += group.size() * V::size) {
        const Outcome<V> outcome =
            breed(trial, best, age == 0 ? nullptr : &populations[1 - age % 2], key, first, handicap, next);
        count(outcome, V::size, tried);
      }
      group.barrier();
      if (keep_best(next, best) && age > 0) break;
    }
    tried = group.sum(tried);
    if (group.rank() != 0) return;
    this->seeds(trial.first, slot) = best;
    this->counts(trial.first, slot) += tried;
  }

 private:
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
    const double weight = random.uniform(0.45, 1) * (parents.score[a] <= parents.score[b] ? 1 : -1);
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
                                  std::uint64_t key, int first, double handicap, Population& next) const {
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
    V score = outline_score(outcome, best.direction, handicap);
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

/// Makes pairs of the best seeds, up to a count. In place of one that is far behind, the one before serves
/// again.
template <class Exec, class Seeds>
void make_twins(const Exec& exec, const Seeds& seeds, int count) {
  const auto copy = KOKKOS_LAMBDA(Index trial) {
    int last = 0;
    while (last + 1 < count / 2 && seeds(trial, last + 1).factor < 1.15 * seeds(trial, 0).factor) ++last;
    for (int i = count - 1; i > 0; --i) seeds(trial, i) = seeds(trial, i / 2 < last ? i / 2 : last);
  };
  for_each(exec, "hotloop::slope::make_twins", seeds.extent_int(0), copy);
}

}  // namespace hotloop::slope::detail
