#pragma once

// The first kernel of every reduction. An item is one chunk of some results: a source gives its terms a block
// at a time, and there is an adder for each array of terms.
#include "hotloop/array/detail/reduction_plan.hpp"
#include "hotloop/array/detail/window.hpp"

namespace hotloop::detail {

// Terms that are the elements of an array. A CPU copies them without knowing T.
template <class T>
struct StoredTerms {
  static constexpr int gpu_blocks = 3;

  template <class Group>
  HOTLOOP_INLINE void fill(const Group& group, const Table& table, const Tally* tallies, const Tile& tile,
                           const Window* /*terms*/) const {
    if (!tallies->terms.is_staged(tile)) return;
    group.barrier();
    copy_tile<false, T>(group, table, tallies->terms, tile);
    group.barrier();
  }
};

// The counterpart of GpuAdder (adder.hpp), which the library has compiled.
struct HostAdder {
  HOTLOOP_INLINE static void add(const HostGroup& group, const ReductionLayout& layout, const Tally& tally,
                                 const Block& block, const Window& terms) {
    tally.add_on_host(group.scratch<void>(), layout, tally, block, terms);
  }
};

template <class Source, class... Adders>
struct ReduceKernel {
  static constexpr int count = sizeof...(Adders);
  ReductionLayout layout;
  Tally tallies[count];
  Source source;

  ReduceKernel(const ReductionJob& job, const Source& terms) : layout(job.layout), source(terms) {
    std::copy_n(job.tallies.begin(), count, tallies);
  }

  template <class Group>
  HOTLOOP_INLINE void add_chunk(const Group& group, Index chunk, Index result_tile, Adders... adders) const {
    const Table& table = layout.table;
    const Tiling& tiling = layout.tiling;
    const Chunking& chunking = layout.chunking;
    const Index segment = chunk * chunking.length < chunking.segment ? 0 : chunk / chunking.per_segment();
    const Index within = segment == 0 ? chunk : chunk - segment * chunking.per_segment();
    const Index start = segment * chunking.segment + within * chunking.length;
    const Index end = std::min(start + chunking.length, (segment + 1) * chunking.segment);
    const Index first_row = result_tile * tiling.rows;
    Tile tile = chunking.across ? tiling.tile(table, 0, result_tile)
                                : Tile{first_row, 0, std::min(tiling.rows, table.rows - first_row), 0};
    const Index most = chunking.across ? tiling.rows : tiling.columns;
    for (Index next = start; next < end; next += most) {
      const Index length = std::min(most, end - next);
      tile = chunking.across ? Tile{next, tile.column, length, tile.columns}
                             : Tile{tile.row, next, tile.rows, length};
      const Block block{tile, chunk, start, next == start, next + length == end};
      Window terms[count + 1];
      HOTLOOP_UNROLL for (int i = 0; i < count; ++i) terms[i] =
          window_on(group, table, tallies[i].terms, tile);
      source.fill(group, table, tallies, tile, terms);
      int i = 0;
      ((terms[i].data != nullptr ? adders.add(group, layout, tallies[i], block, terms[i]) : void(), ++i),
       ...);
    }
  }

  // Neighbouring items are neighbours in memory.
  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const bool across = layout.chunking.across;
    const Index row_length = across ? layout.result_tiles : layout.chunks;
    const Index slow = item < row_length ? 0 : item / row_length;
    const Index fast = item - slow * row_length;
    add_chunk(group, across ? slow : fast, across ? fast : slow, Adders{}...);
  }
};

template <class... Adders, class Exec, class Source>
void launch_reducers(const Exec& exec, const ReductionJob& job, const Source& source) {
  launch_groups<Source::gpu_blocks>(exec, "hotloop::array::reduce", job.plan.items,
                                    ReduceKernel<Source, Adders...>(job, source),
                                    {job.plan.item_nanoseconds, job.plan.scratch_bytes, job.plan.threads});
}

}  // namespace hotloop::detail
