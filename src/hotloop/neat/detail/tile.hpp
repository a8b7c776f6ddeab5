#pragma once

#include "hotloop/core/lane_squash.hpp"
#include "hotloop/core/target.hpp"
#include "hotloop/neat/detail/activations.hpp"
#include "hotloop/neat/detail/median.hpp"
#include "hotloop/neat/detail/program.hpp"

namespace hotloop::neat::detail {

/// A tile is the rows that a group takes through a network together. A slot holds one node's values for them.
template <class Exec, class T, int CellRegisters = tuned<Exec, int>(1, 16 / sizeof(T))>
struct TileSize {
  using Scalar = T;
  /// The least that a thread works on: one register on a CPU, one 16-byte access on a GPU.
  using Cell = Pack<Exec, T, CellRegisters>;
  /// What a thread keeps in registers while it goes through a node's links.
  static constexpr int run_cells = tuned<Exec>(4 * Target<Exec>::registers, 1);
  /// The networks that take turns on a tile, while its inputs are in the first-level cache.
  static constexpr int block = tuned<Exec>(8, 1);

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
    for (const Step<T>* next = steps; next != steps + count; ++next) {
      const Step<T>& step = *next;
      T* const slot = values + Index{step.slot} * stride;
      if (step.form == Form::literal) {
        each_run<4>([&]<class L>(int lane, L* /*type*/) HOTLOOP_INLINE_LAMBDA {
          literal_argument<L>(step, links, lane).store_aligned(slot + lane);
        });
      } else {
        each_run<Size::run_cells>([&]<class L>(int lane, L* /*type*/) HOTLOOP_INLINE_LAMBDA {
          finish(step, folded_sum<L>(step, links, lane), slot + lane);
        });
      }
      if (!is_fused(step.form, step.activation)) activate(step.activation, slot, lanes);
      links += step.links;
    }
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L literal_argument(const Step<T>& step, const Link<T>* links, int lane) const {
    return step.gain * (step.bias + step.response * aggregate<L>(step, links, lane));
  }

  /// Whether `finish` applies the activation. The common nodes never leave the registers.
  HOTLOOP_INLINE static bool is_fused(Form form, Activation activation) {
    return form == Form::squashed || (form == Form::folded && activation == Activation::relu);
  }

  /// Stores a folded sum, activated if it `is_fused`.
  template <class L>
  HOTLOOP_INLINE void finish(const Step<T>& step, L sum, T* slot) const {
    if (step.form != Form::squashed) {
      if (step.activation == Activation::relu) sum = max(sum, 0);
      return sum.store_aligned(slot);
    }
    if (!(Size::tracks_range && largest_input <= step.safe_input)) sum = squash_range(sum);
    T sums[L::size];
    sum.store(sums);
    // Two cells at a time mix the instructions best.
    using Part = Lanes<T, std::min(L::size, 2 * Cell::size)>;
    if (step.activation == Activation::tanh) {
      HOTLOOP_UNROLL for (int i = 0; i < L::size; i += Part::size) tanh_base2(Part::load(sums + i))
          .store_aligned(slot + i);
    } else {
      HOTLOOP_UNROLL for (int i = 0; i < L::size; i += Part::size) logistic_base2(Part::load(sums + i))
          .store_aligned(slot + i);
    }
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
  /// Calls body(lane, a null pointer to the lane type) for each whole run of `Cells`, then for shorter ones.
  template <int Cells, class Body>
  HOTLOOP_INLINE void each_run(const Body& body, int lane = 0) const {
    using Run = Lanes<T, Cells * Cell::size>;
    if constexpr (Size::run_cells == 1) {
      body(0, static_cast<Cell*>(nullptr));
    } else {
      for (; lane + Run::size <= lanes; lane += Run::size) body(lane, static_cast<Run*>(nullptr));
      if constexpr (Cells > 1) each_run<(Cells > 4 ? 4 : 1)>(body, lane);
    }
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L source(const Link<T>& link, int lane) const {
    const std::int32_t sign = link.source >> 31;  // A branch would be mispredicted.
    const Index apart = stride + (sign & (input_stride - stride));
    return L::load_aligned((sign != 0 ? inputs : sources) + (link.source ^ sign) * apart + lane);
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L folded_sum(const Step<T>& step, const Link<T>* links, int lane) const {
    L sum = fma(source<L>(links[0], lane), links[0].weight, step.bias);
    for (int k = 1; k < step.links; ++k) {
      const Link<T> link = links[k];
      sum = fma(source<L>(link, lane), link.weight, sum);
    }
    return sum;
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
