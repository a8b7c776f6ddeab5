#pragma once

// The first half of the search for the critical circle, for many trials at once: survey every window at a few
// depths, and take the lowest local minima as seeds.

#include "hotloop/slope/detail/circles.hpp"

namespace hotloop::slope::detail {

inline constexpr int survey_slices = 16;
inline constexpr int seeds_per_trial = 48;

/// The levels at which each window is surveyed: equal steps down to the base, then one on each layer top.
struct Depths {
  int count;
  int steps;

  explicit Depths(int layers) : count(static_cast<int>(round_up(layers + 5, 8))), steps(count - layers + 1) {}

  [[nodiscard]] HOTLOOP_INLINE double depth(int level) const {
    return level < steps ? level / (steps - 1.0) : 1;
  }
  [[nodiscard]] HOTLOOP_INLINE int floor(int level) const { return level < steps ? 0 : level - steps + 1; }
};

/// The best circle so far of one local search.
struct Seed {
  double factor = far;
  double place[3] = {0, 0, 0};  ///< Left, right and depth.
  int floor = 0;
  int direction = 0;

  HOTLOOP_INLINE bool operator<(const Seed& other) const { return factor < other.factor; }

  template <class V>
  [[nodiscard]] HOTLOOP_INLINE Candidate<V> candidate() const {
    return {place[0], place[1], place[2], 1.0 * floor};
  }
};

/// The factor, or `far` if there is none or the mass slides against `direction`.
template <class V>
HOTLOOP_INLINE V score_of(const Outcome<V>& outcome, int direction) {
  return select(outcome.ok() && outcome.direction * direction >= 0.0, outcome.factor, V(far));
}

/// What the kernels of a search by one method share. Survey explains the members that it also has.
template <class Exec>
struct Search {
  Model<Exec> model;
  ViewOf<Exec, const Window> windows;
  ViewOf<Exec, const double> stops;
  ViewOf<Exec, const double> normals;  ///< Standard normal draws, by generation, axis and sample.
  Range entry, exit;
  ViewOf<Exec, Seed, 2> seeds = {};     ///< By trial, the best first.
  ViewOf<Exec, Counts, 2> counts = {};  ///< The circles that have been tried from each seed.
};

/// The results of the survey, by trial, window and level. A circle without a factor scores infinity.
template <class Exec>
struct SurveyTables : Search<Exec> {
  Depths depths;
  ViewOf<Exec, float> scores, minima;
  ViewOf<Exec, Status> statuses;

  [[nodiscard]] HOTLOOP_INLINE Index per_trial() const {
    return Index{this->windows.extent_int(0)} * depths.count;
  }
};

/// Solves a pack of levels of one window.
template <class Exec>
struct SurveyWindows : SurveyTables<Exec> {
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
    const Outcome<V> outcome =
        solve_arc(this->model, trial, arc_of(this->model, candidate, true), survey_slices);
    const V score = score_of(outcome, window.direction);
    for (int lane = 0; lane < V::size; ++lane) {
      this->scores(first + lane) = score[lane] < 1e30 ? static_cast<float>(score[lane]) : HUGE_VALF;
      this->statuses(first + lane) = outcome.status_of(lane);
    }
  }
};

/// Copies to `minima` the score of each circle of one window that no neighbouring circle beats.
template <class Exec>
struct MarkMinima : SurveyTables<Exec> {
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
template <class Exec>
struct ChooseSeeds : SurveyTables<Exec> {
  /// The bits of a score, which sort as the score does, and below them the place of its circle in the trial.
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
      this->seeds(trial, i) = lowest == no_key ? Seed() : seed_at(first, static_cast<std::uint32_t>(lowest));
      this->counts(trial, i) = i == 0 ? tried : Counts();
    }
  }

  [[nodiscard]] HOTLOOP_INLINE Seed seed_at(Index first, Index i) const {
    const Window& window = this->windows(i / this->depths.count);
    const int level = static_cast<int>(i % this->depths.count);
    return {this->minima(first + i),
            {window.left, window.right, this->depths.depth(level)},
            this->depths.floor(level),
            window.direction};
  }
};

}  // namespace hotloop::slope::detail
