#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hotloop/neat/network.hpp"

namespace hotloop::neat::detail {

/// The part of a network that its outputs depend on, with positions in place of keys.
struct Graph {
  struct Term {
    std::int32_t source;  ///< A node's position, or ~column for an input.
    double weight;
  };

  /// Feed-forward nodes follow their sources, depth first, so that few values are needed at a time. Recurrent
  /// ones are sorted by function, and then by falling number of links. A node that neat-python does not
  /// evaluate is a constant 0 here.
  std::vector<Node> nodes;
  std::vector<std::size_t> first_term{0};
  std::vector<Term> terms;
  std::vector<std::int32_t> outputs;

  std::span<const Term> terms_of(std::size_t node) const {
    return std::span(terms).subspan(first_term[node], first_term[node + 1] - first_term[node]);
  }
};

/// Checks the network's keys and applies its pruning rule. `position` names it in errors.
Graph express(const Network& network, std::size_t position);

}  // namespace hotloop::neat::detail
