#pragma once

// What the kernel for tiles and the kernel for a lone sequence have in common.

#include <algorithm>

#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/detail/job.hpp"
#include "hotloop/neat/detail/losses.hpp"
#include "hotloop/neat/detail/tile.hpp"

namespace hotloop::neat::detail {

template <class Exec, class T>
struct JobViews {
  ViewOf<Exec, const Routine> routines;
  ViewOf<Exec, const Step<T>> steps;
  ViewOf<Exec, const Link<T>> links;
  ViewOf<Exec, const std::int32_t, 2> output_slots;
  ViewOf<Exec, const T> records;
  ViewOf<Exec, const T> largest_inputs;
  ViewOf<Exec, T, 2> state;
  ViewOf<Exec, T, 4, Kokkos::LayoutStride> outputs;
  ViewOf<Exec, double, 2> sums;
  Tiling tiling;
  Loss loss;

  template <class Group>
  HOTLOOP_INLINE void record_sums(const Group& group, Index span, int network,
                                  const LossTotals& totals) const {
    if (sums.size() == 0) return;
    const double total = group.sum(totals.loss);
    if (group.rank() == 0) sums(span, network) = total;
    if (network != 0) return;
    group.barrier();
    const double weight = group.sum(totals.weight);
    if (group.rank() == 0) sums(span, sums.extent(1) - 1) = weight;
  }
};

template <class Element, class Exec>
ViewOf<Exec, const Element> elements_of(const Exec& /*exec*/, const Array& bytes, Index begin = 0,
                                        Index end = -1) {
  return ViewOf<Exec, const Element>(static_cast<const Element*>(bytes.raw()) + begin,
                                     (end < 0 ? bytes.size() / Index{sizeof(Element)} : end) - begin);
}

/// With the job's routines from `begin` to `end`.
template <class T, class Exec>
JobViews<Exec, T> views_of(const Exec& exec, const Job& job, Index begin, Index end) {
  return {.routines = elements_of<Routine>(exec, job.routine_bytes, begin, end),
          .steps = elements_of<Step<T>>(exec, job.step_bytes),
          .links = elements_of<Link<T>>(exec, job.link_bytes),
          .output_slots = view_of<const std::int32_t, 2>(exec, job.output_slots),
          .records = view_of<const T>(exec, job.piece.records),
          .largest_inputs = view_of<const T>(exec, job.piece.largest_inputs),
          .state = view_of<T, 2>(exec, job.state),
          .outputs = view_of<T, 4, Kokkos::LayoutStride>(exec, job.outputs),
          .sums = view_of<double, 2>(exec, job.sums),
          .tiling = job.piece.tiling,
          .loss = job.loss};
}

/// The networks of a work item: as many as still leave several items for each thread. No result depends on
/// it.
template <class Exec, class T>
int block_for(const Exec& exec, Index networks, Index spans) {
  return static_cast<int>(
      std::clamp<Index>(networks * spans / (Index{8} * exec.concurrency()), 1, TileSize<Exec, T>::block));
}

}  // namespace hotloop::neat::detail
