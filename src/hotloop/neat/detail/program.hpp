#pragma once

#include <cstdint>
#include <vector>

#include "hotloop/neat/detail/graph.hpp"
#include "hotloop/simd/registers.hpp"

namespace hotloop::neat::detail {

template <class T>
struct alignas(2 * sizeof(T)) Link {
  std::int32_t source;  ///< A slot, or ~column for an input.
  T weight;
};

enum class Form : std::uint8_t {
  literal,  ///< neat-python's operations, in its order.
  folded,   ///< A plain sum, with the response and the gain already in the weights and the bias.
  squashed  ///< The same for tanh and sigmoid, with a gain that makes the sum a power of two.
};

/// One node: it reads the next `links` links and writes `slot`.
template <class T>
struct alignas(16) Step {
  T bias;
  T response;
  T gain;        ///< The factor that neat-python's activation applies first, such as 2.5 for tanh.
  T safe_input;  ///< While no input is larger than this, a squashed step's sum needs no clamping.
  std::int32_t links;
  std::int32_t slot;
  Activation activation;
  Aggregation aggregation;
  Form form;
  bool takes_last = false;  ///< Its first link is from the step before, whose value is still in registers.
  bool is_stored = true;    ///< Not if that is its only use.

  /// Whether its activation is applied in registers.
  [[nodiscard]] HOTLOOP_INLINE bool is_fused() const {
    return form == Form::squashed ||
           (form == Form::folded && (activation == Activation::relu || activation == Activation::identity));
  }
};

/// Where one network lies in its population's steps and links.
struct Routine {
  std::int64_t first_step;
  std::int64_t first_link;
  std::int32_t network;
  std::int32_t steps;
  std::int32_t values;  ///< Slots for node values. A recurrent network has two such sets, old and new.
  std::int32_t slots;   ///< All it needs, with room to sort the terms of its widest median.
};

/// Neighbouring nodes of a recurrent network, with one activation and form, that fill the lanes of a
/// register.
struct Bundle {
  std::int64_t first;  ///< The row of its biases, or its first link if its form is literal.
  std::int32_t first_node;
  std::int32_t nodes;
  std::int32_t depth;  ///< The rows after that of the biases.
};

/// One link of each node of a bundle. Places count a 0, the inputs, then the nodes. A node with no more links
/// adds -0, which changes no sum.
template <class T>
struct BundleRow {
  static constexpr int width = register_lanes<T>;
  alignas(width * sizeof(T)) T weights[width];
  std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> places[width];
};

template <class T>
struct Bundles {
  static constexpr int width = BundleRow<T>::width;
  std::vector<std::int64_t> first{0};  ///< For each network, then the end.
  std::vector<Bundle> list;
  std::vector<BundleRow<T>> rows;
};

/// A whole population as one CSR graph, in one precision.
template <class T>
struct Code {
  std::vector<Step<T>> steps;
  std::vector<Link<T>> links;
  Bundles<T> bundles;  ///< If it is recurrent.
};

struct Program {
  bool recurrent = false;
  std::int32_t inputs = 0;
  std::int32_t outputs = 0;
  std::int32_t custom_activations = 0;
  std::vector<Routine> routines;
  std::vector<std::int32_t> output_slots;  ///< (networks, outputs)
  Code<float> in_float;
  Code<double> in_double;

  template <class T>
  const Code<T>& code() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return in_float;
    } else {
      return in_double;
    }
  }

  void append(const Graph& graph);
};

}  // namespace hotloop::neat::detail
