#pragma once

// The search for the critical circle, for many trials at once: survey every window at a few depths, take the
// lowest local minima as seeds, refine each, and keep the best.

#include "hotloop/slope/detail/circles.hpp"
#include "hotloop/slope/detail/strategy.hpp"

namespace hotloop::slope::detail {

inline constexpr int survey_slices = 16;

/// The depths at which each window is surveyed: equal steps down to the base, then one on each layer top.
struct Sheets {
  int count;
  int steps;

  explicit Sheets(int layers) : count(static_cast<int>(round_up(layers + 5, 8))), steps(count - layers + 1) {}

  [[nodiscard]] HOTLOOP_INLINE double depth(int sheet) const {
    return sheet < steps ? sheet / (steps - 1.0) : 1;
  }
  [[nodiscard]] HOTLOOP_INLINE int floor(int sheet) const { return sheet < steps ? 0 : sheet - steps + 1; }
};

struct Seed {
  double factor = far;
  double place[3] = {0, 0, 0};  ///< Left, right and depth.
  int floor = 0;
  int direction = 0;

  template <class V>
  [[nodiscard]] HOTLOOP_INLINE Candidate<V> candidate() const {
    return {place[0], place[1], place[2], 1.0 * floor};
  }
};

template <class V>
HOTLOOP_INLINE V score_of(const Outcome<V>& outcome, int direction) {
  return select(outcome.ok() && outcome.direction * direction >= 0.0, outcome.factor, V(far));
}

HOTLOOP_INLINE double clamp_to(double value, const Range& range) {
  return value < range.from ? range.from : (value > range.to ? range.to : value);
}

/// The tables of a search. Those of the survey are indexed by trial, window and sheet.
template <class Exec>
struct SearchState {
  Model<Exec> model;
  ViewOf<Exec, const Window> windows;
  Sheets sheets;
  ViewOf<Exec, float> scores;
  ViewOf<Exec, Status> statuses;
  ViewOf<Exec, Counts> counts;  ///< For each seed.

  [[nodiscard]] HOTLOOP_INLINE Index per_trial() const {
    return static_cast<Index>(windows.extent(0)) * sheets.count;
  }
};

template <class Exec>
struct SurveyWindows : SearchState<Exec> {
  using V = typename Model<Exec>::V;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const Sheets& sheets = this->sheets;
    const Index first = item * Model<Exec>::lanes;
    const Window& window = this->windows(first % this->per_trial() / sheets.count);
    const int sheet = static_cast<int>(first % sheets.count);
    const Candidate<V> candidate{window.left, window.right,
                                 V::generate([&](int lane) { return sheets.depth(sheet + lane); }),
                                 V::generate([&](int lane) { return 1.0 * sheets.floor(sheet + lane); })};
    const Trial trial{first / this->per_trial()};
    const Outcome<V> outcome =
        solve_arc(this->model, trial, arc_of(this->model, candidate, true), survey_slices);
    const V score = score_of(outcome, window.direction);
    for (int lane = 0; lane < Model<Exec>::lanes; ++lane) {
      this->scores(first + lane) = score[lane] < 1e30 ? static_cast<float>(score[lane]) : HUGE_VALF;
      this->statuses(first + lane) = outcome.status_of(lane);
    }
  }
};

/// Keeps the score of each surveyed circle that no neighbour beats.
template <class Exec>
struct MarkMinima : SearchState<Exec> {
  static constexpr double reach = 0.21;  ///< Of a window's length.
  ViewOf<Exec, float> minima;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const int w = static_cast<int>(item % static_cast<Index>(this->windows.extent(0)));
    for (int sheet = 0; sheet < this->sheets.count; ++sheet) {
      const Index at = item * this->sheets.count + sheet;
      minima(at) = is_minimum(&this->scores(at), w, sheet) ? this->scores(at) : HUGE_VALF;
    }
  }

 private:
  HOTLOOP_INLINE bool is_minimum(const float* score, int w, int sheet) const {
    const int steps = this->sheets.steps;
    if (*score == HUGE_VALF) return false;
    if (sheet > 0 && sheet < steps && score[-1] <= *score) return false;
    if (sheet + 1 < steps && score[1] < *score) return false;
    const Window& window = this->windows(w);
    const double near = reach * (window.right - window.left);
    for (int way = -1; way <= 1; way += 2) {
      for (int i = w + way; i >= 0 && i < this->windows.extent_int(0); i += way) {
        const Window& other = this->windows(i);
        if (std::abs(other.left - window.left) > near) break;
        if (std::abs(other.right - window.right) > near) continue;
        const float rival = score[(i - w) * this->sheets.count];
        if (rival < *score || (rival == *score && i < w)) return false;
      }
    }
    return true;
  }
};

/// Puts a seed in its place in a list that is in order of factor; the last one drops out.
HOTLOOP_INLINE void insert_seed(const Seed& seed, Seed* seeds, int count) {
  int slot = count - 1;
  if (!(seed.factor < seeds[slot].factor)) return;
  for (; slot > 0 && seed.factor < seeds[slot - 1].factor; --slot) seeds[slot] = seeds[slot - 1];
  seeds[slot] = seed;
}

template <class Exec>
struct ChooseSeeds : SearchState<Exec> {
  ViewOf<Exec, const float> minima;
  ViewOf<Exec, Seed> seeds;
  int per_search;

  HOTLOOP_FUNCTION void operator()(Index trial) const {
    const Sheets& sheets = this->sheets;
    Seed* chosen = &seeds(trial * per_search);
    for (int i = 0; i < per_search; ++i) {
      chosen[i] = {};
      this->counts(trial * per_search + i) = {};
    }
    Counts tally;
    const Index first = trial * this->per_trial();
    for (Index i = 0; i < this->per_trial(); ++i) {
      count(this->statuses(first + i), tally);
      if (minima(first + i) == HUGE_VALF) continue;
      const Window& window = this->windows(i / sheets.count);
      const int sheet = static_cast<int>(i % sheets.count);
      insert_seed({minima(first + i),
                   {window.left, window.right, sheets.depth(sheet)},
                   sheets.floor(sheet),
                   window.direction},
                  chosen, per_search);
    }
    this->counts(trial * per_search) = tally;
  }
};

/// One round of refinement.
struct Round {
  int seeds;        ///< How many of the best go on.
  double spread;    ///< At the start, as a share of the window's length.
  int generations;  ///< At most.
  double
      flatness;  ///< It ends once a generation's better half is this close together, relative to the factor.
};

/// A local search from one seed, with a generation's samples across the lanes of a group.
template <class Exec>
struct Refine {
  using V = typename Model<Exec>::V;
  static constexpr int population = Strategy::population;

  struct Generation {
    double place[3][population];
    double score[population];
  };

  Model<Exec> model;
  ViewOf<Exec, const double> stops;
  ViewOf<Exec, const double> normals;  ///< By generation, axis and sample.
  ViewOf<Exec, Seed> seeds;
  ViewOf<Exec, Counts> counts;
  Range entry, exit;
  int per_search;
  Round round;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / round.seeds};
    const Index slot = trial.first * per_search + item % round.seeds;
    Seed best = seeds(slot);
    if (best.factor == far) return;
    const Range box[3] = {best.direction < 0 ? entry : exit, best.direction < 0 ? exit : entry, {0, 1}};
    const double spread = round.spread * (best.place[1] - best.place[0]);
    Strategy strategy{{best.place[0], best.place[1], best.place[2]},
                      {{spread}, {0, spread}, {0, 0, round.spread}}};
    best.factor = far;  // The survey's slices were coarser.

    Generation& generation = *group.template scratch<Generation>();
    Counts tally;
    for (int age = 0, calm = 0; age < round.generations && calm < 2; ++age) {
      for (int first = group.rank() * Model<Exec>::lanes; first < population;
           first += group.size() * Model<Exec>::lanes) {
        try_samples(trial, best, strategy, box, age, first, generation, tally);
      }
      group.barrier();
      calm = learn(generation, strategy, best) ? calm + 1 : 0;
      group.barrier();
    }
    tally = sum_over(group, tally);
    if (group.rank() != 0) return;
    seeds(slot) = best;
    counts(slot) += tally;
  }

 private:
  // The stops on either side of a station; both are the station if it is a stop.
  [[nodiscard]] HOTLOOP_INLINE Range between_stops(double station) const {
    const int after = first_where(0, stops.extent_int(0) - 1, [&](int i) { return stops(i) >= station; });
    return {stops(after) <= station || after == 0 ? stops(after) : stops(after - 1), stops(after)};
  }

  HOTLOOP_INLINE void try_samples(const Trial& trial, const Seed& best, const Strategy& strategy,
                                  const Range (&box)[3], int age, int first, Generation& generation,
                                  Counts& tally) const {
    const double* row = &normals(age * 3 * population + first);
    const V normal[3] = {V::load(row), V::load(row + population), V::load(row + 2 * population)};
    const V sample = V::iota() + first;
    V place[3];
    for (int axis = 0; axis < 3; ++axis) {
      V x = strategy.coordinate(axis, normal);
      if (axis < 2) {
        // Minima often have an end exactly on a stop, so half of the samples halt at the first that they
        // meet.
        const Range reach = between_stops(best.place[axis]);
        const auto halts =
            V::generate([&](int lane) { return 1.0 * (((first + lane) >> (axis + 1)) & 1); }) > 0.0;
        x = select(halts, min(max(x, V(reach.from)), V(reach.to)), x);
      }
      if (age == 0) x = select(sample == 0.0, V(best.place[axis]), x);
      place[axis] = min(max(x, V(box[axis].from)), V(box[axis].to));
      place[axis].store(&generation.place[axis][first]);
    }
    const Arc<V> arc = arc_of(model, Candidate<V>{place[0], place[1], place[2], 1.0 * best.floor}, false);
    const Outcome<V> outcome = solve_arc(model, trial, arc, model.slices);
    score_of(outcome, best.direction).store(&generation.score[first]);
    for (int lane = 0; lane < Model<Exec>::lanes; ++lane) count(outcome.status_of(lane), tally);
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
      strategy.widen(
          1.4);  // A seed from another method may lie well outside the circles that have a solution.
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

  HOTLOOP_FUNCTION void operator()(Index trial) const {
    Seed* list = &seeds(trial * per_search);
    for (int i = 1; i < refined; ++i) {
      const Seed seed = list[i];
      list[i].factor = far;
      insert_seed(seed, list, i + 1);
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
  static HOTLOOP_INLINE bool same_slide(const Seed& a, const Seed& b) {
    const double apart = std::abs(a.place[0] - b.place[0]) + std::abs(a.place[1] - b.place[1]);
    return a.floor == b.floor && apart / (a.place[1] - a.place[0]) + std::abs(a.place[2] - b.place[2]) < 0.02;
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
