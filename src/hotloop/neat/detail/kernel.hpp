#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "hotloop/core/launch.hpp"
#include "hotloop/neat/detail/job.hpp"
#include "hotloop/neat/detail/losses.hpp"
#include "hotloop/neat/detail/tile.hpp"

namespace hotloop::neat::detail {

/// One work item is one network on one span of rows, or on one tile of sequences. Networks vary fastest,
/// so that neighbouring items find their rows in cache.
template <class Exec, class T, class Custom>
struct Evaluate {
  using Size = TileSize<Exec, T>;
  using Cell = typename Size::Cell;
  using Work = Tile<Exec, T, Custom>;
  static_assert(span_rows % Size::lanes == 0);

  ViewOf<Exec, const Routine> routines;
  ViewOf<Exec, const Step<T>> steps;
  ViewOf<Exec, const Link<T>> links;
  ViewOf<Exec, const std::int32_t, 2> output_slots;
  ViewOf<Exec, const T> records;
  ViewOf<Exec, const T> largest_inputs;
  ViewOf<Exec, T, 2> state;
  ViewOf<Exec, T, 4, Kokkos::LayoutStride> outputs;
  ViewOf<Exec, double, 2> sums;
  ViewOf<Exec, T, 2> workspace;  ///< A row for each group, if slots do not fit scratch memory.
  Tiling tiling;
  Loss loss;
  Index items;
  Index groups;
  bool copies_inputs;  ///< To the first slots.

  struct Totals {
    double loss = 0;
    double weight = 0;
  };

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index number) const {
    T* const slots = workspace.size() > 0 ? &workspace(number, 0) : group.template scratch<T>();
    const int first_lane = group.rank() * Size::lanes_per_thread;
    const Index tiles_per_span = tiling.recurrent ? 1 : span_rows / Size::lanes;
    const auto networks = static_cast<Index>(routines.extent(0));
    for (Index item = number; item < items; item += groups) {
      const Index span = item / networks;
      const Routine routine = routines(item % networks);
      Totals totals;
      for (Index tile = span * tiles_per_span; tile < (span + 1) * tiles_per_span; ++tile) {
        if (tile * tiling.width + first_lane >= tiling.lanes) break;
        run(routine, tile, first_lane, slots + first_lane, totals);
      }
      if (sums.size() > 0) record_sums(group, span, routine.network, totals);
    }
  }

 private:
  HOTLOOP_INLINE void run(const Routine& routine, Index tile, int first_lane, T* slots,
                          Totals& totals) const {
    const Index lane = tile * tiling.width + first_lane;
    const Index left = tiling.lanes - lane;
    const int count = left < Size::lanes_per_thread ? static_cast<int>(left) : Size::lanes_per_thread;
    const bool alone = Size::is_unaligned && tiling.recurrent && tiling.lanes == 1;
    const Index stride = tiling.stride;
    T* const values = slots + (copies_inputs ? tiling.inputs * stride : 0);
    T* const previous = values + (tiling.recurrent ? routine.values * stride : 0);
    Work work{.inputs = slots,
              .sources = previous,
              .values = values,
              .spare = previous + routine.values * stride,
              .stride = alone ? 1 : tiling.stride,
              .lanes = static_cast<int>(round_up(count, Cell::size)),
              .largest_input = largest_inputs.size() > 0 ? largest_inputs(tile) : T(NAN)};

    const auto each_state = [&](const auto& move) {
      for (int node = 0; tiling.recurrent && node < routine.steps; ++node) {
        T* const kept = &state(routine.first_step + node, lane);
        work.each_cell(
            [&](int at) { move(work.sources + Index{node} * work.stride + at, kept + at, count - at); });
      }
    };
    each_state([](T* slot, T* kept, int n) { Work::put(slot, Cell::load(kept, n)); });
    for (Index step = 0; step < tiling.steps; ++step) {
      const T* const record = &records((tile * tiling.steps + step) * tiling.record + first_lane);
      if (copies_inputs && !alone) {
        copy_inputs(work, record, slots);
      } else {
        work.inputs = record;
      }
      const Step<T>* const nodes = steps.data() + routine.first_step;
      if (alone) {
        work.evaluate_across_nodes(nodes, routine.steps, links.data() + routine.first_link);
      } else {
        work.evaluate(nodes, routine.steps, links.data() + routine.first_link);
      }
      if (sums.size() > 0) {
        add_losses(work, routine.network, record, totals);
      } else {
        write_outputs(work, routine.network, lane, step, count);
      }
      T* const newest = work.values;
      work.values = work.sources;
      work.sources = newest;
    }
    each_state([](T* slot, T* kept, int n) { Work::get(slot).store(kept, n); });
  }

  HOTLOOP_INLINE void copy_inputs(const Work& work, const T* record, T* slots) const {
    for (Index input = 0; input < tiling.inputs; ++input) {
      const T* const column = record + input * tiling.width;
      work.each_cell([&](int at) {
        Work::put(slots + input * work.stride + at,
                  tiling.recurrent ? Cell::load(column + at) : Work::get(column + at));
      });
    }
  }

  HOTLOOP_INLINE void write_outputs(const Work& work, int network, Index lane, Index step, int count) const {
    const auto apart = static_cast<Index>(outputs.stride(1));
    for (std::size_t k = 0; k < outputs.extent(3); ++k) {
      const T* const from = work.values + Index{output_slots(network, k)} * work.stride;
      T* const to = &outputs(network, lane, step, k);
      if (apart == 1) {
        work.each_cell([&](int at) { Work::get(from + at).store(to + at, count - at); });
      } else {
        for (int at = 0; at < count; ++at) to[at * apart] = from[at];
      }
    }
  }

  HOTLOOP_INLINE void add_losses(const Work& work, int network, const T* record, Totals& totals) const {
    const Index width = tiling.width;
    const T* const targets = record + tiling.inputs * width;
    const T* const weights = targets + tiling.targets * width;
    const std::int32_t* const slots = &output_slots(network, 0);
    Cell losses = 0;
    Cell mass = 0;
    with_loss<Cell, Custom>(loss, tiling.targets, [&](const auto& row_loss) {
      work.each_cell([&](int at) {
        const Cell weight = Cell::load(weights + at);
        const Cell value =
            row_loss([&](int k) { return Work::get(work.values + Index{slots[k]} * work.stride + at); },
                     [&](int k) { return Cell::load(targets + k * width + at); });
        losses += select(weight > 0, weight * value, 0);
        mass += weight;
      });
    });
    totals.loss += horizontal_sum(cast<double>(losses));
    if (network == 0) totals.weight += horizontal_sum(cast<double>(mass));
  }

  template <class Group>
  HOTLOOP_INLINE void record_sums(const Group& group, Index span, int network, const Totals& totals) const {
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

/// Runs the job's routines from `begin` to `end`, with the memory that the last and largest of them needs.
template <class T, class Custom, class Exec>
void launch_routines(const Exec& exec, const Job& job, Index begin, Index end) {
  if (begin == end) return;
  using Size = TileSize<Exec, T>;
  const Tiling& tiling = job.piece.tiling;
  const Index slot_bytes = tiling.stride * Index{sizeof(T)};
  const Index own_bytes = job.routines[end - 1].slots * slot_bytes;
  // A CPU reads inputs well where they lie. A GPU's cache has too little room beside its shared memory.
  const bool copies_inputs = tiling.recurrent || own_bytes + tiling.inputs * slot_bytes <=
                                                     tuned<Exec, Index>(0, Target<Exec>::fast_scratch_bytes);
  const Index bytes = own_bytes + (copies_inputs ? tiling.inputs * slot_bytes : 0);

  // Kokkos would set aside slow scratch memory for all the groups that a GPU can hold, however large each.
  constexpr Index workspace_bytes = Index{1} << 30;
  const bool spills = Target<Exec>::is_gpu && bytes > Target<Exec>::fast_scratch_bytes;
  const Index items = tiling.spans() * (end - begin);
  const Index groups = spills ? std::min({items, divide_up(workspace_bytes, bytes), Index{2048}}) : items;
  const Array workspace =
      spills ? Array::empty(dtype_of<T>, {groups, bytes / Index{sizeof(T)}}, memory_of<Exec>) : Array();

  const Evaluate<Exec, T, Custom> functor{
      .routines = elements_of<Routine>(exec, job.routine_bytes, begin, end),
      .steps = elements_of<Step<T>>(exec, job.step_bytes),
      .links = elements_of<Link<T>>(exec, job.link_bytes),
      .output_slots = view_of<const std::int32_t, 2>(exec, job.output_slots),
      .records = view_of<const T>(exec, job.piece.records),
      .largest_inputs = view_of<const T>(exec, job.piece.largest_inputs),
      .state = view_of<T, 2>(exec, job.state),
      .outputs = view_of<T, 4, Kokkos::LayoutStride>(exec, job.outputs),
      .sums = view_of<double, 2>(exec, job.sums),
      .workspace = view_of<T, 2>(exec, workspace),
      .tiling = tiling,
      .loss = job.loss,
      .items = items,
      .groups = groups,
      .copies_inputs = copies_inputs};
  const double record_bytes = static_cast<double>(tiling.tiles * tiling.steps * slot_bytes);
  const double nanoseconds =
      0.003 * record_bytes * static_cast<double>(job.cost) / static_cast<double>(groups);
  const auto threads = static_cast<unsigned>(divide_up(tiling.stride, Size::lanes_per_thread));
  // A span's sum must not depend on how many rows its piece has, so only sequences get smaller groups.
  for_each_group(
      exec, "hotloop::neat::evaluate", groups, functor,
      {.nanoseconds = nanoseconds,
       .scratch_bytes = spills ? 0 : bytes,
       .gpu_threads = tiling.recurrent ? static_cast<int>(std::bit_ceil(threads)) : Size::threads});
  if (spills) exec.fence();
}

template <class T, class Custom, class Exec>
void launch_in(const Exec& exec, const Job& job) {
  // On a GPU, one giant network must not push the others out of shared memory.
  const Tiling& tiling = job.piece.tiling;
  const Index fast_slots = Target<Exec>::fast_scratch_bytes / (tiling.stride * Index{sizeof(T)});
  Index begin = 0;
  for (const Index most : {fast_slots - tiling.inputs, fast_slots}) {
    if (!Target<Exec>::is_gpu) break;
    const Index end =
        std::ranges::upper_bound(job.routines, most, {}, &Routine::slots) - job.routines.begin();
    launch_routines<T, Custom>(exec, job, std::exchange(begin, end), end);
  }
  launch_routines<T, Custom>(exec, job, begin, std::ssize(job.routines));
}

template <class T, class Custom>
void launch(const Executor& executor, const Job& job) {
  visit(executor, [&](const auto& exec) { launch_in<T, Custom>(exec, job); });
}

}  // namespace hotloop::neat::detail
