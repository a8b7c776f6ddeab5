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
  static constexpr int run_cells = tuned<Exec>(2 * Target<Exec>::registers, 1);
  using Run = Lanes<T, Cell::size * run_cells>;

  static constexpr int threads = tuned<Exec>(1, 128);
  static constexpr int lanes_per_thread = Cell::size * tuned<Exec>(16, 1);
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

  HOTLOOP_INLINE void evaluate(const Step<T>* steps, int count, const Link<T>* links) const {
    for (const Step<T>* next = steps; next != steps + count; ++next) {
      const Step<T> step = *next;
      T* const slot = values + Index{step.slot} * stride;
      int lane = 0;
      if constexpr (Size::run_cells > 1) {
        for (; lane + Run::size <= lanes; lane += Run::size)
          combine<Run>(step, links, lane).store(slot + lane);
      }
      for (; lane < lanes; lane += Cell::size) put(slot + lane, combine<Cell>(step, links, lane));
      if (step.form != Form::squashed) activate(step.activation, slot);
      links += step.links;
    }
  }

  /// Calls body(lane) at the start of each cell.
  template <class Body>
  HOTLOOP_INLINE void each_cell(const Body& body) const {
    if constexpr (Size::lanes_per_thread == Cell::size) {
      body(0);
    } else {
      for (int lane = 0; lane < lanes; lane += Cell::size) body(lane);
    }
  }

  HOTLOOP_INLINE static Cell get(const T* cell) { return Cell::load_aligned(cell); }
  HOTLOOP_INLINE static void put(T* cell, const Cell& value) { value.store_aligned(cell); }

 private:
  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L source(const Link<T>& link, int lane) const {
    const bool is_input = link.source < 0;
    return L::load_aligned((is_input ? inputs : sources) +
                           Index{is_input ? ~link.source : link.source} * stride + lane);
  }

  /// The argument of the activation, or for a squashed step already its result.
  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L combine(const Step<T>& step, const Link<T>* links, int lane) const {
    if (step.form == Form::literal) {
      return step.gain * (step.bias + step.response * aggregate<L>(step, links, lane));
    }
    if (step.links == 0) return step.bias;
    L sum = fma(source<L>(links[0], lane), links[0].weight, step.bias);
    for (int k = 1; k < step.links; ++k) {
      const Link<T> link = links[k];
      sum = fma(source<L>(link, lane), link.weight, sum);
    }
    if (step.form == Form::folded) return sum;
    return step.activation == Activation::tanh ? tanh_base2(sum) : logistic_base2(sum);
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
        for (int at = lane; at < lane + L::size; at += Cell::size) median(links, step.links, at);
        return L::load_aligned(spare + lane);
      default: break;
    }
    fold([](const L& term, const L& so_far) { return term + so_far; });
    return step.aggregation == Aggregation::sum ? result : result / step.links;
  }

  /// Leaves one cell's median in the first spare slot.
  HOTLOOP_FUNCTION void median(const Link<T>* links, int n, int lane) const {
    const auto term = [first = spare + lane, step = Index{stride}](int k) { return first + k * step; };
    typename Cell::mask_type unordered = false;
    for (int k = 0; k < n; ++k) {
      const Cell value = source<Cell>(links[k], lane) * links[k].weight;
      unordered |= isnan(value);
      put(term(k), value);
    }
    if (any(unordered)) {
      for (int i = 0; i < Cell::size; ++i) sort_as_python(term(0) + i, stride, n);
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

  HOTLOOP_INLINE void activate(Activation activation, T* slot) const {
    const auto apply = [&](const auto& function) {
      each_cell([&](int lane) { put(slot + lane, function(get(slot + lane))); });
    };
    if constexpr (Custom::activations > 0) {
      const int index = static_cast<int>(activation) - static_cast<int>(Activation::first_custom);
      if (index >= 0) return apply([index](const Cell& z) { return Custom::activation(index, z); });
    }
    with_activation<Cell>(activation, apply);
  }
};

}  // namespace hotloop::neat::detail
