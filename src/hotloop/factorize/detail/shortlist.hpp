#pragma once

// Picks the best of one user's scores, in order. Of equal scores the earlier item is the better.
#include <bit>
#include <cmath>
#include <limits>

#include "hotloop/kokkos_ext/tuning.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::factorize::detail {

/// Up to this many places, a heap is quicker than buckets.
inline constexpr Index most_heap_places = 24;
inline constexpr Index buckets_per_place = 2;

template <class Exec, class T>
struct Shortlist {
  using Lane = Pack<Exec, T, 2>;
  static constexpr T excluded = -std::numeric_limits<T>::infinity();

  /// By item, padded with `excluded` to whole lanes.
  const T* score;
  Index items;
  /// Places that no item is left for get -1 and `excluded`.
  std::int32_t* best_items;
  double* best_scores;
  Index places;

  /// `workspace` has room for workspace_size().
  HOTLOOP_FUNCTION void fill(std::int32_t* workspace) const {
    for (Index place = 0; place < places; ++place) put(place, -1, excluded);
    if (places <= most_heap_places || !fill_by_buckets(workspace)) fill_by_heap();
  }

  static Index workspace_size(Index items, Index places) {
    return places <= most_heap_places ? 0 : items + buckets_per_place * places + 1;
  }

 private:
  HOTLOOP_INLINE void put(Index place, std::int32_t item, double value) const {
    best_items[place] = item;
    best_scores[place] = value;
  }

  /// Calls body(item) for the items that `wanted` marks in their lanes, in order.
  template <class Wanted, class Body>
  HOTLOOP_INLINE void for_each_item(const Wanted& wanted, const Body& body) const {
    for (Index first = 0; first < items; first += Lane::size) {
      for (std::uint64_t marks = wanted(Lane::load(score + first)).bits(); marks != 0; marks &= marks - 1)
        body(static_cast<std::int32_t>(first + first_marked(marks)));
    }
  }

  /// A GPU has no std::countr_zero, and only two lanes here.
  HOTLOOP_INLINE static int first_marked(std::uint64_t marks) {
    if constexpr (Target<Exec>::is_gpu) {
      return (marks & 1) == 0 ? 1 : 0;
    } else {
      return std::countr_zero(marks);
    }
  }

  [[nodiscard]] HOTLOOP_FUNCTION bool is_worse(Index place, std::int32_t item, double value) const {
    return best_scores[place] < value || (best_scores[place] == value && best_items[place] > item);
  }

  /// In a heap of `size` places with the worst on top.
  HOTLOOP_FUNCTION void replace_worst(Index size, std::int32_t item, double value) const {
    Index at = 0;
    for (Index child = 1; child < size; at = child, child = 2 * at + 1) {
      if (child + 1 < size && is_worse(child + 1, best_items[child], best_scores[child])) ++child;
      if (!is_worse(child, item, value)) break;
      put(at, best_items[child], best_scores[child]);
    }
    put(at, item, value);
  }

  HOTLOOP_FUNCTION void fill_by_heap() const {
    T bar = excluded;
    for_each_item([&](const Lane& scores) { return scores > bar; },
                  [&](std::int32_t item) {
                    if (score[item] <= bar) return;
                    replace_worst(places, item, score[item]);
                    bar = static_cast<T>(best_scores[0]);
                  });
    for (Index last = places - 1; last > 0; --last) {
      const std::int32_t item = best_items[0];
      const double value = best_scores[0];
      replace_worst(last, best_items[last], best_scores[last]);
      put(last, item, value);
    }
  }

  struct Range {
    T lowest, highest;
  };

  /// Scores among which the best are, and seldom more than half as many again: found by bisection, since
  /// counting costs a fiftieth of sorting.
  [[nodiscard]] HOTLOOP_FUNCTION Range range_of_best() const {
    Lane lowest = -excluded;
    Lane highest = excluded;
    for (Index first = 0; first < items; first += Lane::size) {
      const Lane scores = Lane::load(score + first);
      lowest = min(lowest, select(scores > excluded, scores, lowest));
      highest = max(scores, highest);
    }
    Range range{horizontal_min(lowest), horizontal_max(highest)};
    T too_high = range.highest;
    Index within = items;
    for (int step = 0; step < 12 && 2 * within > 3 * places; ++step) {
      const T middle = range.lowest / 2 + too_high / 2;
      Lanes<std::int32_t, Lane::size> counts = 0;
      for (Index first = 0; first < items; first += Lane::size)
        counts = select(Lane::load(score + first) >= middle, counts + 1, counts);
      const Index count = horizontal_sum(counts);
      (count < places ? too_high : range.lowest) = middle;
      if (count >= places) within = count;
    }
    return range;
  }

  /// A counting sort into buckets of equal width leaves each item a few places from its own. Gives up,
  /// with nothing written, if the scores crowd into few buckets.
  HOTLOOP_FUNCTION bool fill_by_buckets(std::int32_t* workspace) const {
    const Range range = range_of_best();
    const Index buckets = buckets_per_place * places;
    const T buckets_per_unit = static_cast<T>(buckets) / (range.highest - range.lowest);
    if (!(buckets_per_unit > 0 && std::isfinite(buckets_per_unit))) return false;
    const auto bucket_of = [&](std::int32_t item) {
      const auto bucket = static_cast<Index>((range.highest - score[item]) * buckets_per_unit);
      return bucket < buckets ? bucket : buckets - 1;
    };
    const auto is_within = [&](const Lane& scores) { return scores >= range.lowest; };

    std::int32_t* const starts = workspace;
    std::int32_t* const nearly_sorted = workspace + buckets + 1;
    for (Index bucket = 0; bucket <= buckets; ++bucket) starts[bucket] = 0;
    Index pairs_in_buckets = 0;
    for_each_item(is_within, [&](std::int32_t item) { pairs_in_buckets += starts[bucket_of(item) + 1]++; });
    if (pairs_in_buckets > 64 * places) return false;
    for (Index bucket = 0; bucket < buckets; ++bucket) starts[bucket + 1] += starts[bucket];
    for_each_item(is_within, [&](std::int32_t item) { nearly_sorted[starts[bucket_of(item)]++] = item; });

    for (Index next = 0; next < starts[buckets]; ++next) {
      const std::int32_t item = nearly_sorted[next];
      const double value = score[item];
      Index place = next < places ? next : places;
      for (; place > 0 && best_scores[place - 1] < value; --place) {
        if (place < places) put(place, best_items[place - 1], best_scores[place - 1]);
      }
      if (place < places) put(place, item, value);
    }
    return true;
  }
};

}  // namespace hotloop::factorize::detail
