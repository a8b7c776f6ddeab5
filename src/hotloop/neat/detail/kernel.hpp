#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "hotloop/neat/detail/sequence.hpp"

namespace hotloop::neat::detail {

/// One work item is a block of networks on one span of rows, or on one tile of sequences. Networks vary
/// fastest, so that neighbouring items find their rows in cache.
template <class Exec, class T, class Custom>
struct Evaluate : JobViews<Exec, T> {
  using Size = TileSize<Exec, T>;
  using Cell = typename Size::Cell;
  using Work = Tile<Size, Custom>;
  static_assert(span_rows % Size::lanes == 0);

  int block;
  int stride;          ///< The lanes of a slot. A group with fewer than its tile takes that in parts.
  bool copies_inputs;  ///< To the first slots.

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Tiling& tiling = this->tiling;
    const int own_lane = group.rank() * Size::lanes_per_thread;
    T* const slots = group.template scratch<T>() + own_lane;
    const Index tiles_per_span = tiling.recurrent ? 1 : span_rows / Size::lanes;
    const int networks = this->routines.extent_int(0);
    const Index blocks = divide_up(networks, block);
    const Index span = item / blocks;
    const int first = static_cast<int>(item % blocks) * block;
    const int count = Size::block == 1 || networks - first >= block ? block : networks - first;
    LossTotals totals[Size::block];
    for (Index tile = span * tiles_per_span; tile < (span + 1) * tiles_per_span; ++tile) {
      const Index left = tiling.lanes - tile * tiling.width;
      for (int lane = own_lane; lane < tiling.width && lane < left; lane += stride) {
        for (int i = 0; i < Size::block && i < count; ++i)
          run(this->routines(first + i), tile, lane, slots, totals[i]);
      }
    }
    for (int i = 0; i < Size::block && i < count; ++i)
      this->record_sums(group, span, this->routines(first + i).network, totals[i]);
  }

 private:
  HOTLOOP_INLINE void run(const Routine routine, Index tile, int first_lane, T* slots,
                          LossTotals& totals) const {
    const Tiling& tiling = this->tiling;
    const Index lane = tile * tiling.width + first_lane;
    const Index left = tiling.lanes - lane;
    const int count = left < Size::lanes_per_thread ? static_cast<int>(left) : Size::lanes_per_thread;
    const Index set = Index{routine.values} * stride;
    T* const values = slots + (copies_inputs ? Index{tiling.inputs} * stride : 0);
    T* const previous = values + (tiling.recurrent ? set : 0);
    Work work{.inputs = slots,
              .sources = previous,
              .values = values,
              .spare = previous + set,
              .input_stride = copies_inputs ? stride : tiling.width,
              .stride = stride,
              .lanes = static_cast<int>(round_up(count, Cell::size)),
              .largest_input = this->largest_inputs.size() > 0 ? this->largest_inputs(tile) : T(NAN)};

    const auto each_state = [&](const auto& move) HOTLOOP_INLINE_LAMBDA {
      for (int node = 0; tiling.recurrent && node < routine.steps; ++node) {
        T* const kept = &this->state(routine.first_step + node, lane);
        work.each_cell(
            [&](int at) { move(work.sources + Index{node} * work.stride + at, kept + at, count - at); });
      }
    };
    each_state([](T* slot, T* kept, int n) { Work::put(slot, Cell::load(kept, n)); });
    for (Index step = 0; step < tiling.steps; ++step) {
      const T* const record = &this->records((tile * tiling.steps + step) * tiling.record + first_lane);
      if (copies_inputs) {
        copy_inputs(work, record, slots);
      } else {
        work.inputs = record;
      }
      work.evaluate(this->steps.data() + routine.first_step, routine.steps,
                    this->links.data() + routine.first_link);
      if (this->sums.size() > 0) {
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
    const Tiling& tiling = this->tiling;
    constexpr int batch = tuned<Exec>(1, 4);  // A GPU would wait for each load before the next.
    for (int first = 0; first < tiling.inputs; first += batch) {
      work.each_cell([&](int at) {
        Cell cells[batch];
        HOTLOOP_UNROLL for (int i = 0; i < batch; ++i) {
          const T* const from = record + Index{std::min(first + i, tiling.inputs - 1)} * tiling.width + at;
          cells[i] = tiling.recurrent ? Cell::load(from) : Work::get(from);
        }
        HOTLOOP_UNROLL for (int i = 0; i < batch; ++i) {
          if (first + i < tiling.inputs) Work::put(slots + Index{first + i} * work.stride + at, cells[i]);
        }
      });
    }
  }

  HOTLOOP_INLINE void write_outputs(const Work& work, int network, Index lane, Index step, int count) const {
    const auto apart = static_cast<Index>(this->outputs.stride(1));
    for (std::size_t k = 0; k < this->outputs.extent(3); ++k) {
      const T* const from = work.values + Index{this->output_slots(network, k)} * work.stride;
      T* const to = &this->outputs(network, lane, step, k);
      if (apart == 1) {
        work.each_cell([&](int at) { Work::get(from + at).store(to + at, count - at); });
      } else {
        for (int at = 0; at < count; ++at) to[at * apart] = from[at];
      }
    }
  }

  HOTLOOP_INLINE void add_losses(const Work& work, int network, const T* record, LossTotals& totals) const {
    const Tiling& tiling = this->tiling;
    const T* const targets = record + Index{tiling.inputs} * tiling.width;
    const LossColumns<T> columns{.values = work.values,
                                 .slots = &this->output_slots(network, 0),
                                 .targets = targets,
                                 .value_stride = work.stride,
                                 .target_stride = tiling.width,
                                 .outputs = tiling.targets,
                                 .lanes = work.lanes};
    columns.template add<Work, Custom>(this->loss, network == 0, totals);
  }
};

/// Runs the job's routines from `begin` to `end`, with the memory that the last and largest of them needs.
template <class T, class Custom, class Exec>
void launch_routines(const Exec& exec, const Job& job, Index begin, Index end, int threads) {
  if (begin == end) return;
  using Size = TileSize<Exec, T>;
  const Tiling& tiling = job.piece.tiling;
  const int stride = std::min(tiling.stride, threads * Size::lanes_per_thread);
  const Index slot_bytes = stride * Index{sizeof(T)};
  const Index own_bytes = job.routines[end - 1].slots * slot_bytes;
  // A CPU reads inputs well where they lie. A GPU's cache has too little room beside its shared memory.
  const bool copies_inputs = tiling.recurrent || own_bytes + tiling.inputs * slot_bytes <=
                                                     tuned<Exec, Index>(0, Target<Exec>::fast_scratch_bytes);
  const Index bytes = own_bytes + (copies_inputs ? tiling.inputs * slot_bytes : 0);

  const int block = tiling.recurrent ? 1 : block_for<Exec, T>(exec, end - begin, tiling.spans());
  const Index items = tiling.spans() * divide_up(end - begin, block);
  const Evaluate<Exec, T, Custom> functor{views_of<T>(exec, job, begin, end), block, stride, copies_inputs};
  const double record_bytes =
      static_cast<double>(tiling.tiles * tiling.steps * tiling.stride * Index{sizeof(T)});
  const double nanoseconds =
      0.003 * record_bytes * static_cast<double>(job.cost) / static_cast<double>(items);
  const auto busy_threads = static_cast<unsigned>(divide_up(stride, Size::lanes_per_thread));
  // A span's sum must not depend on how many rows its piece has, so only sequences get smaller groups.
  for_each_group(exec, "hotloop::neat::evaluate", items, functor,
                 {.nanoseconds = nanoseconds,
                  .scratch_bytes = bytes,
                  .gpu_threads = tiling.recurrent ? static_cast<int>(std::bit_ceil(busy_threads)) : threads});
}

/// On a GPU, one large network must not push the others out of shared memory. Each size class has a launch,
/// and the larger ones stay in shared memory with narrower groups, down to a warp.
template <class T, class Custom, class Exec>
void launch_in(const Exec& exec, const Job& job) {
  using Size = TileSize<Exec, T>;
  const Tiling& tiling = job.piece.tiling;
  if (tiling.recurrent && tiling.lanes == 1) return launch_on_sequence<T, Custom>(exec, job);
  Index begin = 0;
  for (int threads = Size::threads; Target<Exec>::is_gpu && threads >= Target<Exec>::coalescing;
       threads /= 2) {
    const int lanes =
        std::min(threads * Size::lanes_per_thread, tiling.recurrent ? tiling.stride : Size::lanes);
    const Index fast_slots = Target<Exec>::fast_scratch_bytes / (lanes * Index{sizeof(T)});
    for (const Index most : {fast_slots - tiling.inputs, tiling.recurrent ? 0 : fast_slots}) {
      const Index end = std::max<Index>(
          begin, std::ranges::upper_bound(job.routines, most, {}, &Routine::slots) - job.routines.begin());
      launch_routines<T, Custom>(exec, job, std::exchange(begin, end), end, threads);
    }
  }
  launch_routines<T, Custom>(exec, job, begin, std::ssize(job.routines), Size::threads);
}

template <class T, class Custom>
void launch(const Executor& executor, const Job& job) {
  visit(executor, [&](const auto& exec) { launch_in<T, Custom>(exec, job); });
}

}  // namespace hotloop::neat::detail
