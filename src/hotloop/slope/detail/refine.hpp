#pragma once

// The second half of the search: refine each seed, and keep the best.

#include "hotloop/slope/detail/seeds.hpp"
#include "hotloop/slope/detail/strategy.hpp"

namespace hotloop::slope::detail {

/// One round of refinement.
struct Round {
  int seeds;        ///< How many of the best go on.
  double spread;    ///< At the start, as a share of the window's length.
  int generations;  ///< At most.
  /// A run ends once a generation's better half is this close together, relative to the factor.
  double flatness;
  int runs =
      1;  ///< At most. A seed starts afresh from its best circle until three runs in a row gain nothing.
  double alike = 0.02;  ///< Of the slides that it ends on, those this near are the same.
};

struct Generation {
  double place[3][Strategy::population];
  double score[Strategy::population];
};

template <class V>
HOTLOOP_INLINE V within(const V& x, const Range& range) {
  return min(max(x, V(range.from)), V(range.to));
}

/// What the searches from a seed work on.
template <class Exec>
struct Refinement {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  ViewOf<Exec, const double> stops;
  ViewOf<Exec, const double> normals;  ///< By generation, axis and sample.
  ViewOf<Exec, Seed> seeds;
  ViewOf<Exec, Counts> counts;
  Range entry, exit;
  int per_search;

  [[nodiscard]] HOTLOOP_INLINE const double* draws(int generation) const {
    return &normals(generation * 3 * Strategy::population % normals.extent_int(0));
  }

  [[nodiscard]] HOTLOOP_INLINE Range limits(const Seed& seed, int axis) const {
    return axis == 2 ? Range{0, 1} : ((seed.direction < 0) == (axis == 0) ? entry : exit);
  }

  /// The stops on either side of a station; both are the station if it is a stop.
  [[nodiscard]] HOTLOOP_INLINE Range between_stops(double station) const {
    const int after = first_where(0, stops.extent_int(0) - 1, [&](int i) { return stops(i) >= station; });
    return {stops(after) <= station || after == 0 ? stops(after) : stops(after - 1), stops(after)};
  }

  HOTLOOP_INLINE Outcome<V> solve(const Trial& trial, const Seed& seed, const V (&place)[3],
                                  Counts& tally) const {
    const Arc<V> arc = arc_of(model, Candidate<V>{place[0], place[1], place[2], 1.0 * seed.floor}, false);
    const Outcome<V> outcome = solve_arc(model, trial, arc, model.slices);
    count(outcome, V::size, tally);
    return outcome;
  }
};

/// A local search from one seed, with a generation's samples across the lanes of a group.
template <class Exec>
struct Refine : Refinement<Exec> {
  using V = typename Model<Exec>::V;
  static constexpr int population = Strategy::population;

  Round round;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / round.seeds};
    const Index slot = trial.first * this->per_search + item % round.seeds;
    Seed best = this->seeds(slot);
    if (best.factor == far) return;
    best.factor = far;  // The survey's slices were coarser.
    Counts tally;
    for (int run = 0, idle = 0; run < round.runs && idle < 3; ++run) {
      const double before = best.factor;
      evolve(group, trial, run, best, tally);
      idle = best.factor < before * (1 - 2e-5) ? 0 : idle + 1;
    }
    tally = sum_over(group, tally);
    if (group.rank() != 0) return;
    this->seeds(slot) = best;
    this->counts(slot) += tally;
  }

 private:
  template <class Group>
  HOTLOOP_INLINE void evolve(const Group& group, const Trial& trial, int run, Seed& best,
                             Counts& tally) const {
    const double share = round.spread * (run % 3 == 0 ? 1 : (run % 3 == 1 ? 0.2 : 3));
    const double spread = share * (best.place[1] - best.place[0]);
    Strategy strategy{{best.place[0], best.place[1], best.place[2]}, {{spread}, {0, spread}, {0, 0, share}}};
    Generation& generation = *group.template scratch<Generation>();
    for (int age = 0, calm = 0; age < round.generations && calm < 2; ++age) {
      const double* draws = this->draws(age + 7 * run);
      for (int first = group.rank() * V::size; first < population; first += group.size() * V::size) {
        try_samples(trial, best, strategy, draws + first, first, generation, tally);
      }
      group.barrier();
      calm = learn(generation, strategy, best) ? calm + 1 : 0;
      group.barrier();
    }
  }

  HOTLOOP_INLINE void try_samples(const Trial& trial, const Seed& best, const Strategy& strategy,
                                  const double* row, int first, Generation& generation, Counts& tally) const {
    const V normal[3] = {V::load(row), V::load(row + population), V::load(row + 2 * population)};
    const V sample = V::iota() + first;
    V place[3];
    for (int axis = 0; axis < 3; ++axis) {
      V x = strategy.coordinate(axis, normal);
      if (axis < 2) {
        // Minima often have an end exactly on a stop, so half of the samples halt at the first that they
        // meet.
        const Range reach = this->between_stops(best.place[axis]);
        const auto halts =
            V::generate([&](int lane) { return 1.0 * (((first + lane) >> (axis + 1)) & 1); }) > 0.0;
        x = select(halts, within(x, reach), x);
      }
      if (best.factor == far) x = select(sample == 0.0, V(best.place[axis]), x);
      place[axis] = within(x, this->limits(best, axis));
      place[axis].store(&generation.place[axis][first]);
    }
    score_of(this->solve(trial, best, place, tally), best.direction).store(&generation.score[first]);
  }

  // Every thread of the group does the same here, which saves sharing the outcome. True if the generation is
  // flat.
  HOTLOOP_INLINE bool learn(const Generation& generation, Strategy& strategy, Seed& best) const {
    int order[population];
    for (int i = 0; i < population; ++i) {
      int rank = 0;
      for (int j = 0; j < i; ++j) rank += generation.score[j] <= generation.score[i] ? 1 : 0;
      for (int j = i + 1; j < population; ++j) rank += generation.score[j] < generation.score[i] ? 1 : 0;
      order[rank] = i;
    }
    double parents[Strategy::parents][3];
    int valid = 0;
    for (; valid < Strategy::parents && generation.score[order[valid]] < far; ++valid) {
      for (int axis = 0; axis < 3; ++axis) parents[valid][axis] = generation.place[axis][order[valid]];
    }
    if (valid == 0 && best.factor == far) {
      // A seed from another method may lie well outside the circles that have a solution.
      strategy.widen(1.4);
      return false;
    }
    strategy.learn(parents, valid);
    const bool improved = generation.score[order[0]] < best.factor;
    if (improved) best.factor = generation.score[order[0]];
    for (int axis = 0; axis < 3; ++axis) {
      if (improved) best.place[axis] = parents[0][axis];
      if (valid == 0) strategy.mean[axis] = best.place[axis];
    }
    return valid > 0 &&
           generation.score[order[population / 2 - 1]] - best.factor <= round.flatness * best.factor;
  }
};

/// Sorts the seeds of a trial by factor, with those last that have found the same slide as a better one.
template <class Exec>
struct RankSeeds {
  ViewOf<Exec, Seed> seeds;
  int per_search;
  int refined;
  double alike;  ///< As a share of a slide's size.

  HOTLOOP_FUNCTION void operator()(Index trial) const {
    Seed* list = &seeds(trial * per_search);
    for (int i = 1; i < refined; ++i) {
      const Seed seed = list[i];
      list[i].factor = far;
      insert_sorted(seed, list, i + 1);
    }
    int kept = 1;
    for (int i = 1; i < refined; ++i) {
      const Seed seed = list[i];
      list[i].factor = far;
      bool repeats = false;
      for (int j = 0; j < kept; ++j) repeats = repeats || same_slide(seed, list[j]);
      if (!repeats) list[kept++] = seed;
    }
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE bool same_slide(const Seed& a, const Seed& b) const {
    const double apart = std::abs(a.place[0] - b.place[0]) + std::abs(a.place[1] - b.place[1]);
    return a.floor == b.floor &&
           apart / (a.place[1] - a.place[0]) + std::abs(a.place[2] - b.place[2]) < alike;
  }
};

/// Puts the best seeds of another search after as many of a trial's own.
template <class Exec>
struct AdoptSeeds {
  ViewOf<Exec, Seed> seeds;
  ViewOf<Exec, const Seed> others;
  int per_search;
  int count;

  HOTLOOP_FUNCTION void operator()(Index trial) const {
    const Index first = trial * per_search;
    for (int i = 0; i < count; ++i) seeds(first + count + i) = others(first + i);
  }
};

template <class Exec>
struct WriteCritical {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  ViewOf<Exec, const Seed> seeds;
  ViewOf<Exec, Counts> counts;
  ViewOf<Exec, Counts> totals;
  ViewOf<Exec, Slip> slips;
  int per_search;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    Counts tally;
    for (int i = 0; i < per_search; ++i) tally += counts(item * per_search + i);
    totals(item) = tally;
    const Seed& best = seeds(item * per_search);
    if (best.factor == far) {
      const Status rejected =
          tally.low_m_alpha > tally.not_converged ? Status::low_m_alpha : Status::not_converged;
      slips(item) = Slip();
      slips(item).status = tally.low_m_alpha + tally.not_converged > 0 ? rejected : Status::not_driven;
      return;
    }
    const Arc<V> arc = arc_of(model, best.candidate<V>(), false);
    write_slips(model, Trial{item}, Answer<V>{arc, solve_arc(model, Trial{item}, arc, model.slices)},
                &slips(item));
  }
};

/// Notes Bishop's minimum beside Spencer's, and whether Spencer's method could have found it.
template <class Exec>
struct CompareWithBishop {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  ViewOf<Exec, const Seed> bishop_seeds;
  ViewOf<Exec, Slip> slips;
  int per_search;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const Seed& best = bishop_seeds(item * per_search);
    if (best.factor == far || slips(item).status != Status::ok) return;
    const Arc<V> arc = arc_of(model, best.candidate<V>(), false);
    slips(item).bishop_factor = best.factor;
    slips(item).unsolved_at_bishop = none(solve_arc(model, Trial{item}, arc, model.slices).ok());
  }
};

}  // namespace hotloop::slope::detail
