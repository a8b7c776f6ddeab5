#pragma once

// The state of an evolution: plain values, which io/checkpoint.hpp saves.
#include "hotloop/core/index.hpp"
#include "hotloop/neat/genome.hpp"

namespace hotloop::neat {

struct Species {
  Index key = 0;
  Index created = 0, last_improved = 0;  ///< Numbers of generations.
  /// Positions among the genomes of the generation. The first is the representative.
  std::vector<Index> members{};
  std::vector<double> fitness_history{};  ///< One for each generation that it has bred.
  double adjusted_fitness = 0;            ///< When it last bred.
};

/// The next numbers to hand out.
struct Counters {
  Index genome = 1, species = 1, node = 0, innovation = 1;
};

struct Generation {
  std::vector<Genome> genomes{};   ///< By rising key, so the elites come first.
  std::vector<Species> species{};  ///< By rising key.
  Counters next{};
};

/// What is kept of each generation.
struct Summary {
  double best = 0, median = 0, mean = 0, stdev = 0;  ///< Of the fitnesses.
  double nodes = 0, links = 0;                       ///< Of a genome, on average. Only enabled links count.
  std::vector<std::pair<Index, Index>> species{};    ///< The key and the size of each.
};

struct Run {
  std::uint64_t seed = 0;
  std::vector<Summary> history{};  ///< Empty before the start.
  Generation last{};               ///< The last to be scored.
  Genome best{};                   ///< Of all generations, with the fitness that it had then.
};

}  // namespace hotloop::neat
