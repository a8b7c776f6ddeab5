#pragma once

#include "hotloop/array/detail/window.hpp"

namespace hotloop {
namespace detail {

template <class Functor, int N, bool BatchesLoads>
struct MapKernel {
  using In = ValuesOf<typename Functor::Inputs, N>;
  using Out = ValuesOf<typename Functor::Outputs, N>;
  static constexpr int gpu_blocks = gpu_blocks_for<Functor>();
  Layout<In::size + Out::size> layout;
  Functor functor;

  // From the inputs into the windows `out`.
  template <class Group>
  HOTLOOP_INLINE void fill(const Group& group, const Tile& tile, const typename Out::Windows& out) const {
    typename In::Windows in;
    In::open(group, layout.table, layout.operands, tile, in);
    In::template copy<false>(group, layout.table, layout.operands, tile);
    group.barrier();
    const Functor local = functor;  // no store can change a copy, so its members stay in registers
    const int rows = static_cast<int>(tile.rows);
    const int columns = static_cast<int>(tile.columns);
    const int leap = group.size() * N;
    const auto take_packs = [&]<int Packs>(int row, int first, In(&inputs)[Packs]) HOTLOOP_INLINE_LAMBDA {
      In::prefetch(in, row, first);
      HOTLOOP_UNROLL for (int i = 0, column = first; i < Packs; ++i, column += leap) inputs[i].load(
          in, row, column, Filling::at<N>(column, columns));
      HOTLOOP_UNROLL for (int i = 0, column = first; i < Packs; ++i, column += leap) {
        const Filling filling = Filling::at<N>(column, columns);
        Out outputs;
        evaluate(local,
                 Position<N>{filling.count<N>(), 0, layout.table, layout.order, tile.row + row,
                             tile.column + column},
                 inputs[i], outputs);
        outputs.store(out, row, column, filling);
      }
    };
    constexpr int batch = BatchesLoads ? loads_in_flight<In>(gpu_blocks) : 1;
    for (int row = 0; row < rows; ++row) {
      int column = group.rank() * N;
      if constexpr (batch > 1) {
        HOTLOOP_ROLLED for (In inputs[batch]; column + (batch - 1) * leap < columns; column += batch * leap)
            take_packs(row, column, inputs);
      }
      HOTLOOP_ROLLED for (; column < columns; column += leap) {
        In inputs[1];
        take_packs(row, column, inputs);
      }
    }
    group.barrier();
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Tiling& tiling = layout.tiling;
    const Index band = item < tiling.column_tiles ? 0 : item / tiling.column_tiles;
    const Tile tile = tiling.tile(layout.table, band * tiling.rows, item - band * tiling.column_tiles);
    typename Out::Windows out;
    Out::open(group, layout.table, layout.operands + In::size, tile, out);
    fill(group, tile, out);
    Out::template copy<true>(group, layout.table, layout.operands + In::size, tile);
    Out::close(layout.operands + In::size);
  }
};

template <class Exec, class Functor>
inline constexpr int map_lanes =
    lanes_for<Exec, Functor, typename Functor::Inputs, typename Functor::Outputs>();

}  // namespace detail

// outputs = functor(inputs), element by element. functor.hpp says what a functor and the arrays may be.
template <class Exec, class Functor>
void map(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
         const char* label = "hotloop::array::map") {
  constexpr int lanes = detail::map_lanes<Exec, Functor>;
  const auto traits = detail::traits_of<Exec>(lanes, detail::nanoseconds_of(functor));
  using Kernel = detail::MapKernel<Functor, lanes, detail::batches_loads<Exec>>;
  const detail::Arguments read{inputs, Functor::Inputs::dtypes};
  const detail::Arguments written{outputs, Functor::Outputs::dtypes};
  const auto plan_from = [&](Index start) { return detail::plan_map(traits, read, written, start); };
  detail::run_kernel<Kernel>(exec, label, plan_from, functor);
}

// The functor at every point of a grid. Each parameter of rank 1 is an axis of the outputs, in order, and
// one of rank 0 is held fixed. Lanes run on across the ends of the axes, so short ones waste none.
template <class Exec, class Functor>
void sweep(const Exec& exec, const Functor& functor, const Arrays& parameters, const Arrays& outputs) {
  map(exec, functor, detail::spread_over_grid(parameters), outputs, "hotloop::array::sweep");
}

}  // namespace hotloop
