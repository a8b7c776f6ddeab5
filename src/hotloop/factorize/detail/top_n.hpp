#pragma once

// Picks the best of one user's scores, in order. Of equal scores the earlier item is the better. The threads
// of a group find a bar that enough items clear and list those candidates, and one thread then sorts them.
#include <bit>
#include <limits>

#include "hotloop/factorize/detail/item_scores.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::factorize::detail {

template <class Exec, class T>
struct TopN {
  static constexpr int threads = Target<Exec>::coalescing;
  using Lane = Lanes<T, score_padding / threads>;
  static constexpr T excluded = -std::numeric_limits<T>::infinity();

  ViewOf<Exec, const T> scores;  ///< By item, with the padding.
  /// The result. A place that no item is left for gets -1 and `excluded`.
  ViewOf<Exec, std::int32_t> best_items;
  ViewOf<Exec, double> best_scores;

  /// Room for the candidates, and for a long list also for their sorted copy and two buckets a place.
  static Index scratch_bytes(Index items, Index places) {
    return (places <= score_padding ? items : 2 * items + 2 * places + 1) * Index{sizeof(std::int32_t)};
  }

  template <class Group>
  HOTLOOP_FUNCTION void fill(const Group& group) const {
    const Range range = range_of_best(group);
    // Each thread lists its candidates in every `threads`-th slot, and pads its list with -1.
    auto* const candidates = group.template scratch<std::int32_t>();
    Index count = 0;
    for_each_pack(group, [&](Index first, const Lane& pack) {
      if (none(pack >= range.lowest)) return;
      for (std::uint64_t marks = (pack >= range.lowest).bits(); marks != 0; marks &= marks - 1)
        candidates[count++ * threads + group.rank()] = static_cast<std::int32_t>(first + first_lane(marks));
    });
    const Index longest = group.max(count);
    while (count < longest) candidates[count++ * threads + group.rank()] = -1;
    group.barrier();
    if (group.rank() != 0) return;
    for (Index place = 0; place < places(); ++place) put(place, -1, excluded);
    if (places() <= score_padding || !bucket_sort(candidates, count * threads, range))
      heap_sort(candidates, count * threads);
  }

 private:
  struct Range {
    T lowest, highest;
  };

  [[nodiscard]] HOTLOOP_INLINE Index places() const { return best_items.extent_int(0); }

  HOTLOOP_INLINE void put(Index place, std::int32_t item, double score) const {
    best_items(place) = item;
    best_scores(place) = score;
  }

  [[nodiscard]] HOTLOOP_INLINE bool is_worse(Index place, std::int32_t item, double score) const {
    return best_scores(place) < score || (best_scores(place) == score && best_items(place) > item);
  }

  HOTLOOP_INLINE static int first_lane([[maybe_unused]] std::uint64_t marks) {
    if constexpr (Lane::size > 1) return std::countr_zero(marks);
    return 0;
  }

  template <class Group, class Body>
  HOTLOOP_INLINE void for_each_pack(const Group& group, const Body& body) const {
    const ViewOf<Exec, const T> all = scores;
    for (Index first = group.rank() * Lane::size; first < all.extent_int(0); first += score_padding)
      body(first, Lane::load(&all(first)));
  }

  /// A range of scores that holds the best ones, and few others.
  template <class Group>
  [[nodiscard]] HOTLOOP_INLINE Range range_of_best(const Group& group) const {
    Lane highest = std::numeric_limits<T>::lowest();
    for_each_pack(group, [&](Index, const Lane& pack) { highest = max(pack, highest); });
    // The best item of each lane clears the lowest of these maxima, and a short list needs no others counted.
    Range range{group.min(horizontal_min(highest)), group.max(horizontal_max(highest))};
    const bool is_short = places() <= score_padding;
    if (!is_short) {
      Lane lowest = range.lowest;
      for_each_pack(group, [&](Index, const Lane& pack) {
        lowest = select(pack > excluded, min(pack, lowest), lowest);
      });
      range.lowest = group.min(horizontal_min(lowest));
    }
    // Bisection raises the bar until at most half as many again clear it. Counting is far cheaper than
    // sorting.
    T too_high = range.highest;
    Index within = scores.extent_int(0);
    for (int step = 0; step < 12 && 2 * within > 3 * places(); ++step) {
      const T middle = range.lowest / 2 + too_high / 2;
      Lanes<std::int32_t, Lane::size> counts = 0;
      const auto add = [&](Index, const Lane& pack) { counts = select(pack >= middle, counts + 1, counts); };
      is_short ? add(0, highest) : for_each_pack(group, add);
      const Index count = group.sum(horizontal_sum(counts));
      (count < places() ? too_high : range.lowest) = middle;
      if (count >= places()) within = count;
    }
    return range;
  }

  /// The first `size` places are a heap with the worst item on top.
  HOTLOOP_FUNCTION void replace_worst(Index size, std::int32_t item, double score) const {
    Index at = 0;
    for (Index child = 1; child < size; at = child, child = 2 * at + 1) {
      if (child + 1 < size && is_worse(child + 1, best_items(child), best_scores(child))) ++child;
      if (!is_worse(child, item, score)) break;
      put(at, best_items(child), best_scores(child));
    }
    put(at, item, score);
  }

  HOTLOOP_FUNCTION void heap_sort(const std::int32_t* candidates, Index count) const {
    for (Index i = 0; i < count; ++i) {
      const std::int32_t item = candidates[i];
      if (item >= 0 && is_worse(0, item, scores(item))) replace_worst(places(), item, scores(item));
    }
    for (Index last = places() - 1; last > 0; --last) {
      const std::int32_t item = best_items(0);
      const double score = best_scores(0);
      replace_worst(last, best_items(last), best_scores(last));
      put(last, item, score);
    }
  }

  /// A counting sort into buckets of equal width leaves each item near its place, and an insertion sort
  /// finishes. Gives up, with nothing written, if the scores crowd into a few buckets.
  HOTLOOP_FUNCTION bool bucket_sort(std::int32_t* candidates, Index count, const Range& range) const {
    const Index buckets = 2 * places();
    const T buckets_per_unit = static_cast<T>(buckets) / (range.highest - range.lowest);
    if (!(buckets_per_unit > 0 && std::isfinite(buckets_per_unit))) return false;
    const auto bucket_of = [&](std::int32_t item) {
      const auto bucket = static_cast<Index>((range.highest - scores(item)) * buckets_per_unit);
      return bucket < buckets ? bucket : buckets - 1;
    };
    std::int32_t* const nearly_sorted = candidates + count;
    std::int32_t* const starts = nearly_sorted + count;
    for (Index bucket = 0; bucket <= buckets; ++bucket) starts[bucket] = 0;
    Index pairs_in_buckets = 0;
    for (Index i = 0; i < count; ++i) {
      if (candidates[i] >= 0) pairs_in_buckets += starts[bucket_of(candidates[i]) + 1]++;
    }
    if (pairs_in_buckets > 64 * places()) return false;
    for (Index bucket = 0; bucket < buckets; ++bucket) starts[bucket + 1] += starts[bucket];
    for (Index i = 0; i < count; ++i) {
      if (candidates[i] >= 0) nearly_sorted[starts[bucket_of(candidates[i])]++] = candidates[i];
    }
    for (Index next = 0; next < starts[buckets]; ++next) {
      const std::int32_t item = nearly_sorted[next];
      Index place = next < places() ? next : places();
      for (; place > 0 && is_worse(place - 1, item, scores(item)); --place) {
        if (place < places()) put(place, best_items(place - 1), best_scores(place - 1));
      }
      if (place < places()) put(place, item, scores(item));
    }
    return true;
  }
};

}  // namespace hotloop::factorize::detail
