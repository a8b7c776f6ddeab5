#pragma once

// The first kernel of every reduction. An item is one chunk of some results (chunking.hpp). A source provides
// its terms a tile at a time, and a reducer adds them.
#include "hotloop/array/detail/reducers.hpp"
#include "hotloop/array/detail/window.hpp"

namespace hotloop::detail {

// Some terms of one chunk.
struct ChunkTile : Tile {
  Index chunk, chunk_start;
  bool opens, closes;  // the chunk
};

// Adds evenly spaced packs to one state: those along a row, or one from each row.
template <class Reducer, bool DownRows>
struct PackAdder {
  using Elements = Lanes<typename Reducer::Element, Reducer::lanes>;
  const Reducer& reducer;
  const typename Reducer::Element* from;
  Index step;
  int place;
  Index ahead;  // the bytes to what is prefetched: from the next pack, or down rows from the tile's `corner`
  const void* corner = nullptr;
  Index ahead_step = 0;
  typename Reducer::State state = Reducer::start();

  HOTLOOP_INLINE const typename Reducer::Element* next_pack() {
    prefetch_ahead<sizeof(Elements)>(DownRows ? corner : from, ahead);
    if constexpr (DownRows) ahead += ahead_step;
    return std::exchange(from, from + step);
  }
  template <int Count>
  HOTLOOP_INLINE void add_next() {
    Elements loaded[Count];
    HOTLOOP_UNROLL for (int i = 0; i < Count; ++i) loaded[i] = Elements::load_once(next_pack());
    HOTLOOP_UNROLL for (int i = 0; i < Count; ++i) reducer.add(state, reducer.terms(loaded[i]), place + i);
  }

  // Up to the place `end`. Narrow packs are loaded in batches: memory is only fast with many bytes on their
  // way.
  template <int Batch = std::clamp(64 / int{sizeof(Elements)}, 1, 16)>
  HOTLOOP_INLINE void add_whole(int end) {
    if constexpr (DownRows) {
      // With a load instruction for each row, a CPU's prefetcher sees long streams and not strides.
      HOTLOOP_ROLLED HOTLOOP_UNROLL_8 for (; place < end - (Batch - 1); place += Batch) add_next<Batch>();
    } else {
      HOTLOOP_ROLLED for (; place < end - (Batch - 1); place += Batch) {
        add_next<Batch>();
        if constexpr (Reducer::family == Family::extreme && sizeof(*from) == 1) {
          if (place % 8 == 0 && reducer.is_settled(state)) return;
        }
      }
    }
    if constexpr (Batch > 1) add_whole<(Batch + 3) / 4>(end);
  }
  // The same for the first `count` lanes of each pack, which the mask `first` has.
  HOTLOOP_INLINE void add_first(int end, int count, const typename Reducer::Terms::mask_type& first) {
    HOTLOOP_ROLLED for (; place < end; ++place) reducer.add(
        state, select(first, reducer.terms(Elements::load(next_pack(), count)), Reducer::neutral()), place);
  }
};

template <int N>
HOTLOOP_INLINE void store_partial(const Destination& to, const Partial<N>& partial, Index at, int count) {
  HOTLOOP_UNROLL for (int i = 0; i < partial_words; ++i) partial.word[i].store(
      to.partials + i * to.word_stride + at, count);
}

// Each row is one result, and the group's threads take its packs in turn.
template <class Reducer, class Group>
HOTLOOP_INLINE_ON_GPU void add_along(const Group& group, const ReductionLayout& layout, const Destination& to,
                                     const ChunkTile& tile, Window terms) {
  using Element = typename Reducer::Element;
  constexpr int N = Reducer::lanes;
  const Reducer reducer(to.operation);
  auto* const states =
      reinterpret_cast<typename Reducer::State*>(group.template scratch<std::byte>() + to.states_offset);
  const int step = group.size() * N;
  const int own_columns = static_cast<int>(tile.columns) - group.rank() * N;
  const int packs = own_columns < N ? 0 : (own_columns - N) / step + 1;
  const int rest = own_columns - packs * step;
  const auto in_rest = Reducer::Terms::mask_type::first(rest);
  const int place = static_cast<int>(tile.column - tile.chunk_start) / step;
  HOTLOOP_ROLLED for (int row = 0, rows = static_cast<int>(tile.rows); row < rows; ++row) {
    const Element* const from =
        static_cast<const Element*>(terms.data) + row * terms.pitch + group.rank() * N;
    PackAdder<Reducer, false> adder{reducer, from, step, place, terms.ahead};
    if (!tile.opens) Reducer::copy(states[row * group.size() + group.rank()], adder.state);
    adder.add_whole(place + packs);
    if (rest > 0 && adder.place == place + packs) adder.add_first(adder.place + 1, rest, in_rest);
    if (!tile.closes) {
      Reducer::copy(adder.state, states[row * group.size() + group.rank()]);
      continue;
    }
    Partial<1> partial = Reducer::joined(group, adder.state);
    if constexpr (Reducer::family == Family::extreme) partial.word[1] += tile.chunk_start;
    if (group.rank() != 0) continue;
    if (to.partials != nullptr) {
      store_partial(to, partial, tile.chunk * layout.table.rows + tile.row + row, 1);
    } else {
      store_results<Reducer::family, sizeof(typename Reducer::Number)>(to.operation, partial,
                                                                       to.result(tile.row + row), 1);
    }
  }
}

// Each column is one result, and a thread takes the same pack of each row.
template <class Reducer, class Group>
HOTLOOP_INLINE_ON_GPU void add_across(const Group& group, const ReductionLayout& layout,
                                      const Destination& destination, const ChunkTile& chunk_tile,
                                      Window terms) {
  using Element = typename Reducer::Element;
  constexpr int N = Reducer::lanes;
  constexpr Index size = sizeof(Element);
  const Destination to = destination;  // no store can change a copy, so its members stay in registers
  const ChunkTile tile = chunk_tile;
  const Reducer reducer(to.operation);
  auto* const states =
      reinterpret_cast<typename Reducer::State*>(group.template scratch<std::byte>() + to.states_offset);
  const int fold = layout.chunking.fold;
  const int columns = static_cast<int>(tile.columns);
  const int packs = static_cast<int>(tile.rows) / fold;
  const int place = static_cast<int>(tile.row - tile.chunk_start) / fold;
  const Index step = terms.pitch * fold;
  const Index last_columns =
      (tile.rows - packs * fold) * terms.pitch - tile.column;  // of a folded row cut short
  // Memory is fastest when asked for in order, so short rows without gaps are prefetched from the start of
  // the next tile to its end. Else each row is prefetched along itself, and past its end in the next tile.
  const bool in_order = layout.prefetches_in_order;
  const Index turning_column = terms.ahead < columns * size ? columns - terms.ahead / size : columns;
  const Index to_next_tile = (tile.rows * terms.pitch - columns) * size;
  const Index ahead_step = (in_order ? N : step) * size;
  Index ahead = terms.ahead;
  HOTLOOP_ROLLED for (int column = group.rank() * N; column < columns; column += group.size() * N) {
    const int count = columns - column < N ? columns - column : N;
    if (!in_order) ahead = terms.ahead + column * size + (column >= turning_column ? to_next_tile : 0);
    const Element* const from = static_cast<const Element*>(terms.data) + column;
    PackAdder<Reducer, true> adder{reducer, from, step, place, ahead, terms.data, ahead_step};
    if (!tile.opens) Reducer::copy(states[column / N], adder.state);
    const auto add_first = [&](int end, int lanes) HOTLOOP_INLINE_LAMBDA {
      adder.add_first(end, lanes, Reducer::Terms::mask_type::first(lanes));
    };
    __builtin_expect(count == N, 1) ? adder.add_whole(place + packs) : add_first(place + packs, count);
    if (__builtin_expect(column < last_columns, 0))
      add_first(adder.place + 1, static_cast<int>(std::min<Index>(last_columns - column, count)));
    ahead = adder.ahead;
    const Index result = tile.column + column;
    if (!tile.closes) {
      Reducer::copy(adder.state, states[column / N]);
    } else if (to.partials != nullptr) {
      Partial<N> partial = Reducer::partial(adder.state);
      if constexpr (requires { requires Reducer::with_index; }) {
        const auto row_in_fold = [&](int lane) {
          return static_cast<int>(result + lane) / static_cast<int>(terms.pitch);
        };
        if (fold > 1) partial.word[1] = partial.word[1] * fold + Words<N>::generate(row_in_fold);
        partial.word[1] += tile.chunk_start;
      }
      store_partial(to, partial, tile.chunk * layout.table.columns + result, count);
    } else if constexpr (requires { requires !Reducer::with_index; }) {
      store_keys(to.operation, adder.state.best, to.result(result), count);
    } else {
      store_results<Reducer::family, sizeof(typename Reducer::Number)>(
          to.operation, Reducer::partial(adder.state), to.result(result), count);
    }
  }
}

// Declares, after `extern`, or defines the CPU's sums of each type that a functor can give.
#define HOTLOOP_HOST_SUM(prefix, add, T)                                                    \
  prefix template void add<SumOf<HostThreads, T>>(const HostGroup&, const ReductionLayout&, \
                                                  const Destination&, const ChunkTile&, Window);
#define HOTLOOP_HOST_SUMS(prefix, add)  \
  HOTLOOP_HOST_SUM(prefix, add, float)  \
  HOTLOOP_HOST_SUM(prefix, add, double) \
  HOTLOOP_HOST_SUM(prefix, add, bool) HOTLOOP_HOST_SUM(prefix, add, std::int64_t)
HOTLOOP_HOST_SUMS(extern, add_along)
HOTLOOP_HOST_SUMS(extern, add_across)

// The elements of an array as terms. Where they are not contiguous they go through a buffer.
template <class T>
struct StoredTerms {
  Table table;
  Operand operand;

  template <class Group>
  HOTLOOP_INLINE void fill(const Group& group, const Tile& tile, const Window* /*windows*/) const {
    if (!operand.is_staged(tile)) return;
    group.barrier();
    copy_tile<false, T>(group, table, operand, tile);
    group.barrier();
  }
};

// source.fill(group, tile, windows) puts a tile's terms into a window for each reducer.
template <class Source, class... Reducers>
struct ReduceKernel {
  static constexpr int count = sizeof...(Reducers);
  ReductionLayout layout;
  Operand terms[count];
  Destination destinations[count];
  Source source;

  ReduceKernel(const ReductionJob& job, const Source& provider) : layout(job.layout), source(provider) {
    std::copy_n(job.operands.end() - count, count, terms);
    std::copy_n(job.destinations.begin(), count, destinations);
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const auto& [across, fold, chunks, length, segment, per_segment] = layout.chunking;
    // Neighbouring items are neighbours in memory.
    const Index row_length = across ? layout.tiling.column_tiles : chunks;
    const Index slow = item < row_length ? 0 : item / row_length;
    const Index chunk = across ? slow : item - slow * row_length;
    const Index segments = chunk < per_segment ? 0 : chunk / per_segment;
    const Index start = segments * segment + (chunk - segments * per_segment) * length;
    const Index end = std::min(start + length, (segments + 1) * segment);
    ChunkTile tile{layout.tiling.tile(layout.table, across ? 0 : slow * layout.tiling.rows,
                                      across ? item - slow * row_length : 0),
                   chunk, start, true, false};
    const Index most = across ? layout.tiling.rows : layout.tiling.columns;
    for (Index next = start; next < end; next += most, tile.opens = false) {
      const Index taken = std::min(most, end - next);
      static_cast<Tile&>(tile) =
          across ? Tile{next, tile.column, taken, tile.columns} : Tile{tile.row, next, tile.rows, taken};
      tile.closes = next + taken == end;
      Window windows[count + 1];
      HOTLOOP_UNROLL for (int i = 0; i < count; ++i) windows[i] =
          window_on(group, layout.table, terms[i], tile);
      source.fill(group, tile, windows);
      int i = 0;
      ((windows[i].data == nullptr ? void()
        : across                   ? add_across<Reducers>(group, layout, destinations[i], tile, windows[i])
                                   : add_along<Reducers>(group, layout, destinations[i], tile, windows[i]),
        ++i),
       ...);
    }
  }
};

}  // namespace hotloop::detail
