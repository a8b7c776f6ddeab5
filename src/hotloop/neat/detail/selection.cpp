#include "hotloop/neat/detail/selection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "hotloop/core/error.hpp"
#include "hotloop/neat/detail/in_runs.hpp"
#include "hotloop/neat/detail/variation.hpp"

namespace hotloop::neat::detail {
namespace {

constexpr double far_apart = std::numeric_limits<double>::infinity();

double genes_of(const Genome& genome) {
  return static_cast<double>(genome.nodes.size() + genome.connections.size());
}

/// Appends make(i, random) for each i below `count`, with its final keys and innovation numbers.
template <class Make>
void add_genomes(Generation& generation, std::uint64_t seed, Index count, double genes, const Make& make) {
  Counters& next = generation.next;
  generation.genomes.resize(generation.genomes.size() + count);
  const std::span<Genome> made = std::span(generation.genomes).last(count);
  in_runs("hotloop::neat::breed", count, 40 * genes, [&](Index i) {
    Random random(seed, next.genome + i);
    made[i] = make(i, random);
  });

  const Index first_new_node = next.node;
  std::map<std::pair<Index, Index>, Index> innovations;
  for (Genome& genome : made) {
    genome.key = next.genome++;
    // New nodes stay above all others, so the genes stay in order.
    const Index shift = next.node - first_new_node;
    const auto settle = [&](std::int64_t& key) { key += key >= first_new_node ? shift : 0; };
    for (NodeGene& node : genome.nodes) settle(node.key);
    next.node = std::max(next.node, genome.nodes.back().key + 1);
    for (ConnectionGene& link : genome.connections) {
      if (link.innovation != 0) continue;
      settle(link.from);
      settle(link.to);
      const auto [entry, is_new] = innovations.try_emplace(link.ends(), next.innovation);
      link.innovation = entry->second;
      next.innovation += is_new ? 1 : 0;
    }
  }
}

/// Fills the generation's species, which have no members yet, and founds others.
class Speciation {
 public:
  Speciation(const Config& config, Generation& generation)
      : config_(config),
        generation_(generation),
        genomes_(generation.genomes),
        species_(generation.species),
        is_taken_(genomes_.size()),
        nearest_(genomes_.size(), {config.compatibility_threshold, -1}) {}

  /// Each species in turn takes the genome nearest to its old representative as its new one.
  void choose_representatives(std::span<const Genome* const> old) {
    std::vector<Index> wishes(old.size());
    in_runs("hotloop::neat::represent", std::ssize(old), nanoseconds_ * static_cast<double>(genomes_.size()),
            [&](Index i) { wishes[i] = nearest_free(*old[i]); });
    for (std::size_t i = 0; i < old.size(); ++i) {
      const Index chosen = is_taken_[wishes[i]] ? nearest_free(*old[i]) : wishes[i];
      species_[i].members = {chosen};
      is_taken_[chosen] = true;
    }
  }

  /// Each other genome in turn joins the nearest species within the threshold, or founds one.
  void place_the_rest(Index number) {
    compare(0, 0);
    for (Index i = 0; i < std::ssize(genomes_); ++i) {
      if (is_taken_[i]) continue;
      if (nearest_[i].species >= 0) {
        species_[nearest_[i].species].members.push_back(i);
      } else {
        species_.push_back({generation_.next.species++, number, number, {i}});
        compare(i + 1, std::ssize(species_) - 1);
      }
    }
  }

 private:
  struct Nearest {
    double distance;
    Index species;
  };

  [[nodiscard]] Index nearest_free(const Genome& target) const {
    Index chosen = -1;
    double least = far_apart;
    // An elite is at no distance from itself, and comes early.
    for (Index i = 0; i < std::ssize(genomes_) && least > 0; ++i) {
      if (is_taken_[i]) continue;
      if (const double apart = distance(config_, target, genomes_[i]); apart < least || chosen < 0)
        std::tie(least, chosen) = std::pair(apart, i);
    }
    return chosen;
  }

  /// Compares the genomes from `first` on with the representatives from `first_species` on.
  void compare(Index first, Index first_species) {
    const double nanoseconds = nanoseconds_ * static_cast<double>(std::ssize(species_) - first_species);
    in_runs("hotloop::neat::speciate", std::ssize(genomes_) - first, nanoseconds, [&](Index offset) {
      const Index i = first + offset;
      for (Index s = first_species; s < std::ssize(species_) && !is_taken_[i]; ++s) {
        const double apart = distance(config_, genomes_[species_[s].members[0]], genomes_[i]);
        if (apart < nearest_[i].distance) nearest_[i] = {apart, s};
      }
    });
  }

  const Config& config_;
  Generation& generation_;
  const std::vector<Genome>& genomes_;
  std::vector<Species>& species_;
  std::vector<char> is_taken_;
  std::vector<Nearest> nearest_;
  double nanoseconds_ = 10 + 3 * genes_of(genomes_.back());  ///< For one distance.
};

std::vector<double> fitnesses_of(const Species& species, const Generation& generation) {
  std::vector<double> fitnesses;
  fitnesses.reserve(species.members.size());
  for (const Index member : species.members) fitnesses.push_back(generation.genomes[member].fitness);
  return fitnesses;
}

Index least_size(const Config& config) { return std::max(config.min_species_size, config.elitism); }

/// Those that are not stagnant, with their records brought up to date, from the least fit to the fittest.
std::vector<Species> surviving_species(const Config& config, Index number, const Generation& parents) {
  std::vector<Species> all = parents.species;
  for (Species& species : all) {
    const double fitness = statistic_of(config.species_fitness_func, fitnesses_of(species, parents));
    if (std::ranges::all_of(species.fitness_history, [&](double earlier) { return fitness > earlier; }))
      species.last_improved = number;
    species.fitness_history.push_back(fitness);
  }
  std::ranges::stable_sort(all, {}, [](const Species& species) { return species.fitness_history.back(); });
  const auto unprotected = all.end() - std::min(config.species_elitism, std::ssize(all));
  const auto is_stagnant = [&](const Species& species) {
    return number - species.last_improved >= config.max_stagnation;
  };
  all.erase(std::remove_if(all.begin(), unprotected, is_stagnant), unprotected);

  // neat-python stops where the species outgrow the population. Once there is work to lose, the least fit go.
  const Index room = config.pop_size / least_size(config);
  require(number > 0 || std::ssize(all) <= room, "the first generation has ", all.size(),
          " species, and pop_size ", config.pop_size, " has no room for ", least_size(config),
          " of each; raise compatibility_threshold or pop_size, or lower elitism and min_species_size");
  all.erase(all.begin(), all.end() - std::min(room, std::ssize(all)));
  return all;
}

/// A species' mean fitness, as a fraction of the range of all fitnesses.
void adjust_fitness(std::vector<Species>& all, const Generation& parents) {
  double lowest = far_apart;
  double highest = -far_apart;
  for (Species& species : all) {
    const std::vector<double> fitnesses = fitnesses_of(species, parents);
    lowest = std::min(lowest, std::ranges::min(fitnesses));
    highest = std::max(highest, std::ranges::max(fitnesses));
    species.adjusted_fitness = statistic_of(Statistic::mean, fitnesses);
  }
  for (Species& species : all)
    species.adjusted_fitness = (species.adjusted_fitness - lowest) / std::max(1.0, highest - lowest);
}

/// Adds to the smallest sizes in turn, or takes from the largest, until they add up to `total`.
void make_sum_exact(std::vector<Index>& sizes, Index total, Index least) {
  Index missing = total - std::reduce(sizes.begin(), sizes.end());
  const Index change = missing > 0 ? 1 : -1;
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return change * sizes[i]; });
  for (std::size_t turn = 0; missing != 0; ++turn) {
    Index& size = sizes[order[turn % order.size()]];
    if (size + change < least) continue;
    size += change;
    missing -= change;
  }
}

/// Each species moves halfway from its size to its share of the adjusted fitness. Halves round to even.
std::vector<Index> next_sizes(const Config& config, const std::vector<Species>& all) {
  const Index least = least_size(config);
  const auto population = static_cast<double>(config.pop_size);
  double total = 0;
  for (const Species& species : all) total += species.adjusted_fitness;
  std::vector<Index> sizes;
  for (const Species& species : all) {
    const double share = total > 0 ? species.adjusted_fitness / total * population : 0;
    const double change =
        (std::max(static_cast<double>(least), share) - static_cast<double>(species.members.size())) / 2;
    const Index rounded = std::llrint(change);
    sizes.push_back(std::ssize(species.members) + (rounded != 0 || change == 0 ? rounded
                                                   : change > 0                ? 1
                                                                               : -1));
  }
  const double scale = population / static_cast<double>(std::reduce(sizes.begin(), sizes.end()));
  for (Index& size : sizes) size = std::max<Index>(least, std::llrint(static_cast<double>(size) * scale));
  make_sum_exact(sizes, config.pop_size, least);
  return sizes;
}

}  // namespace

double statistic_of(Statistic statistic, std::vector<double> values) {
  const std::size_t count = values.size();
  if (statistic == Statistic::mean)
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(count);
  if (statistic == Statistic::min) return std::ranges::min(values);
  if (statistic == Statistic::max) return std::ranges::max(values);
  std::ranges::sort(values);
  return statistic == Statistic::median ? values[count / 2]
                                        : (values[(count - 1) / 2] + values[count / 2]) / 2;
}

Generation found_generation(const Config& config, std::uint64_t seed, Index number,
                            const Counters& counters) {
  Generation generation{.next = counters};
  const Index first_new_node = generation.next.node = std::max(counters.node, config.num_outputs);
  const auto genes = static_cast<double>((config.num_inputs + 1) * (config.num_hidden + config.num_outputs));
  add_genomes(generation, seed, config.pop_size, genes,
              [&](Index /*i*/, Random& random) { return founder(config, first_new_node, random); });
  Speciation(config, generation).place_the_rest(number);
  return generation;
}

Generation breed(const Config& config, std::uint64_t seed, Index number, const Generation& parents) {
  Generation offspring{.species = surviving_species(config, number, parents), .next = parents.next};
  std::vector<Species>& all = offspring.species;
  if (all.empty()) return offspring;
  adjust_fitness(all, parents);
  const std::vector<Index> sizes = next_sizes(config, all);

  std::vector<std::vector<Index>> ranked(all.size());
  std::vector<std::span<const Index>> pools;  // For each child, the genomes that may be its parents.
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::vector<Index>& members = ranked[i] = all[i].members;
    std::ranges::sort(members, std::greater(),
                      [&](Index m) { return std::pair(parents.genomes[m].fitness, m); });
    const Index count = std::ssize(members);
    const Index elites = std::min(config.elitism, count);
    for (const Index elite : std::span(members).first(elites))
      offspring.genomes.push_back(parents.genomes[elite]);
    const double survivors = std::ceil(std::min(config.survival_threshold, 1.0) * static_cast<double>(count));
    const auto pool = std::span(members).first(std::min(std::max<Index>(std::llrint(survivors), 2), count));
    pools.insert(pools.end(), sizes[i] - elites, pool);
  }
  std::ranges::sort(offspring.genomes, {}, &Genome::key);
  add_genomes(offspring, seed, std::ssize(pools), genes_of(parents.genomes.back()),
              [&](Index i, Random& random) {
                const Genome& mother = parents.genomes[pools[i][random.below(std::ssize(pools[i]))]];
                const Genome& father = parents.genomes[pools[i][random.below(std::ssize(pools[i]))]];
                return child_of(config, mother, father, parents.next.node, random);
              });

  std::ranges::sort(all, {}, &Species::key);
  std::vector<const Genome*> representatives;
  representatives.reserve(all.size());
  for (const Species& species : all) representatives.push_back(&parents.genomes[species.members[0]]);
  Speciation speciation(config, offspring);
  speciation.choose_representatives(representatives);
  speciation.place_the_rest(number);
  return offspring;
}

}  // namespace hotloop::neat::detail
