#include "hotloop/neat/control.hpp"

#include <numeric>

#include "hotloop/core/progress.hpp"
#include "hotloop/neat/detail/job.hpp"

namespace hotloop::neat {
namespace {

/// Whether a kernel can write the array where it lies.
bool is_ready_for_kernel(const Array& array, DType precision, Memory memory) {
  return array.dtype() == precision && array.memory() == memory && array.is_contiguous();
}

}  // namespace

Shape action_shape(const Population& population, const Array& observations) {
  const int rank = observations.rank();
  const Index networks = population.size();
  const Index inputs = population.inputs();
  require(rank >= 1 && rank <= 3 && observations.extent(rank - 1) == inputs &&
              (rank == 1 || observations.extent(0) == networks),
          "observations have the shape ", observations.shape(), "; expected (", networks, ", ", inputs,
          "), a row for each network, or (", networks, ", rows, ", inputs, "), or (", inputs, ",) for all");
  if (rank == 3) return {networks, observations.extent(1), population.outputs()};
  return {networks, population.outputs()};
}

void step(const Executor& executor, const Population& population, const Array& observations,
          const Array& actions, const Options& options) {
  const CallScope call(executor, "hotloop::neat::step");
  detail::check_result(actions, action_shape(population, observations), "actions");
  const detail::Program& program = population.program();
  const Memory memory = executor.memory();
  const DType precision = detail::precision_for(observations);
  const Shape state_shape{program.nodes, observations.rank() == 3 ? observations.extent(1) : 1};
  detail::check_options(program, options);
  if (options.state) detail::check_state(options.state, state_shape);
  const auto launch = detail::kernels_for(program, options, precision).step;

  const bool keeps_state = options.state && is_ready_for_kernel(options.state, precision, memory);
  const bool writes_actions =
      is_ready_for_kernel(actions, precision, memory) && !actions.may_overlap(observations);
  const detail::StepJob job{
      .program = program,
      .binary_bytes = detail::binary_in(program.binary(precision), memory),
      .observations = observations.to(memory).as(precision),
      .actions = writes_actions ? actions : Array::empty(precision, actions.shape(), memory),
      .state =
          keeps_state || !program.recurrent ? options.state : Array::zeros(precision, state_shape, memory)};
  if (options.state && !keeps_state) job.state.assign(options.state);
  const ProgressScope whole_or_not_at_all(nullptr);
  launch(executor, job);
  if (options.state && !keeps_state) options.state.assign(job.state);
  if (!writes_actions) actions.assign(job.actions);
}

void play(const Executor& executor, const Population& population, const Environment& environment,
          const Array& starts, const Array& rewards, const PlayOptions& options) {
  const CallScope call(executor, "hotloop::neat::play");
  const detail::Program& program = population.program();
  require(environment.observations == program.inputs && environment.actions == program.outputs,
          "the environment has ", environment.observations, " observations and ", environment.actions,
          " actions, but the networks have ", program.inputs, " inputs and ", program.outputs, " outputs");
  require(program.custom_activations <= environment.custom_activations, "the networks use custom activation ",
          program.custom_activations - 1, ", but the environment brings ", environment.custom_activations);
  require(starts.rank() == 2 && starts.extent(0) > 0 && starts.extent(1) == environment.state_size,
          "the starts have the shape ", starts.shape(), "; expected (episodes, ", environment.state_size,
          ")");
  require(options.steps >= 0, "steps is ", options.steps, "; expected 0 or more");
  detail::check_result(rewards, {population.size(), starts.extent(0)}, "rewards");

  const Memory memory = executor.memory();
  const detail::EpisodeJob job{.program = program,
                               .binary_bytes = detail::binary_in(program.in_double, memory),
                               .starts = starts.to(memory).as(DType::float64).contiguous(),
                               .rewards = Array::empty(DType::float64, rewards.shape(), memory),
                               .steps = options.steps};
  environment.launch(executor, job);
  rewards.assign(job.rewards);
}

Fitness reward_fitness(const Executor& executor, const Config& config, const Environment& environment,
                       const Array& starts, const PlayOptions& options) {
  const CallScope call(executor, "hotloop::neat::reward_fitness");
  return [executor, config, environment, options,
          own_starts = starts.to(executor.memory()).copy()](std::span<const Genome> genomes) {
    const Index episodes = own_starts.extent(0);
    std::vector<double> rewards(genomes.size() * episodes);
    play(executor, population_of(config, genomes), environment, own_starts,
         Array(rewards.data(), {std::ssize(genomes), episodes}), options);
    std::vector<double> means;
    for (auto first = rewards.begin(); first != rewards.end(); first += episodes)
      means.push_back(std::accumulate(first, first + episodes, 0.0) / static_cast<double>(episodes));
    return means;
  };
}

}  // namespace hotloop::neat
