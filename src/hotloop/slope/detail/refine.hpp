#pragma once

// The second half of the search: refine each seed, and keep the best.

#include "hotloop/slope/detail/seeds.hpp"
#include "hotloop/slope/detail/strategy.hpp"

namespace hotloop::slope::detail {

/// One stage of refinement. Each of the best seeds gets one or more runs of an evolution strategy.
struct Stage {
  int seeds;
  double spread;    ///< Of the first generation, as a share of the length of the slide.
  int generations;  ///< The most in a run.
  double flatness;  ///< A run ends once the factors of a generation's better half differ by only this share.
  int runs = 1;     ///< The most. Each starts from the best circle so far; three without gain are the last.
  double alike = 0.02;  ///< Afterwards, seeds whose slides are this near count as one.
};

struct Generation {
  double place[3][Strategy::population];
  double score[Strategy::population];
};

template <class V>
HOTLOOP_INLINE V within(const V& x, const Range& range) {
  return min(max(x, V(range.from)), V(range.to));
}

/// What the local searches have in common.
template <class Exec>
struct LocalSearch : Search<Exec> {
  using V = typename Model<Exec>::V;
  using Search<Exec>::model, Search<Exec>::stops, Search<Exec>::normals, Search<Exec>::entry,
      Search<Exec>::exit;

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
                                  Counts& tried) const {
    const Arc<V> arc = arc_of(model, Candidate<V>{place[0], place[1], place[2], 1.0 * seed.floor}, false);
    const Outcome<V> outcome = solve_arc(model, trial, arc, model.slices);
    count(outcome, V::size, tried);
    return outcome;
  }
};

/// A local search from one seed, with a generation's samples across the lanes of a group.
template <class Exec>
struct Refine : LocalSearch<Exec> {
  using V = typename Model<Exec>::V;
  static constexpr int population = Strategy::population;

  Stage stage;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / stage.seeds};
    const Index slot = item % stage.seeds;
    Seed best = this->seeds(trial.first, slot);
    if (best.factor == far) return;
    best.factor = far;  // The survey used fewer slices, so its factor cannot be compared.
    Counts tried;
    for (int run = 0, idle = 0; run < stage.runs && idle < 3; ++run) {
      const double before = best.factor;
      evolve(group, trial, run, best, tried);
      idle = best.factor < before * (1 - 2e-5) ? 0 : idle + 1;
    }
    tried = group.sum(tried);
    if (group.rank() != 0) return;
    this->seeds(trial.first, slot) = best;
    this->counts(trial.first, slot) += tried;
  }

 private:
  template <class Group>
  HOTLOOP_INLINE void evolve(const Group& group, const Trial& trial, int run, Seed& best,
                             Counts& tried) const {
    const double share = stage.spread * (run % 3 == 0 ? 1 : (run % 3 == 1 ? 0.2 : 3));
    const double spread = share * (best.place[1] - best.place[0]);
    Strategy strategy{{best.place[0], best.place[1], best.place[2]}, {{spread}, {0, spread}, {0, 0, share}}};
    Generation& generation = *group.template scratch<Generation>();
    for (int age = 0, calm = 0; age < stage.generations && calm < 2; ++age) {
      const double* draws = this->draws(age + 7 * run);
      for (int first = group.rank() * V::size; first < population; first += group.size() * V::size) {
        try_samples(trial, best, strategy, draws + first, first, generation, tried);
      }
      group.barrier();
      calm = learn(generation, strategy, best) ? calm + 1 : 0;
      group.barrier();
    }
  }

  HOTLOOP_INLINE void try_samples(const Trial& trial, const Seed& best, const Strategy& strategy,
                                  const double* row, int first, Generation& generation, Counts& tried) const {
    const V normal[3] = {V::load(row), V::load(row + population), V::load(row + 2 * population)};
    const V sample = V::iota() + first;
    V place[3];
    for (int axis = 0; axis < 3; ++axis) {
      V x = strategy.coordinate(axis, normal);
      if (axis < 2) {
        // A minimum often has an end exactly on a stop, so half of the samples do not move past one.
        const Range reach = this->between_stops(best.place[axis]);
        const auto halts =
            V::generate([&](int lane) { return 1.0 * (((first + lane) >> (axis + 1)) & 1); }) > 0.0;
        x = select(halts, within(x, reach), x);
      }
      if (best.factor == far) x = select(sample == 0.0, V(best.place[axis]), x);
      place[axis] = within(x, this->limits(best, axis));
      place[axis].store(&generation.place[axis][first]);
    }
    score_of(this->solve(trial, best, place, tried), best.direction).store(&generation.score[first]);
  }

  // Returns whether the generation is flat. Every thread does all of this, so nothing has to be shared.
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
           generation.score[order[population / 2 - 1]] - best.factor <= stage.flatness * best.factor;
  }
};

HOTLOOP_INLINE bool is_same_slide(const Seed& a, const Seed& b, double alike) {
  const double apart = std::abs(a.place[0] - b.place[0]) + std::abs(a.place[1] - b.place[1]);
  return a.floor == b.floor && apart / (a.place[1] - a.place[0]) + std::abs(a.place[2] - b.place[2]) < alike;
}

/// Sorts the first `count` seeds of each trial by factor, and drops those that found a better one's slide.
template <class Exec>
void rank_seeds(const Exec& exec, const ViewOf<Exec, Seed, 2>& seeds, int count, double alike) {
  const auto rank = KOKKOS_LAMBDA(Index trial) {
    for (int i = 1; i < count; ++i) {
      const Seed seed = seeds(trial, i);
      seeds(trial, i).factor = far;
      insert_sorted(seed, &seeds(trial, 0), i + 1);
    }
    for (int i = 1, kept = 1; i < count; ++i) {
      const Seed seed = seeds(trial, i);
      seeds(trial, i).factor = far;
      bool repeats = false;
      for (int j = 0; j < kept; ++j) repeats = repeats || is_same_slide(seed, seeds(trial, j), alike);
      if (!repeats) seeds(trial, kept++) = seed;
    }
  };
  for_each(exec, "hotloop::slope::rank_seeds", seeds.extent_int(0), rank);
}

/// Puts the best `count` seeds of another search after as many of each trial's own.
template <class Exec>
void adopt_seeds(const Exec& exec, const Search<Exec>& search, const Search<Exec>& other, int count) {
  const auto adopt = KOKKOS_LAMBDA(Index trial) {
    for (int i = 0; i < count; ++i) search.seeds(trial, count + i) = other.seeds(trial, i);
  };
  for_each(exec, "hotloop::slope::adopt_seeds", search.model.trials, adopt);
}

/// Writes the slip of each trial's best seed, and sums the counts of all. After a search by Spencer's method
/// it also notes Bishop's minimum, and whether Spencer's method has a solution on that circle.
template <class Exec>
struct WriteCritical : Search<Exec> {
  using V = typename Model<Exec>::V;

  ViewOf<Exec, const Seed, 2> bishop_seeds;
  ViewOf<Exec, Slip> slips;

  HOTLOOP_FUNCTION void operator()(Index item, Counts& total) const {
    Counts tried;
    for (int i = 0; i < seeds_per_trial; ++i) tried += this->counts(item, i);
    total += tried;
    Slip& slip = slips(item) = Slip();
    if (this->seeds(item, 0).factor == far) {
      const Status rejected =
          tried.low_m_alpha > tried.not_converged ? Status::low_m_alpha : Status::not_converged;
      slip.status = tried.low_m_alpha + tried.not_converged > 0 ? rejected : Status::not_driven;
      return;
    }
    const auto solve = [&](const Seed& seed) {
      const Arc<V> arc = arc_of(this->model, seed.candidate<V>(), false);
      return Answer<V>{arc, solve_arc(this->model, Trial{item}, arc, this->model.slices)};
    };
    write_slips(this->model, Trial{item}, solve(this->seeds(item, 0)), &slip);
    if (bishop_seeds.size() == 0 || bishop_seeds(item, 0).factor == far || slip.status != Status::ok) return;
    slip.bishop_factor = bishop_seeds(item, 0).factor;
    slip.unsolved_at_bishop = none(solve(bishop_seeds(item, 0)).outcome.ok());
  }
};

}  // namespace hotloop::slope::detail
