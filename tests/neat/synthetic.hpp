#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <vector>

#include "hotloop/neat/network.hpp"

namespace hotloop::neat::synthetic {

inline Network unconnected(int inputs, int outputs) {
  Network network;
  for (int j = 0; j < inputs; ++j) network.input_keys.push_back(-1 - j);
  for (int j = 0; j < outputs; ++j) network.output_keys.push_back(j);
  return network;
}

/// A tanh network of `nodes` nodes and about `links` links, all of which lead to its one output.
inline Network connected(int inputs, int nodes, int links, unsigned seed = 1) {
  std::mt19937 random(seed);
  const auto below = [&](int n) { return static_cast<int>(random() % n); };
  std::vector<std::set<int>> sources(nodes);
  for (int j = 0; j < nodes; ++j) sources[j].insert(below(inputs + j));
  for (int j = 0; j + 1 < nodes; ++j) sources[j + 1 + below(nodes - j - 1)].insert(inputs + j);
  for (int missing = links - 2 * nodes + 1, tries = 0; missing > 0 && tries < 10 * links; ++tries) {
    const int j = below(nodes);
    missing -= static_cast<int>(sources[j].insert(below(inputs + j)).second);
  }
  const auto key = [&](int place) { return place < inputs ? -1 - place : inputs + nodes - 1 - place; };
  std::normal_distribution<double> normal;
  Network network = unconnected(inputs, 1);
  for (int j = 0; j < nodes; ++j) {
    network.nodes.push_back({key(inputs + j), 0.2 * normal(random), 1, Activation::tanh});
    const double spread = 0.5 / std::sqrt(sources[j].size());
    for (const int source : sources[j]) {
      network.connections.push_back({key(source), key(inputs + j), spread * normal(random)});
    }
  }
  return network;
}

inline std::vector<Network> population(int networks, int inputs, int nodes, int links, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> size(1, 0.2);
  std::vector<Network> all;
  for (int i = 0; i < networks; ++i) {
    const double scale = std::max(0.3, size(random));
    all.push_back(connected(inputs, static_cast<int>(std::lround(scale * nodes)),
                            static_cast<int>(std::lround(scale * links)), random()));
  }
  return all;
}

template <class T>
std::vector<T> normal_values(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<T> values(count);
  for (T& value : values) value = normal(random);
  return values;
}

}  // namespace hotloop::neat::synthetic
