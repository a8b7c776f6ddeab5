#pragma once

#include <span>

#include "hotloop/neat/config.hpp"
#include "hotloop/neat/population.hpp"

namespace hotloop::neat {

struct NodeGene : Node {
  double time_constant = 1;
};

struct ConnectionGene : Connection {
  /// Crossover pairs two genes only if they arose in the same generation, and so share this number.
  std::int64_t innovation = 0;

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> ends() const { return {from, to}; }
};

/// Inputs have the keys -1, -2 and so on, and outputs 0, 1 and so on.
struct Genome {
  std::int64_t key = 0;
  std::array<std::int64_t, 2> parents{};  ///< Their keys, or 0 for a founder.
  double fitness = 0;
  std::vector<NodeGene> nodes{};              ///< By rising key, so the outputs come first.
  std::vector<ConnectionGene> connections{};  ///< By rising `from`, and then `to`.

  [[nodiscard]] std::int64_t enabled_connections() const;
};

/// The compatibility distance, which decides the species.
double distance(const Config& config, const Genome& a, const Genome& b);

Network network_of(const Config& config, const Genome& genome);
Population population_of(const Config& config, std::span<const Genome> genomes);

/// One network with the config's kind, inputs and outputs, against which to check data.
Population population_like(const Config& config);

}  // namespace hotloop::neat
