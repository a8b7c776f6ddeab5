#include "hotloop/neat/evolve.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/progress.hpp"
#include "hotloop/neat/detail/selection.hpp"
#include "hotloop/neat/neat.hpp"

namespace hotloop::neat {
namespace {

constexpr double seconds_between_notes = 2;

std::vector<double> all_fitnesses(const Generation& generation) {
  std::vector<double> fitnesses(generation.genomes.size());
  std::ranges::transform(generation.genomes, fitnesses.begin(), &Genome::fitness);
  return fitnesses;
}

Summary summary_of(const Generation& generation) {
  const std::vector<double> fitnesses = all_fitnesses(generation);
  Summary summary{.best = std::ranges::max(fitnesses),
                  .median = detail::statistic_of(Statistic::median2, fitnesses),
                  .mean = detail::statistic_of(Statistic::mean, fitnesses)};
  const auto count = static_cast<double>(fitnesses.size());
  for (const Genome& genome : generation.genomes) {
    summary.stdev += (genome.fitness - summary.mean) * (genome.fitness - summary.mean) / count;
    summary.nodes += static_cast<double>(genome.nodes.size());
    summary.links += static_cast<double>(genome.enabled_connections());
  }
  summary.stdev = std::sqrt(summary.stdev);
  summary.nodes /= count;
  summary.links /= count;
  for (const Species& species : generation.species)
    summary.species.emplace_back(species.key, std::ssize(species.members));
  return summary;
}

void score(const Fitness& fitness, Generation& generation) {
  std::vector<double> fitnesses = fitness(generation.genomes);
  require(fitnesses.size() == generation.genomes.size(), "the fitness function gave ", fitnesses.size(),
          " numbers for ", generation.genomes.size(), " genomes");
  rank_failures_last(fitnesses);
  for (std::size_t i = 0; i < fitnesses.size(); ++i) generation.genomes[i].fitness = fitnesses[i];
}

void record(Generation scored, Run& run) {
  const Genome& best = *std::ranges::max_element(scored.genomes, {}, &Genome::fitness);
  if (run.history.empty() || best.fitness > run.best.fitness) run.best = best;
  run.history.push_back(summary_of(scored));
  run.last = std::move(scored);
}

bool is_solved(const Config& config, const Run& run) {
  return !config.no_fitness_termination &&
         detail::statistic_of(config.fitness_criterion, all_fitnesses(run.last)) >= config.fitness_threshold;
}

Generation offspring_of(const Config& config, const Run& run, const Reporter& reporter) {
  const Index number = std::ssize(run.history) - 1;
  Generation offspring = detail::breed(config, run.seed, number, run.last);
  const bool is_extinct = offspring.genomes.empty();
  if (is_extinct && config.reset_on_extinction)
    offspring = detail::found_generation(config, run.seed, number, offspring.next);
  if (reporter.after_breeding) reporter.after_breeding(offspring, is_extinct);
  return offspring;
}

}  // namespace

Fitness loss_fitness(const Executor& executor, const Config& config, const Array& inputs,
                     const Array& targets, const Options& options) {
  return [executor, config, data = Dataset(executor, population_like(config), inputs, targets, options),
          sign = options.loss == Loss::accuracy ? 1 : -1,
          custom = options.custom](std::span<const Genome> genomes) {
    std::vector<double> losses(genomes.size());
    loss(executor, population_of(config, genomes), data, losses, {.custom = custom});
    for (double& value : losses) value = std::isfinite(value) ? sign * value : NAN;
    return losses;
  };
}

void rank_failures_last(std::span<double> fitnesses) {
  constexpr double largest = 1e150;  // Statistics square them.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  double worst = infinity;
  for (double& fitness : fitnesses) {
    if (fitness > -infinity) worst = std::min(worst, fitness = std::clamp(fitness, -largest, largest));
  }
  if (worst == infinity) worst = -largest;
  // Offspring are shared out over the range of fitnesses, which a huge penalty would flatten.
  std::ranges::replace_if(
      fitnesses, [](double fitness) { return !std::isfinite(fitness); },
      worst - std::max(1.0, std::abs(worst)));
}

Ending evolve(const Executor& executor, const Config& config, const Fitness& fitness, Run& run,
              const EvolveOptions& options) {
  const CallScope call(executor, "hotloop::neat::evolve");
  config_of(settings_of(config), config.custom_activations);  // The checks that a file gets.
  require(options.generations > 0, "generations is ", options.generations, "; expected 1 or more");
  require(options.generations < EvolveOptions::unlimited || !config.no_fitness_termination,
          "with no_fitness_termination, the generations need a limit");
  if (!run.history.empty() && is_solved(config, run)) return Ending::solved;
  if (std::ssize(run.history) >= options.generations) return Ending::generations;

  const Reporter& reporter = options.reporter;
  Task task("evolve", options.generations);
  task.advance(std::ssize(run.history));
  double last_note = seconds_now();
  Generation next =
      run.history.empty() ? detail::found_generation(config, run.seed, 0, {}) : offspring_of(config, run, {});
  while (std::ssize(run.history) < options.generations) {
    if (next.genomes.empty()) return Ending::extinct;
    if (reporter.before_scoring) reporter.before_scoring(std::ssize(run.history), next);
    score(fitness, next);
    record(std::move(next), run);
    if (reporter.after_scoring) reporter.after_scoring(run);
    if (is_solved(config, run)) return Ending::solved;
    next = offspring_of(config, run, reporter);
    task.advance();
    if (seconds_now() - last_note < seconds_between_notes) continue;
    last_note = seconds_now();
    task.note(concat("generation ", run.history.size(), ": best fitness ", run.best.fitness, ", ",
                     run.last.species.size(), " species"));
  }
  return Ending::generations;
}

}  // namespace hotloop::neat
