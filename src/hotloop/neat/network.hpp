#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotloop::neat {

/// neat-python's activations. Values from `first_custom` on are the user's own.
enum class Activation : std::uint16_t {  // NOLINT(performance-enum-size)
  sigmoid,
  tanh,
  sin,
  gauss,
  relu,
  elu,
  lelu,
  selu,
  softplus,
  identity,
  clamped,
  inv,
  log,
  exp,
  abs,
  hat,
  square,
  cube,
  first_custom
};

enum class Aggregation : std::uint8_t { sum, product, max, min, maxabs, median, mean };

inline constexpr std::array<std::string_view, 18> activation_names{
    "sigmoid",  "tanh",    "sin", "gauss", "relu", "elu", "lelu", "selu",   "softplus",
    "identity", "clamped", "inv", "log",   "exp",  "abs", "hat",  "square", "cube"};
inline constexpr std::array<std::string_view, 7> aggregation_names{"sum",    "product", "max", "min",
                                                                   "maxabs", "median",  "mean"};

/// The activation that a set of custom functions (custom.hpp) knows by `index`.
constexpr Activation custom_activation(int index) {
  return static_cast<Activation>(static_cast<int>(Activation::first_custom) + index);
}

/// node.hpp has the equation of a node, as a function for kernels of your own.
struct Node {
  std::int64_t key = 0;
  double bias = 0;
  double response = 1;
  Activation activation = Activation::sigmoid;
  Aggregation aggregation = Aggregation::sum;
};

struct Connection {
  std::int64_t from = 0;
  std::int64_t to = 0;
  double weight = 0;
  bool enabled = true;
};

/// What becomes of nodes that no input reaches. neat-python's releases differ.
enum class Pruning : std::uint8_t {
  built,          ///< A built network or an export: its release's rule has been applied.
  keep_orphans,   ///< A genome, from 1.1 on: a node without links is a constant.
  drop_orphans,   ///< A genome, in 1.0: such nodes go, with their links.
  spread_orphans  ///< A genome, up to 0.92: neither they nor anything after them is evaluated.
};

/// A genome or a built network. Nodes may come in any order; a node's terms are in the connections' order.
struct Network {
  std::string name{};  ///< For messages and results; may be empty.
  bool recurrent = false;
  Pruning pruning = Pruning::keep_orphans;
  std::vector<std::int64_t> input_keys{};  ///< One for each column of the inputs.
  std::vector<std::int64_t> output_keys{};
  std::vector<Node> nodes{};  ///< Hidden and output nodes.
  std::vector<Connection> connections{};
};

/// What the outputs depend on, as a built network with the same results. Feed-forward nodes follow their
/// sources.
Network pruned(const Network& network);

/// "network 3 (genome_17)": how messages name the network at a position in a population.
std::string network_label(std::size_t position, std::string_view name);

}  // namespace hotloop::neat
