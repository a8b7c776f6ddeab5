#pragma once

// NEAT's evolution, by the rules of neat-python 2.0. Genomes breed on the host's threads, and the fitness
// function decides where they are scored. A seed gives the same run at any number of threads.
#include <functional>
#include <limits>

#include "hotloop/neat/generation.hpp"
#include "hotloop/neat/options.hpp"

namespace hotloop::neat {

/// Gives a number for each genome; higher is better. population_of() makes their networks.
using Fitness = std::function<std::vector<double>(std::span<const Genome>)>;

/// Minus the loss of `options`, or the accuracy. The data is checked and copied to the executor's memory now.
Fitness loss_fitness(const Executor& executor, const Config& config, const Array& inputs,
                     const Array& targets, const Options& options = {});

/// Limits fitnesses to 1e150 either way, and puts those that are NaN or minus infinity just behind the rest.
void rank_failures_last(std::span<double> fitnesses);

/// Hears of each generation, in this order. Any member may be empty, and may throw to end the run.
struct Reporter {
  std::function<void(Index number, const Generation&)> before_scoring{};
  std::function<void(const Run&)> after_scoring{};
  /// Not after a generation that reaches the threshold. Stagnant species are missing from the offspring. If
  /// all were stagnant, the offspring are new founders or none.
  std::function<void(const Generation& offspring, bool all_were_stagnant)> after_breeding{};
};

struct EvolveOptions {
  static constexpr Index unlimited = std::numeric_limits<Index>::max();
  Index generations = 100;  ///< In all, with those that the run already has.
  Reporter reporter{};
};

enum class Ending : std::uint8_t { generations, solved, extinct };

inline constexpr std::array<std::string_view, 3> ending_names{"generations", "solved", "extinct"};

/// Starts `run` from its seed, or goes on with it. Whatever is thrown, it holds the last whole generation.
Ending evolve(const Executor& executor, const Config& config, const Fitness& fitness, Run& run,
              const EvolveOptions& options = {});

}  // namespace hotloop::neat
