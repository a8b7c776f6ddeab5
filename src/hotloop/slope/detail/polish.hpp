#pragma once

// The last stage of the search for polylines. An outline cannot move a vertex from one of its sides to
// another, and a minimum may need most of them in one bend. So the best outlines go on as drawings, a small
// change at a time.

#include "hotloop/slope/detail/drawing.hpp"
#include "hotloop/slope/detail/evolution.hpp"

namespace hotloop::slope::detail {

struct Polished {
  Drawing drawing;
  double score = far;
  int floor = 0;  ///< A line of the model.
};

/// A walk downhill from one seed, with the changes that it tries at each step across the lanes of a group.
template <class Exec>
struct Polish : Search<Exec, Outline::axes> {
  using V = typename Model<Exec>::V;
  static constexpr int walks = 2, tries = 16, steps = 400;
  /// A walk ends when so many steps gain less than this share.
  static constexpr int patience = 50;
  static constexpr double least_gain = 3e-4;

  int slices;
  ViewOf<Exec, Polished> results;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / walks};
    const Index slot = item % walks;
    const Seed<Outline::axes>& seed = this->seeds(trial.first, slot);
    Polished best{{this->model, seed}, far, Outline::line_of(this->model, seed.floor)};
    Counts tried;
    double before = HUGE_VAL;
    // The two best changes of a step are tried again in the next, if they gained.
    std::uint64_t again[2] = {0, 0};
    for (int step = 0; step < steps && seed.factor < far; ++step) {
      const std::uint64_t first_key = step == 0 ? 0 : Random(slot, step).bits();
      const auto key_of = [&](int i) { return i < 2 && again[i] != 0 ? again[i] : first_key + i; };
      double* scores = group.template scratch<double>() + step % 2 * tries;
      for (int first = group.rank() * V::size; first < tries; first += group.size() * V::size) {
        Drawing changed[V::size];
        for (int lane = 0; lane < V::size; ++lane) {
          changed[lane] = best.drawing;
          changed[lane].change(*this, seed, key_of(first + lane));
        }
        const Outcome<V> outcome = solve(trial, changed, seed.floor);
        outline_score(outcome, seed.direction, sheared_handicap).store(scores + first);
        count(outcome, V::size, tried);
      }
      group.barrier();
      const int winner = lowest(scores, -1);
      const int second = lowest(scores, winner);
      const std::uint64_t keys[2] = {key_of(winner), key_of(second)};
      again[0] = scores[winner] < best.score ? keys[0] : 0;
      again[1] = scores[second] < best.score ? keys[1] : 0;
      if (scores[winner] <= best.score && scores[winner] < far) {
        best.drawing.change(*this, seed, keys[0]);
        best.drawing.make_concave(this->model, seed.floor);
        best.score = scores[winner];
      }
      if (step % patience != 0) continue;
      if (best.score > (1 - least_gain) * before) break;
      before = best.score;
    }
    tried = group.sum(tried);
    if (group.rank() != 0) return;
    results(item) = best;
    this->counts(trial.first, slot) += tried;
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE Outcome<V> solve(const Trial& trial, const Drawing (&drawings)[V::size],
                                                int floor) const {
    Place<V> points[Drawing::vertices];
    for (int i = 0; i < Drawing::vertices; ++i) {
      points[i] = {V::generate([&](int lane) { return drawings[lane].points[i].x; }),
                   V::generate([&](int lane) { return drawings[lane].points[i].y; })};
    }
    return Outline::solve(this->model, trial, points, floor, true, slices);
  }

  static HOTLOOP_INLINE int lowest(const double* scores, int except) {
    int found = except == 0 ? 1 : 0;
    for (int i = 0; i < tries; ++i) found = i != except && scores[i] < scores[found] ? i : found;
    return found;
  }
};

}  // namespace hotloop::slope::detail
