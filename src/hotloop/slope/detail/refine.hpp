#pragma once

// The search for the critical circle: its survey, and the refinement of each seed.

#include "hotloop/slope/detail/seeds.hpp"
#include "hotloop/slope/detail/strategy.hpp"

namespace hotloop::slope::detail {

inline constexpr int survey_slices = 16;

/// The family of circles: two ends and a depth, as in a Candidate.
struct Circles {
  static constexpr int axes = 3;

  /// A whole number of packs.
  static Depths depths(int layers) {
    const int count = static_cast<int>(round_up(layers + 5, 8));
    return {count, count - layers + 1};
  }

  template <class Model>
  static HOTLOOP_INLINE Seed<axes> seed(const Model& /*model*/, const Window& window, const Depths& depths,
                                        int level) {
    return {0, {window.left, window.right, depths.depth(level)}, depths.floor(level), window.direction};
  }
};

using CircleSeed = Seed<Circles::axes>;

/// Solves a pack of levels of one window.
template <class Exec>
struct SurveyWindows : SurveyTables<Exec, Circles::axes> {
  using V = typename Model<Exec>::V;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const Depths& depths = this->depths;
    const Index first = item * V::size;
    const Window& window = this->windows(first % this->per_trial() / depths.count);
    const int level = static_cast<int>(first % depths.count);
    const Candidate<V> candidate{window.left, window.right,
                                 V::generate([&](int lane) { return depths.depth(level + lane); }),
                                 V::generate([&](int lane) { return 1.0 * depths.floor(level + lane); })};
    const Trial trial{first / this->per_trial()};
    Arc<V> arc = arc_of(this->model, trial, candidate, true);
    const Outcome<V> outcome = solve_surface(this->model, trial, arc, survey_slices);
    const V score = score_of(outcome, window.direction);
    for (int lane = 0; lane < V::size; ++lane)
      this->record(first + lane, score[lane], outcome.status_of(lane));
  }
};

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

/// What the local searches have in common.
template <class Exec>
struct LocalSearch : Search<Exec, Circles::axes> {
  using V = typename Model<Exec>::V;
  using Search<Exec, Circles::axes>::model;

  ViewOf<Exec, const double> normals;  ///< Standard normal draws, by generation, axis and sample.

  [[nodiscard]] HOTLOOP_INLINE const double* draws(int generation) const {
    return &normals(generation * 3 * Strategy::population % normals.extent_int(0));
  }

  HOTLOOP_INLINE Outcome<V> solve(const Trial& trial, const CircleSeed& seed, const V (&place)[3],
                                  Counts& tried) const {
    Arc<V> arc = arc_of(model, trial, Candidate<V>{place[0], place[1], place[2], 1.0 * seed.floor}, false);
    const Outcome<V> outcome = solve_surface(model, trial, arc, model.slices);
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
    CircleSeed best = this->seeds(trial.first, slot);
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
  HOTLOOP_INLINE void evolve(const Group& group, const Trial& trial, int run, CircleSeed& best,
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

  HOTLOOP_INLINE void try_samples(const Trial& trial, const CircleSeed& best, const Strategy& strategy,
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
  HOTLOOP_INLINE bool learn(const Generation& generation, Strategy& strategy, CircleSeed& best) const {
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

/// Puts the best `count` seeds of another search after as many of each trial's own.
template <class Exec>
void adopt_seeds(const Exec& exec, const LocalSearch<Exec>& search, const LocalSearch<Exec>& other,
                 int count) {
  const auto adopt = KOKKOS_LAMBDA(Index trial) {
    for (int i = 0; i < count; ++i) search.seeds(trial, count + i) = other.seeds(trial, i);
  };
  for_each(exec, "hotloop::slope::adopt_seeds", search.model.trials, adopt);
}

/// Writes the slip of each trial's best seed, and sums the counts of all. After a search by a rigorous method
/// it also notes Bishop's minimum, and whether that method has a solution on that circle.
template <class Exec>
struct WriteCritical : LocalSearch<Exec> {
  using V = typename Model<Exec>::V;

  ViewOf<Exec, const CircleSeed, 2> bishop_seeds;
  ViewOf<Exec, Slip> slips;

  HOTLOOP_FUNCTION void operator()(Index item, Counts& total) const {
    Counts tried;
    for (int i = 0; i < seeds_per_trial; ++i) tried += this->counts(item, i);
    total += tried;
    Slip& slip = slips(item) = Slip();
    slip.method = this->model.method;
    if (this->seeds(item, 0).factor == far) {
      const Status rejected =
          tried.low_m_alpha > tried.not_converged ? Status::low_m_alpha : Status::not_converged;
      slip.status = tried.low_m_alpha + tried.not_converged > 0 ? rejected : Status::not_driven;
      return;
    }
    Arc<V> arc;
    const auto solve = [&](const CircleSeed& seed) {
      arc = arc_of(this->model, Trial{item},
                   Candidate<V>{seed.place[0], seed.place[1], seed.place[2], 1.0 * seed.floor}, false);
      return solve_surface(this->model, Trial{item}, arc, this->model.slices);
    };
    const Outcome<V> outcome = solve(this->seeds(item, 0));
    write_slips(this->model, Trial{item}, arc, outcome, MaskOf<V>(true), &slip);
    if (bishop_seeds.size() == 0 || bishop_seeds(item, 0).factor == far || slip.status != Status::ok) return;
    slip.bishop_factor = bishop_seeds(item, 0).factor;
    slip.unsolved_at_bishop = none(solve(bishop_seeds(item, 0)).ok());
  }
};

}  // namespace hotloop::slope::detail
