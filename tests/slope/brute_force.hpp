#pragma once

#include <cstdint>

#include "hotloop/slope/slope.hpp"

namespace hotloop::slope::testing {

/// Benches, steep faces, embankments, cuttings or rough hillsides, with long flat ground, thin weak layers,
/// water, loads and earthquakes mixed in at random.
Section random_section(std::uint64_t seed);

/// One or two weak seams, 2 cm to 1.5 m thick, level, dipping or folded, under a slope that stands without
/// them.
Section random_seam_section(std::uint64_t seed);

/// The same section with 200 points on its ground, each lifted by up to `roughness`.
Section densely_surveyed(Section section, double roughness);

struct Lowest {
  double factor;
  Circle circle;
};

/// The lowest factor among `circles` random circles of all sizes, and as many again in shrinking clouds round
/// the best of them. It shares the solver with the library's search, and nothing else.
Lowest brute_force(const Section& section, const Options& options, int circles);

}  // namespace hotloop::slope::testing
