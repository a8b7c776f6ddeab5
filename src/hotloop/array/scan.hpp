#pragma once

// A state for each cell, carried through the steps along one axis.
//
//   struct Bucket {
//     using Cells = Types<float, float>;  // read once: the level at the start, and the capacity
//     using Inputs = Types<float>;        // read at each step
//     using Outputs = Types<float>;       // written at each step
//     using Finals = Types<float>;        // written once
//     template <int N> struct State { Lanes<float, N> level, capacity; };
//
//     template <int N, class L>
//     HOTLOOP_INLINE void start(State<N>& state, const L& level, const L& capacity) const { ... }
//     template <int N, class L>
//     HOTLOOP_INLINE void step(State<N>& state, Index step, const L& rain, L& level) const { ... }
//     template <int N, class L>
//     HOTLOOP_INLINE void finish(const State<N>& state, L& level) const { ... }
//   };
//   scan(exec, Bucket{}, {.cells = {level, capacity}, .inputs = {rain}, .finals = {level}}, {.axis = 0});
//
// Any list may be `Types<>`. The rest is as in functor.hpp, except that a positional functor is given its
// Position after the state: by start and finish as a further argument, and by step in place of the number.
// One that is meant for a single pack of cells says `static constexpr bool few_cells = true`.
// To work through time in blocks, pass one call's finals as the next one's cells, and set first_step.
#include "hotloop/array/detail/window.hpp"

namespace hotloop {

// Inputs and outputs broadcast to one shape, and cells and finals to that shape without the axis.
// Outputs or finals that are left out are not stored.
struct ScanArrays {
  Arrays cells = {}, inputs = {}, outputs = {}, finals = {};
};

struct ScanOptions {
  Index axis = 0;
  Index first_step = 0;  // the number that the first step is given
  const char* label = "hotloop::array::scan";
};

namespace detail {

template <class Functor>
inline constexpr bool has_few_cells = requires {
  requires Functor::few_cells;
};

// `StateBytes` is the room for a thread's states.
template <class Functor, int N, int StateBytes, bool BatchesLoads>
struct ScanKernel {
  using Cells = ValuesOf<typename Functor::Cells, N>;
  using In = ValuesOf<typename Functor::Inputs, N>;
  using Out = ValuesOf<typename Functor::Outputs, N>;
  using Finals = ValuesOf<typename Functor::Finals, N>;
  using State = typename Functor::template State<N>;
  // A CPU takes each step across as many cells as have room in its first-level cache, so that it reads
  // memory in long rows. A GPU thread keeps one state in its registers, as does a CPU for few cells.
  static constexpr int packs = N == 1 || has_few_cells<Functor>
                                   ? 1
                                   : std::clamp(static_cast<int>(StateBytes / sizeof(State)), 1, 2048 / N);

  static constexpr int gpu_blocks = gpu_blocks_for<Functor>();
  static constexpr int batch = BatchesLoads ? loads_in_flight<In>(gpu_blocks) : 1;

  Layout<Cells::size + In::size + Out::size + Finals::size> layout;
  Functor functor;
  Index first_step;

  template <class... Slots>
  HOTLOOP_INLINE void start(State& state, const Position<N>& position, const Values<Slots...>& cells) const {
    if constexpr (is_positional<Functor>) {
      functor.start(state, position, static_cast<const Slots&>(cells).lanes...);
    } else {
      functor.start(state, static_cast<const Slots&>(cells).lanes...);
    }
  }

  template <class... Read, class... Written>
  HOTLOOP_INLINE static void step(const Functor& local, State& state, const Position<N>& position,
                                  const Values<Read...>& in, Values<Written...>& out) {
    if constexpr (is_positional<Functor>) {
      local.step(state, position, static_cast<const Read&>(in).lanes..., static_cast<Written&>(out).lanes...);
    } else {
      local.step(state, position.step, static_cast<const Read&>(in).lanes...,
                 static_cast<Written&>(out).lanes...);
    }
  }

  template <class... Slots>
  HOTLOOP_INLINE void finish(const State& state, const Position<N>& position,
                             Values<Slots...>& finals) const {
    if constexpr (is_positional<Functor>) {
      functor.finish(state, position, static_cast<Slots&>(finals).lanes...);
    } else {
      functor.finish(state, static_cast<Slots&>(finals).lanes...);
    }
  }

  HOTLOOP_INLINE static Filling filling(const Tile& tile, int column) {
    return Filling::at<N>(column, static_cast<int>(tile.columns));
  }

  [[nodiscard]] HOTLOOP_INLINE Position<N> position(const Tile& tile, Index row, int column) const {
    return {filling(tile, column).template count<N>(),
            first_step + tile.row + row,
            layout.table,
            layout.order,
            tile.row + row,
            tile.column + column};
  }

  template <class Group>
  HOTLOOP_INLINE void start_all(const Group& group, const Tile& tile, State* states) const {
    typename Cells::Windows windows;
    Cells::open(group, layout.table, layout.operands, tile, windows);
    Cells::template copy<false>(group, layout.table, layout.operands, tile);
    group.barrier();
    for (int pack = 0, column = group.rank() * N; pack < packs && column < tile.columns;
         ++pack, column += N) {
      const Position<N> at = position(tile, 0, column);
      Cells cells;
      cells.load(windows, 0, column, filling(tile, column));
      start(states[pack], at, cells);
    }
  }

  template <class Group>
  HOTLOOP_INLINE void step_all(const Group& group, const Tile& tile, State* states) const {
    const Operand* const read = layout.operands + Cells::size;
    const Operand* const written = read + In::size;
    typename In::Windows in;
    typename Out::Windows out;
    In::open(group, layout.table, read, tile, in);
    Out::open(group, layout.table, written, tile, out);
    In::template copy<false>(group, layout.table, read, tile);
    group.barrier();
    const Functor local = functor;  // no store can change a copy, so its members stay in registers
    const int columns = static_cast<int>(tile.columns);
    const auto take_steps = [&]<int Steps>(Index row, In(&inputs)[Steps]) HOTLOOP_INLINE_LAMBDA {
      if constexpr (packs > 1) {
        In::prefetch_pages(in, row, columns);
        Out::prefetch_pages(out, row, columns);
      }
      for (int pack = 0, column = group.rank() * N; pack < packs && column < columns; ++pack, column += N) {
        if constexpr (packs > 1) {
          In::prefetch(in, row, column);
          Out::prefetch(out, row, column);
        }
        HOTLOOP_UNROLL for (int i = 0; i < Steps; ++i) inputs[i].load(in, row + i, column,
                                                                      filling(tile, column));
        HOTLOOP_UNROLL for (int i = 0; i < Steps; ++i) {
          Out outputs;
          step(local, states[pack], position(tile, row + i, column), inputs[i], outputs);
          outputs.store(out, row + i, column, filling(tile, column));
        }
      }
    };
    Index row = 0;
    if constexpr (batch > 1) {
      HOTLOOP_ROLLED for (In inputs[batch]; row + batch <= tile.rows; row += batch) take_steps(row, inputs);
    }
    HOTLOOP_ROLLED for (; row < tile.rows; ++row) {
      In inputs[1];
      take_steps(row, inputs);
    }
    group.barrier();
    Out::template copy<true>(group, layout.table, written, tile);
  }

  template <class Group>
  HOTLOOP_INLINE void finish_all(const Group& group, const Tile& tile, const State* states) const {
    const Operand* const operands = layout.operands + Cells::size + In::size + Out::size;
    typename Finals::Windows windows;
    Finals::open(group, layout.table, operands, tile, windows);
    for (int pack = 0, column = group.rank() * N; pack < packs && column < tile.columns;
         ++pack, column += N) {
      const Position<N> at = position(tile, 0, column);
      Finals finals;
      finish(states[pack], at, finals);
      finals.store(windows, 0, column, filling(tile, column));
    }
    group.barrier();
    Finals::template copy<true>(group, layout.table, operands, tile);
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    Tile cells = layout.tiling.tile(layout.table, 0, item);
    cells.rows = 1;
    State states[packs];
    if constexpr (packs == 1) states[0] = {};  // GCC cannot see that no step comes without a start
    start_all(group, cells, states);
    for (Index row = 0; row < layout.table.rows; row += layout.tiling.rows) {
      const Index rows = std::min(layout.tiling.rows, layout.table.rows - row);
      step_all(group, {row, cells.column, rows, cells.columns}, states);
    }
    finish_all(group, cells, states);
    Out::close(layout.operands + Cells::size + In::size);
  }
};

template <class Functor>
Plan plan_scan(const KernelTraits& traits, const ScanArrays& arrays, Index axis, Index piece_start) {
  return plan_scan(traits, {arrays.cells, Functor::Cells::dtypes}, {arrays.inputs, Functor::Inputs::dtypes},
                   {arrays.outputs, Functor::Outputs::dtypes}, {arrays.finals, Functor::Finals::dtypes}, axis,
                   piece_start);
}

}  // namespace detail

template <class Exec, class Functor>
void scan(const Exec& exec, const Functor& functor, const ScanArrays& arrays,
          const ScanOptions& options = {}) {
  constexpr int lanes = detail::lanes_for<Exec, Functor, typename Functor::Cells, typename Functor::Inputs,
                                          typename Functor::Outputs, typename Functor::Finals>();
  using Kernel = detail::ScanKernel<Functor, lanes, tuned<Exec>(16 * 1024, 0), detail::batches_loads<Exec>>;
  const auto traits = detail::traits_of<Exec>(lanes, detail::nanoseconds_of(functor), Kernel::packs);
  const auto plan_from = [&](Index start) {
    return detail::plan_scan<Functor>(traits, arrays, options.axis, start);
  };
  detail::run_kernel<Kernel>(exec, options.label, plan_from, functor, options.first_step);
}

}  // namespace hotloop
