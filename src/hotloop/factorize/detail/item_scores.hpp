#pragma once

// The scores of many items for a batch of users, <user's factors, item's factors> + item's bias, as a matrix
// product in the manner of Goto and van de Geijn: both sides are packed into panels, and a micro-kernel keeps
// a small block of the result in registers.
#include <cmath>

#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/kokkos_ext/vendor_blas.hpp"

namespace hotloop::factorize::detail {

/// A row of scores is padded with minus infinity to a multiple of this.
inline constexpr int score_padding = 32;

template <class Exec, class T, int Users>
struct MicroKernel {
  using Lane = Pack<Exec, T, 1>;
  static constexpr int span = Lane::size * Target<Exec>::coalescing;
  static constexpr int panel_items = 2 * span;
  /// A group of threads takes this many panels of each side, which then stay in its cache.
  static constexpr int user_run = tuned<Exec>(4, 1);
  static constexpr int item_run = tuned<Exec>(16, 1);

  ViewOf<Exec, const T, 3> users, items;
  ViewOf<Exec, T, 2> scores;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Index item_runs = divide_up(items.extent_int(0), item_run);
    const Index first_u = task / item_runs * user_run;
    const Index first_i = task % item_runs * item_run;
    for (Index i = first_i; i < first_i + item_run && i < items.extent_int(0); ++i) {
      for (Index u = first_u; u < first_u + user_run && u < users.extent_int(0); ++u)
        multiply(u, i, group.rank() * Lane::size);
    }
  }

  HOTLOOP_INLINE void multiply(Index user_panel, Index item_panel, int mine) const {
    Lane sums[2 * Users];
    HOTLOOP_UNROLL for (Lane& sum : sums) sum = 0;
    const T* p = &users(user_panel, 0, 0);
    const T* q = &items(item_panel, 0, mine);
    for (int left = items.extent_int(1); left > 0; --left, p += Users, q += panel_items) {
      HOTLOOP_UNROLL for (int j = 0; j < 2 * Users; ++j) sums[j] =
          fma(Lane::load(q + j % 2 * span), p[j / 2], sums[j]);
    }
    const ViewOf<Exec, T, 2> out = scores;  // No store can change a copy.
    HOTLOOP_UNROLL for (int j = 0; j < 2 * Users; ++j) sums[j].store(
        &out(user_panel * Users + j / 2, item_panel * panel_items + mine + j % 2 * span));
  }
};

/// Packs the rows of a side at the `chosen` positions, or else all, into `panels` (panel, factor, row). One
/// more factor adds the items' biases: it is the bias for an item and 1 for a user. An unseen id gets zeros.
template <class Exec, class T>
void pack_panels(const Exec& exec, const SideViews<Exec, T>& side, bool are_items, const Array& chosen,
                 const Array& panels) {
  const auto positions = view_of<const std::int32_t>(exec, chosen);
  const auto packed = view_of<T, 3>(exec, panels);
  const Index count = chosen ? chosen.size() : side.factors.extent_int(0);
  const Index rank = panels.extent(1) - 1;
  const Index width = panels.extent(2);
  const auto pack_row = KOKKOS_LAMBDA(Index slot) {
    const Index row = slot >= count ? -1 : (positions.size() > 0 ? positions(slot) : slot);
    const Index panel = slot / width;
    const Index column = slot % width;
    for (Index k = 0; k < rank; ++k) packed(panel, k, column) = row < 0 ? 0 : side.factors(row, k);
    packed(panel, rank, column) = !are_items ? 1 : (slot < count ? side.bias(row) : T(-HUGE_VAL));
  };
  for_each(exec, "hotloop::factorize::pack_panels", panels.extent(0) * width, pack_row,
           {.nanoseconds = static_cast<double>(rank)});
}

/// The panels of the items at the `chosen` positions, or else of all. A vendor's gemm takes them as one.
template <class T, class Exec>
Array item_panels(const Exec& exec, const Side& items, const Array& chosen = {}) {
  const Index padded = round_up(chosen ? chosen.size() : items.factors.extent(0), score_padding);
  const Index width =
      has_vendor_gemm<Exec> ? std::max<Index>(padded, 1) : MicroKernel<Exec, T, 1>::panel_items;
  Array panels = Array::empty(
      dtype_of<T>, Shape{divide_up(padded, width), items.factors.extent(1) + 1, width}, memory_of<Exec>);
  pack_panels(exec, SideViews<Exec, T>(exec, items), true, chosen, panels);
  return panels;
}

/// Writes a row of `scores` for each of the chosen users, in panels of `Users`.
template <int Users, class Exec, class T>
void score_items(const Exec& exec, const SideViews<Exec, T>& users, const Array& chosen, const Array& items,
                 const Array& scores) {
  const Index depth = items.extent(1);
  const Array panels =
      Array::empty(dtype_of<T>, Shape{divide_up(chosen.size(), Users), depth, Users}, scores.memory());
  pack_panels(exec, users, false, chosen, panels);
  if constexpr (has_vendor_gemm<Exec>) {
    for (Index u = 0; u < panels.extent(0) && items.size() > 0; ++u) {
      vendor_gemm<Exec, T>(exec, view_of<const T, 2>(exec, panels.at(0, u)),
                           view_of<const T, 2>(exec, items.at(0, 0)),
                           view_of<T, 2>(exec, scores.slice(0, u * Users, (u + 1) * Users)));
    }
  } else {
    using Kernel = MicroKernel<Exec, T, Users>;
    const Index work = std::min<Index>(panels.extent(0), Kernel::user_run) * Kernel::item_run * depth;
    for_each_group(
        exec, "hotloop::factorize::gemm",
        divide_up(panels.extent(0), Kernel::user_run) * divide_up(items.extent(0), Kernel::item_run),
        Kernel{view_of<const T, 3>(exec, panels), view_of<const T, 3>(exec, items),
               view_of<T, 2>(exec, scores)},
        {.nanoseconds = (1 + Users / 4.0) * static_cast<double>(work),
         .gpu_threads = Target<Exec>::coalescing});
  }
}

/// The users of a full panel.
template <class Exec>
inline constexpr int panel_users = has_vendor_gemm<Exec> ? 256 : (Target<Exec>::registers == 2 ? 6 : 12);

/// Writes a row of `scores`, which has room for whole panels, for each of the chosen users. A user's scores
/// do not depend on the other users: our kernel adds in one order for any size of panel, and a vendor's is
/// always given the same shapes.
template <class Exec, class T>
void score_batch(const Exec& exec, const SideViews<Exec, T>& users, const Array& chosen, const Array& items,
                 const Array& scores) {
  constexpr int many = panel_users<Exec>;
  constexpr int few = has_vendor_gemm<Exec> ? many : 1;
  const auto score = 3 * chosen.size() < many ? score_items<few, Exec, T> : score_items<many, Exec, T>;
  score(exec, users, chosen, items, scores);
}

/// Scores the packed `items` for the users at `positions`, a batch at a time, and calls take(first, end,
/// scores) with a row for each user of the batch.
template <class Exec, class T, class Take>
void score_in_batches(const Exec& exec, const char* task_name, const SideViews<Exec, T>& users,
                      const Array& positions, const Array& items, const Take& take) {
  // With an odd number of panels to a row, neighbouring rows do not compete for one set of the cache.
  const Index columns = (items.extent(0) | 1) * items.extent(2);
  const Index budget = tuned<Exec>(std::min<Index>(exec.concurrency(), 128) << 21, Index{1} << 30);
  const Index fitting = std::max<Index>(budget / (std::max(columns, items.extent(1)) * Index{sizeof(T)}), 1);
  const Index batch = round_up(std::min(fitting, positions.size()), panel_users<Exec>);
  const Array scores = Array::empty(dtype_of<T>, Shape{batch, columns}, memory_of<Exec>);
  Task task(task_name, positions.size());
  for (Index first = 0; first < positions.size(); first += batch) {
    const Index end = std::min(first + batch, positions.size());
    score_batch(exec, users, positions.slice(0, first, end), items, scores);
    take(first, end, scores);
    task.advance(end - first);
  }
}

}  // namespace hotloop::factorize::detail
