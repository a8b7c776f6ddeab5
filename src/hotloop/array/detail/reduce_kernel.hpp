#pragma once

// The first kernel of every reduction: reduction_plan.hpp tells how its work is laid out.
#include "hotloop/array/detail/reducers.hpp"
#include "hotloop/array/detail/window.hpp"

namespace hotloop::detail {

// Where the totals of a chunk go: to the partials, or straight to the results if it is the only chunk.
// These do not depend on the element type, so the kernels of a family share them.
template <Family Kind, class Group, int N>
HOTLOOP_FUNCTION void emit_row(const Group& group, const ReductionLayout& layout, Totals<N>& lanes,
                               Index chunk, Index row) {
  if constexpr (Kind == Family::extreme)
    lanes.word[1] += Words<N>::iota() + (chunk * layout.chunk_length + group.rank() * N);
  Totals<1> total = merged_lanes<Kind>(lanes);
  merge_over(group, Kind, total, group.template scratch<std::int64_t>() + layout.totals_offset / 8);
  if (group.rank() != 0) return;
  if (layout.partials != nullptr)
    return total.store(layout.partials + chunk * layout.table.rows + row, layout.word_stride, 1);
  store_results<Kind>(layout.outcome, total, layout.results + row * layout.outcome.result_bytes, 1);
}

template <Family Kind, int N>
HOTLOOP_FUNCTION void emit_columns(const ReductionLayout& layout, Totals<N>& lanes, Index chunk, Index column,
                                   int count) {
  if constexpr (Kind == Family::extreme) {
    lanes.word[1] += chunk * layout.chunk_length;
    if (layout.fold > 1 && layout.outcome.is_index) {
      const auto width = static_cast<int>(layout.table.columns) / layout.fold;
      lanes.word[1] = lanes.word[1] * layout.fold +
                      Words<N>::generate([&](int lane) { return (static_cast<int>(column) + lane) / width; });
    }
  }
  if (layout.partials == nullptr)
    return store_results<Kind>(layout.outcome, lanes, layout.results + column * layout.outcome.result_bytes,
                               count);
  lanes.store(layout.partials + chunk * layout.table.columns + column, layout.word_stride, count);
}

// Terms that are the elements of an array, or on a CPU those that a functor compiled elsewhere gives.
struct StoredTerms {
  static constexpr int gpu_blocks = 3;
  HostTerms computed;

  template <class T, class Group>
  HOTLOOP_INLINE void fill(const Group& group, const ReductionLayout& layout, const Tile& tile,
                           const Window& terms) const {
    if constexpr (is_one_thread<Group>) {
      if (computed.fill != nullptr)
        return computed.fill(computed.source, group.template scratch<void>(), tile, terms);
    }
    if (!layout.terms.is_staged(tile)) return;
    group.barrier();
    copy_tile<false, T>(group, layout.table, layout.terms, tile);
    group.barrier();
  }
};

template <bool OnGpu, class Reducer, class Source>
struct ReduceKernel {
  static constexpr int N = reducer_lanes(OnGpu);
  static constexpr int slots = reducer_packs(OnGpu);
  using Element = typename Reducer::Element;
  using Elements = Lanes<Element, N>;
  using State = typename Reducer::State;

  ReductionLayout layout;
  Source source;

  // Adds `whole` packs, `leap` elements apart, and then `partial` packs of `count` elements.
  HOTLOOP_INLINE static void add_packs(const Reducer& reducer, State& stored, const Element* from, Index leap,
                                       Index ahead, Index advance, int whole, int partial, int count,
                                       int place, int stride) {
    State state = Reducer::start();
    Reducer::copy(stored, state);
    const Element* const first = from;
    for (int step = 0; step < whole; ++step, from += leap, place += stride, ahead += advance) {
      if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(first, ahead);
      reducer.add(state, reducer.terms(Elements::load(from)), place);
    }
    HOTLOOP_ROLLED for (int step = 0; step < partial;
                        ++step, from += leap, place += stride, ahead += advance) {
      if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(first, ahead);
      const auto terms = reducer.terms(Elements::load(from, count));
      reducer.add(state, select(decltype(terms)::mask_type::first(count), terms, Reducer::neutral()), place);
    }
    Reducer::copy(state, stored);
  }

  template <class Group>
  HOTLOOP_INLINE void add_block(const Group& group, const Tile& block, int place, State* states) const {
    const Window window = window_on(group, layout.table, layout.terms, block);
    source.template fill<Element>(group, layout, block, window);
    const Reducer reducer(layout.outcome);
    const int rows = static_cast<int>(block.rows);
    const int own_columns = static_cast<int>(block.columns) - group.rank() * N;
    const int stride = group.size() * N;
    const bool across = layout.across;
    // Along, a thread takes every so-manyth pack of a row. Across, it takes the same pack of each row.
    const int packs_along = own_columns < N ? 0 : (own_columns - N) / stride + 1;
    const int used = across ? (own_columns + N - 1) / N : rows;
    const Element* from = static_cast<const Element*>(window.data) + group.rank() * N;
    for (int slot = 0; slot < slots && slot < used; ++slot, from += across ? N : window.pitch) {
      const int count = own_columns - (across ? slot * N : packs_along * stride);
      const int whole = across ? (count >= N ? rows : 0) : packs_along;
      const int partial = across ? rows - whole : (count > 0 ? 1 : 0);
      const Index leap = across ? window.pitch : stride;
      const Index skip = layout.prefetches_in_order ? Index{slot} * (rows - 1) * Index{sizeof(Elements)} : 0;
      const Index advance = (layout.prefetches_in_order ? N : leap) * Index{sizeof(Element)};
      add_packs(reducer, states[slot], from, leap, window.ahead + skip, advance, whole, partial, count, place,
                across ? 1 : stride);
    }
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Table& table = layout.table;
    const Tiling& tiling = layout.tiling;
    const bool across = layout.across;
    const Index chunk = item < layout.result_tiles ? 0 : item / layout.result_tiles;
    const Index result_tile = item - chunk * layout.result_tiles;
    const Index first = chunk * layout.chunk_length;
    const Index end = std::min(first + layout.chunk_length, across ? table.rows : table.columns);
    const Index first_row = result_tile * tiling.rows;
    const Tile tile = across ? tiling.tile(table, 0, result_tile)
                             : Tile{first_row, 0, std::min(tiling.rows, table.rows - first_row), 0};
    const int own_columns = static_cast<int>(tile.columns) - group.rank() * N;
    const int used = across ? (own_columns + N - 1) / N : static_cast<int>(tile.rows);

    static_assert(sizeof(State) <= sizeof(Totals<N>));
    State few_states[reducer_rows(OnGpu)];
    State* states = few_states;
    if constexpr (!OnGpu) {
      if (across)
        states = reinterpret_cast<State*>(group.template scratch<std::byte>() + layout.totals_offset);
    }
    for (int slot = 0; slot < slots && slot < used; ++slot) Reducer::copy(Reducer::start(), states[slot]);
    for (Index next = first; next < end;) {
      Tile block = tile;
      if (!across) {
        block.column = next;
        block.columns = std::min(tiling.columns, end - next);
      } else if (next < layout.ragged_row) {
        block.row = next;
        block.rows = std::min(tiling.rows, std::min(end, layout.ragged_row) - next);
      } else {
        block = {next, tile.column, 1, std::min(layout.ragged_columns - tile.column, tile.columns)};
      }
      add_block(group, block, static_cast<int>(next - first), states);
      next += across ? block.rows : block.columns;
    }

    for (int slot = 0; slot < slots && slot < used; ++slot) {
      State state = Reducer::start();
      Reducer::copy(states[slot], state);
      Totals<N> totals = Reducer::totals(state);
      const int column = (group.rank() + slot) * N;
      if (across) {
        emit_columns<Reducer::family>(layout, totals, chunk, tile.column + column,
                                      std::min(own_columns - slot * N, int{N}));
      } else {
        emit_row<Reducer::family>(group, layout, totals, chunk, tile.row + slot);
      }
    }
  }
};

template <class Reducer, class Exec, class Source>
void launch_reducer(const Exec& exec, const ReductionJob& job, const Source& source) {
  launch_groups<Source::gpu_blocks>(exec, "hotloop::array::reduce", job.plan.items,
                                    ReduceKernel<Target<Exec>::is_gpu, Reducer, Source>{job.layout, source},
                                    {job.plan.item_nanoseconds, job.plan.scratch_bytes, job.plan.threads});
}

}  // namespace hotloop::detail
