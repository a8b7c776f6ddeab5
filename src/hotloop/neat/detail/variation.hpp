#pragma once

// How one genome comes about. Genomes are made side by side, so the keys of new nodes and the innovation
// numbers of new connections are provisional: the nodes count from `first_new_node`, which is above every key
// in use, and the connections have the number 0.
#include "hotloop/core/random.hpp"
#include "hotloop/neat/genome.hpp"

namespace hotloop::neat::detail {

Genome founder(const Config& config, std::int64_t first_new_node, Random& random);

/// By crossover and mutation. The parents may be one genome.
Genome child_of(const Config& config, const Genome& mother, const Genome& father, std::int64_t first_new_node,
                Random& random);

inline std::int64_t key_of(const NodeGene& gene) { return gene.key; }
inline auto key_of(const ConnectionGene& gene) { return gene.ends(); }

/// Calls visit(x, y) for the genes with one key in two sorted lists.
template <class GenesA, class GenesB, class Visit>
void for_each_match(GenesA& a, GenesB& b, const Visit& visit) {
  auto x = a.begin();
  auto y = b.begin();
  while (x != a.end() && y != b.end()) {
    if (key_of(*x) == key_of(*y)) {
      visit(*x++, *y++);
    } else if (key_of(*x) < key_of(*y)) {
      ++x;
    } else {
      ++y;
    }
  }
}

}  // namespace hotloop::neat::detail
