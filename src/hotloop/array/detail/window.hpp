#pragma once

// A kernel's side of a tile: opening windows on the operands, and moving lanes through them.
#include "hotloop/array/detail/plan.hpp"
#include "hotloop/array/functor.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"
#ifndef HOTLOOP_ONLY_HOST_THREADS
#include "hotloop/kokkos_ext/launch.hpp"
#endif

namespace hotloop::detail {

template <class T>
using LaneType = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

// The positions first, first + step and so on, below `end`, in one direction of a tile.
struct Share {
  Walk walk;
  Index origin;
  int first, step, end, pitch;
};

template <bool Out, class T>
HOTLOOP_INLINE void copy_share(const Table& table, const Operand& operand, const Share& share, T* array,
                               T* buffer) {
  constexpr int batch = 8;
  int i = share.first;
  if (share.walk.is_even(share.origin, share.end)) {
    array += operand.offset(table, share.walk, share.origin) + i * share.walk.stride;
    const Index leap = share.step * share.walk.stride;
    HOTLOOP_ROLLED for (; i < share.end; i += batch * share.step, array += batch * leap) {
      T values[batch];
      HOTLOOP_UNROLL for (int j = 0; j < batch; ++j) {
        const int at = i + j * share.step;
        if (at < share.end) values[j] = Out ? buffer[at * share.pitch] : array[j * leap];
      }
      HOTLOOP_UNROLL for (int j = 0; j < batch; ++j) {
        const int at = i + j * share.step;
        if (at < share.end) (Out ? array[j * leap] : buffer[at * share.pitch]) = values[j];
      }
    }
    return;
  }
  HOTLOOP_ROLLED for (; i < share.end; i += share.step) {
    T& element = array[operand.offset(table, share.walk, share.origin + i)];
    (Out ? element : buffer[i * share.pitch]) = Out ? buffer[i * share.pitch] : element;
  }
}

// Neighbouring threads take neighbouring addresses, and each loads a batch before it stores any.
template <bool Out, class T, class Group>
HOTLOOP_INLINE void copy_together(const Group& group, const Table& table, const Operand& operand,
                                  const Tile& tile, T* buffer) {
  const int rows = static_cast<int>(tile.rows);
  const int columns = static_cast<int>(tile.columns);
  const int pitch = static_cast<int>(operand.buffer_pitch);
  int row_threads = 1;
  if (operand.is_transposed()) {
    while (row_threads < rows && row_threads < 32) row_threads *= 2;
  } else {
    while (row_threads < group.size() && 2 * row_threads * columns <= group.size()) row_threads *= 2;
  }
  const Share down{operand.down, tile.row, group.rank() & (row_threads - 1), row_threads, rows, pitch};
  const Share along{
      operand.along, tile.column, group.rank() / row_threads, group.size() / row_threads, columns, 1};
  const bool batches_down = rows * along.step > columns * down.step;
  const Share slow = batches_down ? along : down;
  const Share fast = batches_down ? down : along;
  HOTLOOP_ROLLED for (int i = slow.first; i < slow.end; i += slow.step) {
    T* const array = static_cast<T*>(operand.data) + operand.offset(table, slow.walk, slow.origin + i);
    copy_share<Out>(table, operand, fast, array, buffer + i * slow.pitch);
  }
}

template <bool Out, class T, class Group>
HOTLOOP_INLINE void copy_tile(const Group& group, const Table& table, const Operand& operand, Tile tile) {
  if (operand.data == nullptr || !operand.is_staged(tile)) return;
  if (operand.buffer_pitch == 0) tile.rows = 1;
  void* const buffer = group.template scratch<std::byte>() + operand.buffer_offset;
  // A lone thread transposes in its vector registers (tile_copy.cpp).
  if constexpr (std::is_same_v<Group, HostGroup>) {
    operand.copy_on_host(table, operand, tile, buffer);
  } else {
    copy_together<Out>(group, table, operand, tile, static_cast<T*>(buffer));
  }
}

template <class Group>
HOTLOOP_FUNCTION Window window_on(const Group& group, const Table& table, const Operand& operand,
                                  const Tile& tile) {
  if (operand.data == nullptr) return {nullptr, 0, 0};
  const Index ahead = operand.prefetch_distance * operand.element_bytes;
  auto* const data = static_cast<std::byte*>(operand.data);
  if (!operand.is_staged(tile)) {
    std::byte* const first = data + operand.offset(table, tile.row, tile.column) * operand.element_bytes;
    const Index row_bytes = operand.down.stride * operand.element_bytes;
    const bool streams =
        operand.streams && (reinterpret_cast<std::intptr_t>(first) | row_bytes) % cache_line_bytes == 0;
    const bool rows_lie_apart = ahead != 0 && row_bytes > 4 * page_bytes;
    return {first, operand.down.stride, streams ? 0 : ahead, streams,
            rows_lie_apart ? rows_to_far_ahead * row_bytes : 0};
  }
  std::byte* const buffer = group.template scratch<std::byte>() + operand.buffer_offset;
  if (!operand.tiles_adjoin) return {buffer, operand.buffer_pitch, 0};
  const Index done = (tile.column * table.rows + tile.row * operand.buffer_pitch) * operand.element_bytes;
  const auto distance = reinterpret_cast<std::intptr_t>(data) - reinterpret_cast<std::intptr_t>(buffer);
  return {buffer, operand.buffer_pitch, distance + done + ahead};
}

// How much of a pack holds elements. `tail` is the same throughout a tile, so its masks are made only once.
struct Filling {
  bool is_whole;
  int tail;

  template <int N>
  HOTLOOP_INLINE static Filling at(int column, int columns) {
    const int tail = columns % N;
    return {N == 1 || column < columns - tail, tail};
  }
  template <int N>
  [[nodiscard]] HOTLOOP_INLINE int count() const {
    return is_whole ? N : tail;
  }
};

// The lanes of argument I.
template <std::size_t I, class T, int N>
struct Slot {
  static constexpr std::size_t index = I;
  using Element = T;
  Lanes<T, N> lanes;

  HOTLOOP_INLINE static T* address(const Window* windows, Index row, Index column) {
    return static_cast<T*>(windows[I].data) + row * windows[I].pitch + column;
  }
  HOTLOOP_INLINE void load(const Window* windows, Index row, Index column, Filling filling) {
    const T* const from = address(windows, row, column);
    if (__builtin_expect(filling.is_whole, 1)) {
      lanes = Lanes<T, N>::load(from);
    } else {
      lanes =
          select(Mask<T, N>::first(filling.tail), Lanes<T, N>::load(from, filling.tail), Lanes<T, N>(*from));
    }
  }
  HOTLOOP_INLINE void store(const Window* windows, Index row, Index column, Filling filling) const {
    if (windows[I].data == nullptr) return;
    T* const to = address(windows, row, column);
    if (__builtin_expect(!filling.is_whole, 0)) return lanes.store(to, filling.tail);
    if constexpr (sizeof(T) >= 4 && sizeof(lanes) % cache_line_bytes == 0) {
      using Float = std::conditional_t<sizeof(T) == 4, float, double>;
      if (windows[I].streams)
        return reinterpret_as<Float>(lanes).store_streaming(reinterpret_cast<Float*>(to));
    }
    lanes.store(to);
  }
  HOTLOOP_INLINE static void prefetch(const Window* windows, Index row, Index column) {
    if (windows[I].ahead != 0) prefetch_ahead<N * sizeof(T)>(address(windows, row, column), windows[I].ahead);
  }
  HOTLOOP_INLINE static void prefetch_pages(const Window* windows, Index row, Index columns) {
    if (windows[I].far_ahead == 0) return;
    prefetch_ahead<1>(address(windows, row, 0), windows[I].far_ahead);
    prefetch_ahead<1>(address(windows, row, columns - 1), windows[I].far_ahead);
  }
};

// The lanes of a list of arguments.
template <class... Slots>
struct Values : Slots... {
  static constexpr int size = sizeof...(Slots);
  using Windows = Window[size + 1];

  template <class... Place>
  HOTLOOP_INLINE void load([[maybe_unused]] const Place&... place) {
    (Slots::load(place...), ...);
  }
  template <class... Place>
  HOTLOOP_INLINE void store([[maybe_unused]] const Place&... place) const {
    (Slots::store(place...), ...);
  }
  template <class... Place>
  HOTLOOP_INLINE static void prefetch([[maybe_unused]] const Place&... place) {
    (Slots::prefetch(place...), ...);
  }
  template <class... Place>
  HOTLOOP_INLINE static void prefetch_pages([[maybe_unused]] const Place&... place) {
    (Slots::prefetch_pages(place...), ...);
  }

  template <class Group>
  HOTLOOP_INLINE static void open(const Group& group, const Table& table, const Operand* operands,
                                  const Tile& tile, Windows& windows) {
    HOTLOOP_UNROLL for (int i = 0; i < size; ++i) windows[i] = window_on(group, table, operands[i], tile);
  }
  // At the end of an item.
  HOTLOOP_INLINE static void close([[maybe_unused]] const Operand* operands) {
    if ((operands[Slots::index].streams || ...)) finish_streaming();
  }
  // The group must pass a barrier between using a window and this, either way round.
  template <bool Out, class Group>
  HOTLOOP_INLINE static void copy([[maybe_unused]] const Group& group, [[maybe_unused]] const Table& table,
                                  [[maybe_unused]] const Operand* operands,
                                  [[maybe_unused]] const Tile& tile) {
    (copy_tile<Out, typename Slots::Element>(group, table, operands[Slots::index], tile), ...);
  }
};

template <int N, class... T, std::size_t... I>
Values<Slot<I, LaneType<T>, N>...> values_for(Types<T...>, std::index_sequence<I...>);

template <class List, int N>
using ValuesOf = decltype(values_for<N>(List{}, std::make_index_sequence<List::size>{}));

template <class Functor>
inline constexpr bool is_positional = requires {
  requires Functor::positional;
};

// functor(leading..., inputs..., outputs...), or output = functor(leading..., inputs...).
template <class Functor, class... In, class... Out, class... Leading>
HOTLOOP_INLINE void call_with(const Functor& functor, const Values<In...>& in, Values<Out...>& out,
                              const Leading&... leading) {
  if constexpr (std::is_invocable_v<const Functor&, const Leading&..., const decltype(In::lanes)&...,
                                    decltype(Out::lanes)&...>) {
    functor(leading..., static_cast<const In&>(in).lanes..., static_cast<Out&>(out).lanes...);
  } else {
    static_assert(sizeof...(Out) == 1, "a functor takes the lanes of its Inputs, then of its Outputs");
    out.lanes = functor(leading..., static_cast<const In&>(in).lanes...);
  }
}

template <class Functor, class In, class Out, int N>
HOTLOOP_INLINE void evaluate(const Functor& functor, const Position<N>& position, const In& in, Out& out) {
  if constexpr (is_positional<Functor>) {
    call_with(functor, in, out, position);
  } else {
    call_with(functor, in, out);
  }
}

template <class Exec, class Functor, class... Lists>
constexpr int lanes_for() {
  if constexpr (requires { Functor::lanes; }) {
    return Functor::lanes;
  } else {
    int registers = Target<Exec>::registers;
    if constexpr (requires { Functor::registers; }) registers = tuned<Exec>(int{Functor::registers}, 1);
    using Widest = Unsigned<static_cast<int>(std::max({Lists::widest...}))>;
    return std::min(Target<Exec>::template lanes<Widest> * registers, 64);
  }
}

template <class Functor>
double nanoseconds_of(const Functor& functor) {
  if constexpr (requires { functor.nanoseconds; }) {
    return functor.nanoseconds;
  } else {
    return 0.5;
  }
}

// The more a functor costs, the more it gains from registers and the less from other threads.
template <class Functor>
constexpr int gpu_blocks_for() {
  if constexpr (requires { Functor::gpu_blocks; }) {
    return Functor::gpu_blocks;
  } else if constexpr (requires { typename std::bool_constant<(Functor::nanoseconds > 5)>; }) {
    return Functor::nanoseconds > 5 ? 1 : 3;
  } else {
    return requires(Functor functor) { functor.nanoseconds; }
    ? 2 : 3;
  }
}

// A GPU thread waits for each load that it uses at once, so a light kernel fills some registers ahead.
template <class Exec>
inline constexpr bool batches_loads = tuned<Exec>(false, true);

template <class In>
constexpr int loads_in_flight(int gpu_blocks) {
  return gpu_blocks == 1 || In::size == 0 ? 1 : std::clamp(64 / static_cast<int>(sizeof(In)), 1, 8);
}

// The part of a plan that a kernel carries.
template <int Count>
struct Layout {
  Table table;
  Tiling tiling;
  Operand order;
  Operand operands[Count + 1];

  explicit Layout(const Plan& plan) : table(plan.table), tiling(plan.tiling), order(plan.order) {
    std::copy_n(plan.operands.begin(), std::min<std::size_t>(plan.operands.size(), Count), operands);
  }
};

// Light kernels wait on memory, so they ask for several `Blocks` on a multiprocessor at the cost of
// registers. Groups are whole teams, which spares a GPU build a second copy of the functor.
template <int Blocks, class Exec, class Kernel>
void launch_plan(const Exec& exec, const char* label, const Plan& plan, const Kernel& kernel) {
  for_each_group<Blocks, true>(exec, label, plan.items, kernel,
                               {plan.item_nanoseconds, plan.scratch_bytes, plan.threads});
}

template <class Kernel, class Exec, class Planner, class... Members>
void run_kernel(const Exec& exec, const char* label, const Planner& plan_from, const Members&... members) {
  run_plans(exec, label, plan_from, [&](const Plan& plan) {
    launch_plan<Kernel::gpu_blocks>(exec, label, plan, Kernel{decltype(Kernel::layout)(plan), members...});
  });
}

}  // namespace hotloop::detail
