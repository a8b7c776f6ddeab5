#pragma once

// Networks that act in a loop: each sees its own observations, and not a shared table.
#include "hotloop/neat/evolve.hpp"

namespace hotloop::neat {
namespace detail {
struct EpisodeJob;
}

/// That of the actions: the observations' shape with outputs for inputs, and with the networks first.
Shape action_shape(const Population& population, const Array& observations);

/// One step of every network. Observations are (networks, inputs), or a batch for each network,
/// (networks, rows, inputs), or (inputs) for all alike. Recurrent networks update the options' state, which
/// is (Population::nodes(), rows). The bits are those of activate().
void step(const Executor& executor, const Population& population, const Array& observations,
          const Array& actions, const Options& options = {});

/// The rules of a task, compiled into the kernel that plays it. environment.hpp makes one.
struct Environment {
  Index state_size = 0, observations = 0, actions = 0;
  int custom_activations = 0;
  std::function<void(const Executor&, const detail::EpisodeJob&)> launch{};
};

struct PlayOptions {
  Index steps = 1000;  ///< The most in an episode.
};

/// Each network plays an episode from each of the states `starts`, (episodes, state_size), in float64.
/// `rewards` gets each episode's total: (networks, episodes).
void play(const Executor& executor, const Population& population, const Environment& environment,
          const Array& starts, const Array& rewards, const PlayOptions& options = {});

/// The mean reward of those episodes.
Fitness reward_fitness(const Executor& executor, const Config& config, const Environment& environment,
                       const Array& starts, const PlayOptions& options = {});

}  // namespace hotloop::neat
