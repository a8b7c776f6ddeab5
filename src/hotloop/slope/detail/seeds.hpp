#pragma once

// The first half of the search for the critical circle, for many trials at once: survey every window at a few
// depths, and take the lowest local minima as seeds.

#include "hotloop/slope/detail/circles.hpp"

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

  HOTLOOP_INLINE bool operator<(const Seed& other) const { return factor < other.factor; }

  template <class V>
  [[nodiscard]] HOTLOOP_INLINE Candidate<V> candidate() const {
    return {place[0], place[1], place[2], 1.0 * floor};
  }
};

template <class V>
HOTLOOP_INLINE V score_of(const Outcome<V>& outcome, int direction) {
  return select(outcome.ok() && outcome.direction * direction >= 0.0, outcome.factor, V(far));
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
    const double near = window.reach * (window.right - window.left);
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

/// Puts a value in its place in a sorted list; the last one drops out.
template <class T>
HOTLOOP_INLINE void insert_sorted(const T& value, T* list, int count) {
  int slot = count - 1;
  if (!(value < list[slot])) return;
  for (; slot > 0 && value < list[slot - 1]; --slot) list[slot] = list[slot - 1];
  list[slot] = value;
}

/// Each thread of a group lists the lowest minima of its share of a trial, and the first merges the lists.
template <class Exec>
struct ChooseSeeds : SearchState<Exec> {
  /// A score's bits, which keep its order, above its place in the trial.
  using Key = std::uint64_t;
  static constexpr Key no_key = ~Key{0};
  static constexpr int threads = tuned<Exec>(1, 32);

  ViewOf<Exec, const float> minima;
  ViewOf<Exec, Seed> seeds;
  int per_search;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index trial) const {
    Key* const lists = group.template scratch<Key>();
    Key* const own = lists + group.rank() * (per_search + 1);
    for (int i = 0; i <= per_search; ++i) own[i] = no_key;
    Counts tally;
    const Index first = trial * this->per_trial();
    for (Index i = group.rank(); i < this->per_trial(); i += group.size()) {
      count(this->statuses(first + i), tally);
      if (minima(first + i) == HUGE_VALF) continue;
      const Key score = hotloop::detail::reinterpret<std::uint32_t>(std::abs(minima(first + i)));
      insert_sorted(score << 32 | static_cast<Key>(i), own, per_search);
    }
    tally = sum_over(group, tally);
    group.barrier();
    if (group.rank() != 0) return;

    int heads[threads];
    for (int list = 0; list < threads; ++list) heads[list] = list * (per_search + 1);
    for (int i = 0; i < per_search; ++i) {
      int lowest = 0;
      for (int list = 1; list < threads; ++list)
        lowest = lists[heads[list]] < lists[heads[lowest]] ? list : lowest;
      seeds(trial * per_search + i) = seed_at(first, lists[heads[lowest]++]);
      this->counts(trial * per_search + i) = i == 0 ? tally : Counts();
    }
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE Seed seed_at(Index first, Key key) const {
    if (key == no_key) return {};
    const Sheets& sheets = this->sheets;
    const Index i = static_cast<std::uint32_t>(key);
    const Window& window = this->windows(i / sheets.count);
    const int sheet = static_cast<int>(i % sheets.count);
    return {minima(first + i),
            {window.left, window.right, sheets.depth(sheet)},
            sheets.floor(sheet),
            window.direction};
  }
};

}  // namespace hotloop::slope::detail
