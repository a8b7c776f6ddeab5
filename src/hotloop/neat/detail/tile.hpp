#pragma once

#include "hotloop/kokkos_ext/target.hpp"
#include "hotloop/neat/detail/activations.hpp"
#include "hotloop/neat/detail/median.hpp"
#include "hotloop/neat/detail/program.hpp"
#include "hotloop/simd/lane_squash.hpp"

namespace hotloop::neat::detail {

/// A tile is the rows that a group takes through a network together. A slot holds one node's values for them.
template <class Exec, class T, int CellRegisters = tuned<Exec, int>(1, 16 / sizeof(T))>
struct TileSize {
  using Scalar = T;
  /// The least that a thread works on: one register on a CPU, one 16-byte access on a GPU.
  using Cell = Pack<Exec, T, CellRegisters>;
  /// What a thread keeps in registers while it goes through a node's links.
  static constexpr int run_cells = tuned<Exec>(4 * Target<Exec>::registers, 1);
  /// The share of a run that goes through tanh or sigmoid at a time, which leaves registers for that.
  static constexpr int curve_cells = Target<Exec>::registers;
  /// The networks that take turns on a tile, while its inputs are in the first-level cache.
  static constexpr int block = tuned<Exec>(8, 1);

  /// A GPU would wait for each member of a step in turn, so it fetches them all at once.
  using StepAtHand = std::conditional_t<Target<Exec>::is_gpu, const Step<T>, const Step<T>&>;

  /// Whether it pays to know a tile's largest input, so as to leave out clamps that cannot act.
  static constexpr bool tracks_range = tuned<Exec>(true, false);

  static constexpr int threads = tuned<Exec>(1, 128);
  static constexpr int lanes_per_thread = tuned<Exec, int>(1024 / sizeof(T), Cell::size);
  static constexpr int lanes = threads * lanes_per_thread;
};

/// One thread's lanes of a tile. Threads share no values, so they never wait for each other.
template <class Size, class Custom>
struct Tile {
  using T = typename Size::Scalar;
  using Cell = typename Size::Cell;

  const T* inputs;
  T* sources;  ///< The slots that links read: `values`, or for a recurrent network the last step's.
  T* values;
  T* spare;
  int input_stride;
  int stride;  ///< From one slot to the next.
  int lanes;   ///< In use, in whole cells.
  T largest_input;

  HOTLOOP_INLINE void evaluate(const Step<T>* steps, int count, const Link<T>* links) const {
    if constexpr (is_one_run) {
      if (Size::run_cells == 1 || lanes == Size::lanes_per_thread)
        return evaluate_whole(steps, steps + count, links);
    }
    if constexpr (Size::run_cells > 1) evaluate_in_runs(steps, steps + count, links);
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L literal_argument(const Step<T>& step, const Link<T>* links, int lane) const {
    return step.gain * (step.bias + step.response * aggregate<L>(step, links, lane));
  }

  /// A folded sum, activated if its step `is_fused`.
  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L finish(const Step<T>& step, L sum) const {
    if (step.form != Form::squashed) return step.activation == Activation::relu ? max(sum, 0) : sum;
    if (!(Size::tracks_range && largest_input <= step.safe_input)) sum = squash_range(sum);
    T sums[L::size];
    sum.store(sums);
    using Part = Lanes<T, std::min(L::size, Size::curve_cells * Cell::size)>;
    if (step.activation == Activation::tanh) {
      HOTLOOP_UNROLL for (int i = 0; i < L::size; i += Part::size) tanh_base2(Part::load(sums + i))
          .store(sums + i);
    } else {
      HOTLOOP_UNROLL for (int i = 0; i < L::size; i += Part::size) logistic_base2(Part::load(sums + i))
          .store(sums + i);
    }
    return L::load(sums);
  }

  __attribute__((flatten)) HOTLOOP_FUNCTION static void activate(Activation activation, T* slot, int count) {
    const auto apply = [&](const auto& function) {
      each_cell(count, [&](int lane) { put(slot + lane, function(get(slot + lane))); });
    };
    if constexpr (Custom::activations > 0) {
      const int index = static_cast<int>(activation) - static_cast<int>(Activation::first_custom);
      if (index >= 0) return apply([index](const Cell& z) { return Custom::activation(index, z); });
    }
    with_activation<Cell>(activation, apply);
  }

  /// Calls body(lane) at the start of each cell.
  template <class Body>
  HOTLOOP_INLINE static void each_cell(int count, const Body& body) {
    if constexpr (Size::lanes_per_thread == Cell::size) {
      body(0);
    } else {
      for (int lane = 0; lane < count; lane += Cell::size) body(lane);
    }
  }
  template <class Body>
  HOTLOOP_INLINE void each_cell(const Body& body) const {
    each_cell(lanes, body);
  }

  HOTLOOP_INLINE static Cell get(const T* cell) { return Cell::load_aligned(cell); }
  HOTLOOP_INLINE static void put(T* cell, const Cell& value) { value.store_aligned(cell); }

 private:
  /// Whether the registers hold all of a thread's lanes.
  static constexpr bool is_one_run = Size::run_cells * Cell::size == Size::lanes_per_thread;

  HOTLOOP_INLINE void evaluate_whole(const Step<T>* steps, const Step<T>* end, const Link<T>* links) const {
    for (Lanes<T, Size::lanes_per_thread> value = 0; steps != end; ++steps) {
      typename Size::StepAtHand step = *steps;
      take_step<true>(step, links, 0, value);
      links += step.links;
      if (step.is_fused()) continue;
      activate(step.activation, slot_of(step), Size::lanes_per_thread);
      value = 0;  // Nothing takes it, so it need not outlive the call.
    }
  }

  /// The runs of a node overlap in time, which gains more than handing values on would.
  HOTLOOP_INLINE void evaluate_in_runs(const Step<T>* steps, const Step<T>* end, const Link<T>* links) const {
    for (; steps != end; links += steps->links, ++steps) {
      const Step<T> step = *steps;  // A copy, which no store can change.
      each_run<is_one_run ? 4 : Size::run_cells>([&]<class L>(int lane, L* /*type*/) HOTLOOP_INLINE_LAMBDA {
        L value = 0;
        take_step<false>(step, links, lane, value);
      });
      if (!step.is_fused()) activate(step.activation, slot_of(step), lanes);
    }
  }

  /// Calls body(lane, a null pointer to the lane type) for each whole run of `Cells`, then for shorter ones.
  template <int Cells, class Body>
  HOTLOOP_INLINE void each_run(const Body& body, int lane = 0) const {
    using Run = Lanes<T, Cells * Cell::size>;
    for (; lane + Run::size <= lanes; lane += Run::size) body(lane, static_cast<Run*>(nullptr));
    if constexpr (Cells > 1) each_run<(Cells > 4 ? 4 : 1)>(body, lane);
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L source(const Link<T>& link, int lane) const {
    const std::int32_t sign = link.source >> 31;  // A branch would be mispredicted.
    // A lone thread takes its tile whole, so its slots are as far apart as the inputs.
    const int apart = Size::threads > 1 && sign != 0 ? input_stride : stride;
    return L::load_aligned(&(sign != 0 ? inputs : sources)[Index{link.source ^ sign} * apart + lane]);
  }

  [[nodiscard]] HOTLOOP_INLINE T* slot_of(const Step<T>& step) const {
    return values + Index{step.slot} * stride;
  }

  /// One node on one run, short of an activation that is not fused. With `HandsOn`, `value` comes as the last
  /// node's and goes on as this one's, which saves loads and stores. The bits are the same.
  template <bool HandsOn, class L>
  HOTLOOP_INLINE void take_step(const Step<T>& step, const Link<T>* links, int lane, L& value) const {
    T* const slot = slot_of(step) + lane;
    if (step.form == Form::literal) {
      using Part = Lanes<T, std::min(L::size, 4 * Cell::size)>;
      for (int i = 0; i < L::size; i += Part::size)
        literal_argument<Part>(step, links, lane + i).store_aligned(slot + i);
      value = 0;
      return;
    }
    if (!HandsOn || !step.takes_last) value = source<L>(links[0], lane);
    value = fma(value, links[0].weight, step.bias);
    for (int k = 1; k < step.links; ++k) {
      const Link<T> link = links[k];
      value = fma(source<L>(link, lane), link.weight, value);
    }
    value = finish(step, value);
    if (!HandsOn || step.is_stored) value.store_aligned(slot);
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L aggregate(const Step<T>& step, const Link<T>* links, int lane) const {
    if (step.links == 0) return step.aggregation == Aggregation::product ? 1 : 0;
    L result = source<L>(links[0], lane) * links[0].weight;
    const auto fold = [&](const auto& merge) HOTLOOP_INLINE_LAMBDA {
      for (int k = 1; k < step.links; ++k)
        result = merge(source<L>(links[k], lane) * links[k].weight, result);
      return result;
    };
    // A later term must be strictly better to win, as in Python: that settles ties and NaN.
    switch (step.aggregation) {
      case Aggregation::product: return fold([](const L& term, const L& so_far) { return term * so_far; });
      case Aggregation::max: return fold([](const L& term, const L& best) { return max(term, best); });
      case Aggregation::min: return fold([](const L& term, const L& best) { return min(term, best); });
      case Aggregation::maxabs:
        return fold([](const L& term, const L& best) { return select(abs(term) > abs(best), term, best); });
      case Aggregation::median:
        if (step.links <= 2) break;
        for (int at = lane; at < lane + L::size; at += Cell::size) median(*this, links, step.links, at);
        return L::load_aligned(spare + lane);
      default: break;
    }
    fold([](const L& term, const L& so_far) { return term + so_far; });
    return step.aggregation == Aggregation::sum ? result : result / step.links;
  }

  /// Leaves one cell's median in the first spare slot. The copy lets the caller's tile stay in registers.
  HOTLOOP_FUNCTION static void median(Tile tile, const Link<T>* links, int n, int lane) {
    const Index apart = tile.stride < Cell::size ? Cell::size : tile.stride;
    const auto term = [&](int k) { return tile.spare + k * apart + lane; };
    typename Cell::mask_type unordered = false;
    for (int k = 0; k < n; ++k) {
      const Cell value = tile.source<Cell>(links[k], lane) * links[k].weight;
      unordered |= isnan(value);
      put(term(k), value);
    }
    if (any(unordered)) {
      for (int i = 0; i < Cell::size; ++i) sort_as_python(term(0) + i, apart, n);
    } else {
      sorting_network(n, [&](int i, int j) {
        const Cell a = get(term(i));
        const Cell b = get(term(j));
        put(term(i), min(b, a));
        put(term(j), max(a, b));
      });
    }
    const Cell upper = get(term(n / 2));
    put(term(0), n % 2 == 1 ? upper : (get(term(n / 2 - 1)) + upper) / 2);
  }
};

}  // namespace hotloop::neat::detail
