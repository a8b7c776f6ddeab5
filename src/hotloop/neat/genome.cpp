#include "hotloop/neat/genome.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hotloop/neat/detail/variation.hpp"

namespace hotloop::neat {
namespace {

double difference(const NodeGene& a, const NodeGene& b) {
  return std::abs(a.bias - b.bias) + std::abs(a.response - b.response) +
         std::abs(a.time_constant - b.time_constant) + static_cast<int>(a.activation != b.activation) +
         static_cast<int>(a.aggregation != b.aggregation);
}

double difference(const ConnectionGene& a, const ConnectionGene& b) {
  return std::abs(a.weight - b.weight) + static_cast<int>(a.enabled != b.enabled);
}

template <class Gene>
double distance_of_genes(const Config& config, const std::vector<Gene>& a, const std::vector<Gene>& b) {
  if (a.empty() && b.empty()) return 0;
  double differences = 0;
  std::size_t disjoint = a.size() + b.size();
  detail::for_each_match(a, b, [&](const Gene& x, const Gene& y) {
    differences += difference(x, y);
    disjoint -= 2;
  });
  return (config.compatibility_weight_coefficient * differences +
          config.compatibility_disjoint_coefficient * static_cast<double>(disjoint)) /
         static_cast<double>(std::max(a.size(), b.size()));
}

}  // namespace

std::int64_t Genome::enabled_connections() const {
  return std::ranges::count(connections, true, &Connection::enabled);
}

double distance(const Config& config, const Genome& a, const Genome& b) {
  return distance_of_genes(config, a.nodes, b.nodes) +
         distance_of_genes(config, a.connections, b.connections);
}

Network network_of(const Config& config, const Genome& genome) {
  Network network{.name = "genome_" + std::to_string(genome.key),
                  .recurrent = !config.feed_forward,
                  .pruning = config.pruning,
                  .input_keys = std::vector<std::int64_t>(config.num_inputs),
                  .output_keys = std::vector<std::int64_t>(config.num_outputs),
                  .nodes = {genome.nodes.begin(), genome.nodes.end()},
                  .connections = {genome.connections.begin(), genome.connections.end()}};
  std::iota(network.input_keys.rbegin(), network.input_keys.rend(), -config.num_inputs);
  std::iota(network.output_keys.begin(), network.output_keys.end(), 0);
  return network;
}

Population population_of(const Config& config, std::span<const Genome> genomes) {
  std::vector<Network> networks;
  networks.reserve(genomes.size());
  for (const Genome& genome : genomes) networks.push_back(network_of(config, genome));
  return Population(std::move(networks));
}

Population population_like(const Config& config) {
  Network network = network_of(config, {});
  network.name = "as the config has it";
  network.pruning = Pruning::built;
  return Population({std::move(network)});
}

}  // namespace hotloop::neat
