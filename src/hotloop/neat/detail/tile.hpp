#pragma once

#include "hotloop/core/lane_squash.hpp"
#include "hotloop/core/target.hpp"
#include "hotloop/neat/detail/activations.hpp"
#include "hotloop/neat/detail/median.hpp"
#include "hotloop/neat/detail/program.hpp"

namespace hotloop::neat::detail {

/// A tile is the rows that a group takes through a network together. A slot holds one node's values for them.
template <class Exec, class T>
struct TileSize {
  /// The least that a thread works on: one register on a CPU, one 16-byte access on a GPU.
  using Cell = Pack<Exec, T, tuned<Exec, int>(1, 16 / sizeof(T))>;
  /// What a thread keeps in registers while it goes through a node's links.
  static constexpr int run_cells = tuned<Exec>(8, 1);
  using Run = Lanes<T, Cell::size * run_cells>;

  /// Whether it pays to know a tile's largest input, so as to leave out clamps that cannot act.
  static constexpr bool tracks_range = tuned<Exec>(true, false);
  /// Whether a cell may start at any element.
  static constexpr bool is_unaligned = tuned<Exec>(true, false);

  static constexpr int threads = tuned<Exec>(1, 128);
  static constexpr int lanes_per_thread = tuned<Exec, int>(1024 / sizeof(T), Cell::size);
  static constexpr int lanes = threads * lanes_per_thread;
};

/// One thread's lanes of a tile. Threads share no values, so they never wait for each other.
template <class Exec, class T, class Custom>
struct Tile {
  using Size = TileSize<Exec, T>;
  using Cell = typename Size::Cell;
  using Run = typename Size::Run;

  const T* inputs;
  T* sources;  ///< The slots that links read: `values`, or for a recurrent network the last step's.
  T* values;
  T* spare;
  int stride;  ///< From one slot or input to the next.
  int lanes;   ///< In use, in whole cells.
  T largest_input;

  HOTLOOP_INLINE void evaluate(const Step<T>* steps, int count, const Link<T>* links) const {
    for (const Step<T>* next = steps; next != steps + count; ++next) {
      const Step<T>& step = *next;
      T* const slot = values + Index{step.slot} * stride;
      if (step.form != Form::squashed) {
        each_run([&](int lane, auto width) {
          argument<typename decltype(width)::type>(step, links, lane).store_aligned(slot + lane);
        });
        activate(step.activation, slot, lanes);
      } else if (step.activation == Activation::tanh) {
        squash<Activation::tanh>(step, links, slot);
      } else {
        squash<Activation::sigmoid>(step, links, slot);
      }
      links += step.links;
    }
  }

  /// One step of a lone sequence, whose slots are single numbers. It has no rows to fill lanes with, so
  /// neighbouring nodes with the same activation do. Cells reach past the last slot.
  HOTLOOP_INLINE void evaluate_across_nodes(const Step<T>* steps, int count, const Link<T>* links) const {
    for (int first = 0, end = 0; first < count; first = end) {
      const Activation activation = steps[first].activation;
      const bool squashed = steps[first].form == Form::squashed;
      for (; end < count && steps[end].activation == activation &&
             (steps[end].form == Form::squashed) == squashed;
           ++end) {
        values[end] = argument<Lanes<T, 1>>(steps[end], links, 0)[0];
        links += steps[end].links;
      }
      put(values + end, 0);
      if (!squashed) activate(activation, values + first, end - first);
      for (int node = first; squashed && node < end; node += Cell::size) {
        const Cell z = squash_range(get(values + node));
        put(values + node, activation == Activation::tanh ? tanh_base2(z) : logistic_base2(z));
      }
    }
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
  /// Calls body(lane, lane type) for each whole run, then for each cell that is left.
  template <class Body>
  HOTLOOP_INLINE void each_run(const Body& body) const {
    if constexpr (Size::run_cells == 1) {
      body(0, std::type_identity<Cell>());
    } else {
      int lane = 0;
      for (; lane + Run::size <= lanes; lane += Run::size) body(lane, std::type_identity<Run>());
      for (; lane < lanes; lane += Cell::size) body(lane, std::type_identity<Cell>());
    }
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L source(const Link<T>& link, int lane) const {
    const std::int32_t sign = link.source >> 31;  // A branch would be mispredicted.
    return L::load_aligned((sign != 0 ? inputs : sources) + Index{link.source ^ sign} * stride + lane);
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

  /// The common nodes never leave the registers. Two cells at a time mix the instructions best.
  template <Activation Curve>
  HOTLOOP_INLINE void squash(const Step<T>& step, const Link<T>* links, T* slot) const {
    const bool in_range = Size::tracks_range && largest_input <= step.safe_input;
    each_run([&](int lane, auto width) {
      using L = typename decltype(width)::type;
      L sum = folded_sum<L>(step, links, lane);
      if (!in_range) sum = squash_range(sum);
      T sums[L::size];
      sum.store(sums);
      using Part = Lanes<T, std::min(L::size, 2 * Cell::size)>;
      HOTLOOP_UNROLL for (int i = 0; i < L::size; i += Part::size) {
        const Part z = Part::load(sums + i);
        (Curve == Activation::tanh ? tanh_base2(z) : logistic_base2(z)).store_aligned(slot + lane + i);
      }
    });
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L argument(const Step<T>& step, const Link<T>* links, int lane) const {
    if (step.form != Form::literal) return folded_sum<L>(step, links, lane);
    return step.gain * (step.bias + step.response * aggregate<L>(step, links, lane));
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L aggregate(const Step<T>& step, const Link<T>* links, int lane) const {
    if (step.links == 0) return step.aggregation == Aggregation::product ? 1 : 0;
    L result = source<L>(links[0], lane) * links[0].weight;
    const auto fold = [&](const auto& merge) {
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
};

}  // namespace hotloop::neat::detail
