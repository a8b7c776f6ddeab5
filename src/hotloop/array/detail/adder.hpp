#pragma once

// Adds one block of terms to the states of their results, and gives those up at the end of a chunk.
#include "hotloop/array/detail/reducers.hpp"

namespace hotloop::detail {

// It does not depend on the element type, so the reducers of a family share it.
template <Family Kind, int N>
HOTLOOP_FUNCTION void store_partials(const ReductionLayout& layout, const Tally& tally, const Block& block,
                                     Totals<N> totals, Index column, int count) {
  if constexpr (Kind == Family::extreme) {
    totals.word[1] += block.chunk_start;
    if (const int fold = layout.chunking.fold; fold > 1 && tally.outcome.is_index) {
      const auto width = static_cast<int>(layout.table.columns) / fold;
      totals.word[1] = totals.word[1] * fold + Words<N>::generate([&](int lane) {
                         return (static_cast<int>(column) + lane) / width;
                       });
    }
  }
  totals.store(tally.partials + block.chunk * layout.table.columns + column, tally.word_stride, count);
}

template <class Reducer, bool OnGpu>
struct Adder {
  static constexpr int N = Reducer::lanes;
  static constexpr Family family = Reducer::family;
  using Element = typename Reducer::Element;
  using Elements = Lanes<Element, N>;
  using State = typename Reducer::State;
  using TermMask = typename Reducer::Terms::mask_type;

  // A GPU thread has one state, which an index that the compiler knows keeps in registers.
  HOTLOOP_INLINE static State resumed(const Block& block, const State* states, int slot) {
    State state = Reducer::start();
    if (!block.opens) Reducer::copy(states[OnGpu ? 0 : slot], state);
    return state;
  }

  // `first` is the mask of the first `count` lanes.
  HOTLOOP_INLINE static void add_some(const Reducer& reducer, State& state, const Element* from, int count,
                                      const TermMask& first, int place) {
    reducer.add(state, select(first, reducer.terms(Elements::load(from, count)), Reducer::neutral()), place);
  }

  template <class Group>
  HOTLOOP_INLINE static void emit_row(const Group& group, const ReductionLayout& layout, const Tally& tally,
                                      const Block& block, const State& state, Index row) {
    Totals<1> total = Reducer::folded(state, group.size() * N);
    if constexpr (family == Family::extreme) total.word[1] += block.chunk_start + group.rank() * N;
    if constexpr (OnGpu) {
      merge_over(group, family, total, group.template scratch<std::int64_t>() + tally.totals_offset / 8);
      if (group.rank() != 0) return;
    }
    if (tally.partials != nullptr)
      return total.store(tally.partials + block.chunk * layout.table.rows + row, tally.word_stride, 1);
    store_results(family, tally.outcome, total, tally.results + row * tally.outcome.result_bytes, 1);
  }

  // A thread takes every so-manyth pack of a row.
  template <class Group>
  HOTLOOP_INLINE static void add_along(const Group& group, const ReductionLayout& layout, const Tally& tally,
                                       const Block& block, const Window terms, State* states) {
    const Reducer reducer(tally.outcome);
    const int stride = group.size() * N;
    const int own_columns = static_cast<int>(block.tile.columns) - group.rank() * N;
    const int packs = own_columns < N ? 0 : (own_columns - N) / stride + 1;
    const int rest = own_columns - packs * stride;
    const TermMask in_rest = TermMask::first(rest);
    const int first_place = static_cast<int>(block.tile.column - block.chunk_start) / stride;
    const int rows = OnGpu ? 1 : static_cast<int>(block.tile.rows);
    for (int row = 0; row < rows; ++row) {
      State state = resumed(block, states, row);
      const Element* from = static_cast<const Element*>(terms.data) + row * terms.pitch + group.rank() * N;
      int place = first_place;
      for (; place < first_place + packs; ++place, from += stride) {
        if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(from, terms.ahead);
        reducer.add(state, reducer.terms(Elements::load_once(from)), place);
        if constexpr (!OnGpu && family == Family::extreme && sizeof(Element) == 1) {
          if (place % 8 == 0 && reducer.is_settled(state)) break;
        }
      }
      if (rest > 0 && place == first_place + packs) {
        if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(from, terms.ahead);
        add_some(reducer, state, from, rest, in_rest, place);
      }
      if (block.closes) {
        emit_row(group, layout, tally, block, state, block.tile.row + row);
      } else {
        Reducer::copy(state, states[row]);
      }
    }
  }

  // A thread takes the same pack of each row.
  template <class Group>
  HOTLOOP_INLINE static void add_across(const Group& group, const ReductionLayout& layout, const Tally& tally,
                                        const Block& block, const Window terms, State* states) {
    const Outcome outcome = tally.outcome;  // no store can change a copy
    const Reducer reducer(outcome);
    const Tile tile = block.tile;
    const bool closes = block.closes;
    std::byte* const results = tally.results;
    const int columns = static_cast<int>(tile.columns);
    const bool is_ragged = tile.row + tile.rows > layout.ragged_row;
    const int first_place = static_cast<int>(tile.row - block.chunk_start);
    const int end_place = first_place + static_cast<int>(tile.rows) - (is_ragged ? 1 : 0);
    const bool in_order = layout.prefetches_in_order;
    constexpr Index size = sizeof(Element);
    const Index advance = (in_order ? N : terms.pitch) * size;
    // From here on, what lies ahead in a row is in the next block.
    const Index turning_column = terms.ahead < columns * size ? columns - terms.ahead / size : columns;
    const Index to_next_block = (tile.rows * terms.pitch - columns) * size;
    Index ahead = terms.ahead;
    for (int column = group.rank() * N; column < columns; column += group.size() * N) {
      const int count = columns - column < N ? columns - column : N;
      State state = resumed(block, states, column / N);
      const Element* from = static_cast<const Element*>(terms.data) + column;
      if (!in_order) ahead = terms.ahead + column * size + (column >= turning_column ? to_next_block : 0);
      if (__builtin_expect(count == N, 1)) {
        // With a load instruction for each row, a CPU's prefetcher sees long streams and not strides.
        HOTLOOP_UNROLL_8 for (int place = first_place; place < end_place;
                              ++place, from += terms.pitch, ahead += advance) {
          if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(terms.data, ahead);
          reducer.add(state, reducer.terms(Elements::load_once(from)), place);
        }
      } else {
        HOTLOOP_ROLLED for (int place = first_place; place < end_place;
                            ++place, from += terms.pitch, ahead += advance) {
          if constexpr (!OnGpu) prefetch_ahead<sizeof(Elements)>(terms.data, ahead);
          reducer.add(state, reducer.terms(Elements::load(from, count)), place);
        }
      }
      if (const Index left = is_ragged ? layout.ragged_columns - tile.column - column : 0; left > 0)
        add_some(reducer, state, from, left < N ? static_cast<int>(left) : N, TermMask::first(left),
                 end_place);
      if (!closes) {
        Reducer::copy(state, states[OnGpu ? 0 : column / N]);
      } else if (results != nullptr) {
        Reducer::store(outcome, state, results + (tile.column + column) * outcome.result_bytes, count);
      } else {
        store_partials<family>(layout, tally, block, Reducer::totals(state), tile.column + column, count);
      }
    }
  }
};

template <class Reducer>
struct GpuAdder {
  typename Reducer::State state;

  template <class Group>
  HOTLOOP_INLINE void add(const Group& group, const ReductionLayout& layout, const Tally& tally,
                          const Block& block, const Window& terms) {
    if (layout.chunking.across)
      return Adder<Reducer, true>::add_across(group, layout, tally, block, terms, &state);
    Adder<Reducer, true>::add_along(group, layout, tally, block, terms, &state);
  }
};

}  // namespace hotloop::detail
