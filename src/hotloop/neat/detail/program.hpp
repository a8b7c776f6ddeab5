#pragma once

// A population is compiled into a program that the kernels interpret. Each network is a *routine*, with one
// *instruction* for each node. Values live in numbered *slots* of scratch memory.
#include <array>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/core/index.hpp"
#include "hotloop/neat/network.hpp"
#include "hotloop/simd/registers.hpp"

namespace hotloop::neat::detail {

template <class T>
struct alignas(2 * sizeof(T)) Link {
  std::int32_t source;  ///< A slot, or ~column for an input.
  T weight;
};

/// How a node is computed.
enum class Form : std::uint8_t {
  literal,  ///< With neat-python's operations, in its order.
  folded,   ///< As a plain sum, with the response and the gain multiplied into the weights and the bias.
  squashed  ///< Like `folded`, for tanh and sigmoid. The sum is scaled for tanh_base2 or logistic_base2.
};

/// One node: it reads the next `links` links and writes `slot`.
template <class T>
struct alignas(16) Instruction {
  T bias, response, gain;
  T safe_input;  ///< While no input is larger than this, a squashed sum needs no clamping.
  std::int32_t links, slot;
  Activation activation;
  Aggregation aggregation;
  Form form;
  bool takes_last = false;  ///< Its first link is from the node before, whose value is still in registers.
  bool is_stored = true;    ///< False if only the next node uses its value, and takes it from registers.

  /// Whether its activation is applied while the sum is in registers, and not in a pass over the slot.
  [[nodiscard]] HOTLOOP_INLINE bool is_fused() const {
    return form == Form::squashed ||
           (form == Form::folded && (activation == Activation::relu || activation == Activation::identity));
  }
};

/// Where one network lies among the instructions and the links of its population.
struct Routine {
  Index first_node, first_link;
  std::int32_t network, nodes;
  std::int32_t values;  ///< The slots for node values. A recurrent network has two such sets, old and new.
  std::int32_t slots;   ///< All that it needs, with room to sort the terms of its widest median.
};

/// Neighbouring nodes of a recurrent network that have one activation and form, and fill the lanes of a
/// register.
struct Bundle {
  Index first;  ///< The BundleRow with its biases, or its first link if its form is literal.
  std::int32_t first_node, nodes;
  std::int32_t depth;  ///< How many rows of links follow that of the biases.
};

/// One link of each node of a bundle. Its sources are places in a table that holds a 0, the inputs, and the
/// values of the nodes. A node that has no more links adds -0 times that 0, which changes no sum.
template <class T>
struct BundleRow {
  static constexpr int width = register_lanes<T>;
  alignas(width * sizeof(T)) T weights[width];
  std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> places[width];
};

/// The tables of a program in one precision, end to end, so that a GPU gets them in one copy.
struct Binary {
  enum Table : std::uint8_t {
    routines,
    instructions,
    links,
    output_slots,
    first_bundles,
    bundles,
    bundle_rows
  };
  struct alignas(64) CacheLine {
    std::uint8_t bytes[64];
  };

  std::vector<CacheLine> lines;
  std::array<Index, 7> first_line{}, length{};  ///< By table. Lengths count its elements.

  /// Where a table starts in a copy of the lines.
  template <class Element>
  [[nodiscard]] const Element* table(const void* copy, Table which) const {
    return reinterpret_cast<const Element*>(static_cast<const CacheLine*>(copy) + first_line[which]);
  }
};

struct Program {
  bool recurrent;
  std::int32_t inputs, outputs;
  std::int32_t custom_activations = 0;
  Index nodes = 0, links = 0;
  std::vector<Routine> routines;  ///< Those with the fewest slots come first.
  Binary in_float, in_double;

  /// Throws unless the networks are sound and alike.
  explicit Program(const std::vector<Network>& networks);

  [[nodiscard]] const Binary& binary(DType precision) const {
    return precision == DType::float32 ? in_float : in_double;
  }
};

/// The work of all networks on one row, counted in links. An activation takes as long as eight of them.
inline double cost_of(const Program& program) {
  return static_cast<double>(program.links + 8 * program.nodes);
}

}  // namespace hotloop::neat::detail
