#pragma once

// How one generation gives the next, by the rules of neat-python 2.0. A new genome draws from the stream of
// random numbers that has its key, so neither threads nor a restart change it.
#include "hotloop/neat/generation.hpp"

namespace hotloop::neat::detail {

/// `values` must not be empty.
double statistic_of(Statistic statistic, std::vector<double> values);

/// New genomes, in species. `number` is that of the generation in which those count as created.
Generation found_generation(const Config& config, std::uint64_t seed, Index number, const Counters& counters);

/// The offspring of generation `number`, in species. There are none if all species are stagnant.
Generation breed(const Config& config, std::uint64_t seed, Index number, const Generation& parents);

}  // namespace hotloop::neat::detail
