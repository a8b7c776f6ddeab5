#pragma once

// What the searches for circles and for polylines share, for many trials at once: survey every window at a
// few depths, take the lowest local minima as seeds, and rank those as they are refined.
//
// A *family* of surfaces has a number of `axes`, of which the first two are the stations of its ends. It says
// at which `depths` to survey, and what `seed` a window and a depth stand for.

#include "hotloop/slope/detail/arcs.hpp"
#include "hotloop/slope/detail/methods.hpp"

namespace hotloop::slope::detail {

inline constexpr int seeds_per_trial = 48;

/// The levels at which each window is surveyed: equal steps down, then one on each layer top.
struct Depths {
  int count;
  int steps;

  [[nodiscard]] HOTLOOP_INLINE double depth(int level) const {
    return level < steps ? level / (steps - 1.0) : 1;
  }
  [[nodiscard]] HOTLOOP_INLINE int floor(int level) const { return level < steps ? 0 : level - steps + 1; }
};

/// The best surface so far of one local search.
template <int Axes>
struct Seed {
  double factor = far;
  double place[Axes] = {};
  int floor = 0;
  int direction = 0;

  HOTLOOP_INLINE bool operator<(const Seed& other) const { return factor < other.factor; }
};

template <class V>
HOTLOOP_INLINE V within(const V& x, const Range& range) {
  return min(max(x, V(range.from)), V(range.to));
}

/// What a search minimizes: the factor, or `far` if there is none or the mass slides against `direction`.
template <class V>
HOTLOOP_INLINE V score_of(const Outcome<V>& outcome, int direction) {
  return select(outcome.ok() && outcome.direction * direction >= 0.0, outcome.factor, V(far));
}

/// What the kernels of a search by one method share. Survey explains the members that it also has.
template <class Exec, int Axes>
struct Search {
  Model<Exec> model;
  ViewOf<Exec, const Window> windows;
  ViewOf<Exec, const double> stops;
  Range entry, exit;
  ViewOf<Exec, Seed<Axes>, 2> seeds;  ///< By trial, the best first.
  ViewOf<Exec, Counts, 2> counts;     ///< The surfaces that have been tried from each seed.

  /// Those of the two ends, and 0 to 1 for any other axis.
  [[nodiscard]] HOTLOOP_INLINE Range limits(const Seed<Axes>& seed, int axis) const {
    return axis >= 2 ? Range{0, 1} : ((seed.direction < 0) == (axis == 0) ? entry : exit);
  }

  /// The stops on either side of a station; both are the station if it is a stop.
  [[nodiscard]] HOTLOOP_INLINE Range between_stops(double station) const {
    const int after = first_where(0, stops.extent_int(0) - 1, [&](int i) { return stops(i) >= station; });
    return {stops(after) <= station || after == 0 ? stops(after) : stops(after - 1), stops(after)};
  }
};

/// The results of the survey, by trial, window and level. A surface without a factor scores infinity.
template <class Exec, int Axes>
struct SurveyTables : Search<Exec, Axes> {
  Depths depths;
  ViewOf<Exec, float> scores, minima;
  ViewOf<Exec, Status> statuses;

  [[nodiscard]] HOTLOOP_INLINE Index per_trial() const {
    return Index{this->windows.extent_int(0)} * depths.count;
  }

  HOTLOOP_INLINE void record(Index at, double score, Status status) const {
    scores(at) = score < 1e30 ? static_cast<float>(score) : HUGE_VALF;
    statuses(at) = status;
  }
};

template <class Family, class Exec>
SurveyTables<Exec, Family::axes> survey_tables(Workspace<Exec>& memory, Model<Exec> model,
                                               const Survey& survey) {
  model.is_searching = true;
  using Best = Seed<Family::axes>;
  const Index seeds = model.trials * seeds_per_trial;
  const Depths depths = Family::depths(model.rows.layers);
  const Index surfaces = model.trials * std::ssize(survey.windows) * depths.count;
  return {
      {model, memory.send(survey.windows), memory.send(survey.stops), survey.entry, survey.exit,
       ViewOf<Exec, Best, 2>(memory.template empty<Best>(seeds).data(), model.trials, seeds_per_trial),
       ViewOf<Exec, Counts, 2>(memory.template empty<Counts>(seeds).data(), model.trials, seeds_per_trial)},
      depths,
      memory.template empty<float>(surfaces),
      memory.template empty<float>(surfaces),
      memory.template empty<Status>(surfaces)};
}

/// Copies to `minima` the score of each surface of one window that no neighbouring one beats.
template <class Exec, int Axes>
struct MarkMinima : SurveyTables<Exec, Axes> {
  HOTLOOP_FUNCTION void operator()(Index item) const {
    const int w = static_cast<int>(item % this->windows.extent_int(0));
    for (int level = 0; level < this->depths.count; ++level) {
      const Index at = item * this->depths.count + level;
      this->minima(at) = is_minimum(at, w, level) ? this->scores(at) : HUGE_VALF;
    }
  }

  [[nodiscard]] HOTLOOP_INLINE bool is_minimum(Index at, int w, int level) const {
    const float score = this->scores(at);
    if (score == HUGE_VALF) return false;
    if (level > 0 && level < this->depths.steps && this->scores(at - 1) <= score) return false;
    if (level + 1 < this->depths.steps && this->scores(at + 1) < score) return false;
    const Window& window = this->windows(w);
    const double near = window.reach * (window.right - window.left);
    for (int way = -1; way <= 1; way += 2) {
      for (int i = w + way; i >= 0 && i < this->windows.extent_int(0); i += way) {
        const Window& other = this->windows(i);
        if (std::abs(other.left - window.left) > near) break;
        if (std::abs(other.right - window.right) > near) continue;
        const float rival = this->scores(at + Index{i - w} * this->depths.count);
        if (rival < score || (rival == score && i < w)) return false;
      }
    }
    return true;
  }
};

/// Puts a value in its place in a sorted list; the last one drops out.
template <class T>
HOTLOOP_INLINE void insert_sorted(const T& value, T* list, int count) {
  int slot = count - 1;
  if (!(value < list[slot])) return;
  for (; slot > 0 && value < list[slot - 1]; --slot) list[slot] = list[slot - 1];
  list[slot] = value;
}

/// Each thread of a group lists the lowest minima in its share of a trial. Each seed is then the lowest of
/// the heads of those lists.
template <class Exec, class Family>
struct ChooseSeeds : SurveyTables<Exec, Family::axes> {
  using Best = Seed<Family::axes>;
  /// The bits of a score, which sort as the score does, and below them the place of its surface in the trial.
  using Key = std::uint64_t;
  static constexpr Key no_key = ~Key{0};

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index trial) const {
    Key* head = group.template scratch<Key>() + group.rank() * seeds_per_trial;
    for (int i = 0; i < seeds_per_trial; ++i) head[i] = no_key;
    Counts tried;
    const Index first = trial * this->per_trial();
    for (Index i = group.rank(); i < this->per_trial(); i += group.size()) {
      count(this->statuses(first + i), tried);
      if (this->minima(first + i) == HUGE_VALF) continue;
      const Key score = hotloop::detail::reinterpret<std::uint32_t>(std::abs(this->minima(first + i)));
      insert_sorted(score << 32 | static_cast<Key>(i), head, seeds_per_trial);
    }
    tried = group.sum(tried);
    for (int i = 0; i < seeds_per_trial; ++i) {
      const Key lowest = group.min(*head);
      if (*head == lowest) ++head;
      if (group.rank() != 0) continue;
      this->seeds(trial, i) = lowest == no_key ? Best() : seed_at(first, static_cast<std::uint32_t>(lowest));
      this->counts(trial, i) = i == 0 ? tried : Counts();
    }
  }

  [[nodiscard]] HOTLOOP_INLINE Best seed_at(Index first, Index i) const {
    const int level = static_cast<int>(i % this->depths.count);
    Best seed = Family::seed(this->model, this->windows(i / this->depths.count), this->depths, level);
    seed.factor = this->minima(first + i);
    return seed;
  }
};

template <class Family, class Exec>
Search<Exec, Family::axes> choose_seeds(const Exec& exec, const SurveyTables<Exec, Family::axes>& tables) {
  using Choose = ChooseSeeds<Exec, Family>;
  const Index trials = tables.model.trials;
  for_each(exec, "hotloop::slope::mark_minima", trials * tables.windows.extent_int(0),
           MarkMinima<Exec, Family::axes>{tables}, {.nanoseconds = 50});
  constexpr int threads = Target<Exec>::coalescing;
  for_each_group(exec, "hotloop::slope::choose_seeds", trials, Choose{tables},
                 {.nanoseconds = static_cast<double>(tables.per_trial()),
                  .scratch_bytes = Index{sizeof(typename Choose::Key)} * threads * seeds_per_trial,
                  .gpu_threads = threads});
  return tables;
}

/// The sum of some counts that lie where the kernels run.
template <class Exec>
Counts total_of(const Exec& exec, const Counts* counts, Index size) {
  Counts total;
  const auto add = KOKKOS_LAMBDA(Index i, Counts & sum) { sum += counts[i]; };
  parallel_reduce(exec, "hotloop::slope::count", size, add, Combine<Counts>(total), {.nanoseconds = 1});
  return total;
}

template <int Axes>
HOTLOOP_INLINE bool is_same_slide(const Seed<Axes>& a, const Seed<Axes>& b, double alike) {
  const double apart = std::abs(a.place[0] - b.place[0]) + std::abs(a.place[1] - b.place[1]);
  return a.floor == b.floor && apart / (a.place[1] - a.place[0]) + std::abs(a.place[2] - b.place[2]) < alike;
}

/// Sorts the first `count` seeds of each trial by factor, and drops those that found a better one's slide.
template <class Exec, class Seeds>
void rank_seeds(const Exec& exec, const Seeds& seeds, int count, double alike) {
  const auto rank = KOKKOS_LAMBDA(Index trial) {
    for (int i = 1; i < count; ++i) {
      const auto seed = seeds(trial, i);
      seeds(trial, i).factor = far;
      insert_sorted(seed, &seeds(trial, 0), i + 1);
    }
    for (int i = 1, kept = 1; i < count; ++i) {
      const auto seed = seeds(trial, i);
      seeds(trial, i).factor = far;
      bool repeats = false;
      for (int j = 0; j < kept; ++j) repeats = repeats || is_same_slide(seed, seeds(trial, j), alike);
      if (!repeats) seeds(trial, kept++) = seed;
    }
  };
  for_each(exec, "hotloop::slope::rank_seeds", seeds.extent_int(0), rank);
}

}  // namespace hotloop::slope::detail
