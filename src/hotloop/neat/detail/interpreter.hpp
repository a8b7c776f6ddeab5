#pragma once

#include "hotloop/kokkos_ext/tuning.hpp"
#include "hotloop/neat/detail/program.hpp"
#include "hotloop/neat/node.hpp"
#include "hotloop/simd/lane_squash.hpp"

namespace hotloop::neat::detail {

/// The sizes by which the kernels fit their target. A slot holds one node's values for a whole minibatch.
template <class Exec, class T, int VectorRegisters = tuned<Exec, int>(1, 16 / sizeof(T))>
struct Tuning {
  using Scalar = T;
  /// The least that a thread works on: one register on a CPU, one 16-byte access on a GPU.
  using Vec = Pack<Exec, T, VectorRegisters>;
  /// A *run* is the vectors whose sums a thread keeps in registers while it goes through a node's links.
  static constexpr int run_vectors = tuned<Exec>(4 * Target<Exec>::registers, 1);
  /// tanh and sigmoid need registers of their own, so only this many vectors go through them at a time.
  static constexpr int curve_vectors = Target<Exec>::registers;
  /// This many networks follow each other on a minibatch, while its inputs are in the first-level cache.
  static constexpr int block = tuned<Exec>(8, 1);
  /// Whether to load a whole instruction at once. A GPU would otherwise wait for each member in turn.
  static constexpr bool copies_instructions = tuned<Exec>(false, true);
  /// Whether it pays to know the largest input of a minibatch, so as to skip clamps that cannot act.
  static constexpr bool tracks_range = tuned<Exec>(true, false);

  static constexpr int threads = tuned<Exec>(1, 128);
  static constexpr int lanes_per_thread = tuned<Exec, int>(1024 / sizeof(T), Vec::size);
  static constexpr int lanes = threads * lanes_per_thread;
};

/// Runs a network on one thread's lanes of a minibatch. Threads share no values, so they never wait.
template <class Tune, class Custom>
struct Interpreter {
  using T = typename Tune::Scalar;
  using Vec = typename Tune::Vec;

  const T* inputs;
  T* sources;  ///< The slots that links read: `values`, or for a recurrent network those of the last step.
  T* values;
  T* spare;  ///< Slots in which a median sorts its terms.
  int input_stride;
  int stride;  ///< From one slot to the next.
  int lanes;   ///< How many are in use, rounded up to whole vectors.
  T largest_input;

  HOTLOOP_INLINE void evaluate(const Instruction<T>* nodes, int count, const Link<T>* links) const {
    if constexpr (is_one_run) {
      if (Tune::run_vectors == 1 || lanes == Tune::lanes_per_thread)
        return evaluate_whole(nodes, nodes + count, links);
    }
    if constexpr (Tune::run_vectors > 1) evaluate_in_runs(*this, nodes, nodes + count, links);
  }

  /// What the activation of a literal node is applied to.
  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L literal_argument(const Instruction<T>& node, const Link<T>* links,
                                                  int lane) const {
    const auto term = [&](int k)
                          HOTLOOP_INLINE_LAMBDA { return source<L>(links[k], lane) * links[k].weight; };
    return node.gain * pre_activation<L>(node, node.links, term, spare + lane, stride);
  }

  /// Applies the activation to a folded sum if the node `is_fused`.
  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L finish(const Instruction<T>& node, L sum) const {
    if (node.form != Form::squashed) return node.activation == Activation::relu ? max(sum, 0) : sum;
    if (!(Tune::tracks_range && largest_input <= node.safe_input)) sum = squash_range(sum);
    T sums[L::size];
    sum.store(sums);
    using Part = Lanes<T, std::min(L::size, Tune::curve_vectors * Vec::size)>;
    if (node.activation == Activation::tanh) {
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
      each_vector(count, [&](int lane) { put(slot + lane, function(get(slot + lane))); });
    };
    if constexpr (Custom::activations > 0) {
      const int index = static_cast<int>(activation) - static_cast<int>(Activation::first_custom);
      if (index >= 0) return apply([index](const Vec& z) { return Custom::activation(index, z); });
    }
    with_activation<Vec>(activation, apply);
  }

  /// Calls body(lane) at the start of each vector.
  template <class Body>
  HOTLOOP_INLINE static void each_vector(int count, const Body& body) {
    if constexpr (Tune::lanes_per_thread == Vec::size) {
      body(0);
    } else {
      for (int lane = 0; lane < count; lane += Vec::size) body(lane);
    }
  }
  template <class Body>
  HOTLOOP_INLINE void each_vector(const Body& body) const {
    each_vector(lanes, body);
  }

  HOTLOOP_INLINE static Vec get(const T* vector) { return Vec::load_aligned(vector); }
  HOTLOOP_INLINE static void put(T* vector, const Vec& value) { value.store_aligned(vector); }

 private:
  /// Whether the registers hold all of a thread's lanes.
  static constexpr bool is_one_run = Tune::run_vectors * Vec::size == Tune::lanes_per_thread;

  HOTLOOP_INLINE void evaluate_whole(const Instruction<T>* nodes, const Instruction<T>* end,
                                     const Link<T>* links) const {
    for (Lanes<T, Tune::lanes_per_thread> value = 0; nodes != end; ++nodes) {
      std::conditional_t<Tune::copies_instructions, const Instruction<T>, const Instruction<T>&> node =
          *nodes;
      compute<true>(node, links, 0, value);
      links += node.links;
      if (node.is_fused()) continue;
      activate(node.activation, slot_of(node), Tune::lanes_per_thread);
      value = 0;  // No node takes this value from registers, so they need not be saved across the call.
    }
  }

  /// With several runs to a node, the CPU overlaps them. That gains more than keeping values in registers
  /// would. Inlined into a kernel, it loses registers to the loops around it.
  __attribute__((noinline)) HOTLOOP_FUNCTION static void evaluate_in_runs(const Interpreter& given,
                                                                          const Instruction<T>* nodes,
                                                                          const Instruction<T>* end,
                                                                          const Link<T>* links) {
    const Interpreter self = given;  // No store can change these copies.
    for (; nodes != end; links += nodes->links, ++nodes) {
      const Instruction<T> node = *nodes;
      self.template each_run<is_one_run ? 4 : Tune::run_vectors>(
          [&]<class L>(int lane, L* /*type*/) HOTLOOP_INLINE_LAMBDA {
            L value = 0;
            self.template compute<false>(node, links, lane, value);
          });
      if (!node.is_fused()) activate(node.activation, self.slot_of(node), self.lanes);
    }
  }

  /// Calls body(lane, a null pointer to the lane type) for each whole run of `Vectors`, then for shorter
  /// ones.
  template <int Vectors, class Body>
  HOTLOOP_INLINE void each_run(const Body& body, int lane = 0) const {
    using Run = Lanes<T, Vectors * Vec::size>;
    for (; lane + Run::size <= lanes; lane += Run::size) body(lane, static_cast<Run*>(nullptr));
    if constexpr (Vectors > 1) each_run<(Vectors > 4 ? 4 : 1)>(body, lane);
  }

  template <class L>
  [[nodiscard]] HOTLOOP_INLINE L source(const Link<T>& link, int lane) const {
    const std::int32_t sign = link.source >> 31;  // A branch would be mispredicted.
    // A group of one thread takes the whole minibatch, so its slots are as far apart as the inputs.
    const int apart = Tune::threads > 1 && sign != 0 ? input_stride : stride;
    return L::load_aligned(&(sign != 0 ? inputs : sources)[Index{link.source ^ sign} * apart + lane]);
  }

  [[nodiscard]] HOTLOOP_INLINE T* slot_of(const Instruction<T>& node) const {
    return values + Index{node.slot} * stride;
  }

  /// One node on one run, without its activation unless that is fused. With `HandsOn`, `value` holds the last
  /// node's value before and this one's afterwards, which saves loads and stores and changes no bits.
  template <bool HandsOn, class L>
  HOTLOOP_INLINE void compute(const Instruction<T>& node, const Link<T>* links, int lane, L& value) const {
    T* const slot = slot_of(node) + lane;
    if (node.form == Form::literal) {
      using Part = Lanes<T, std::min(L::size, 4 * Vec::size)>;
      for (int i = 0; i < L::size; i += Part::size)
        literal_argument<Part>(node, links, lane + i).store_aligned(slot + i);
      value = 0;
      return;
    }
    if (!HandsOn || !node.takes_last) value = source<L>(links[0], lane);
    value = fma(value, links[0].weight, node.bias);
    for (int k = 1; k < node.links; ++k) {
      const Link<T> link = links[k];
      value = fma(source<L>(link, lane), link.weight, value);
    }
    value = finish(node, value);
    if (!HandsOn || node.is_stored) value.store_aligned(slot);
  }
};

}  // namespace hotloop::neat::detail
