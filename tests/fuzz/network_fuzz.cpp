#include "fuzz.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/neat/detail/graph.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  for (const neat::Network& network : io::parse_networks(bytes, "fuzz")) {
    const neat::detail::Graph graph = neat::detail::express(network, 0);
    expect(graph.outputs.size() == network.output_keys.size());
    for (const auto& term : graph.terms) {
      expect(term.source < std::ssize(graph.nodes) && ~term.source < std::ssize(network.input_keys));
    }
  }
}
