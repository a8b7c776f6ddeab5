#pragma once

#include "hotloop/slope/slope.hpp"

namespace hotloop::slope::testing {

/// The lowest score that random walks over the vertices of polylines find, as the manual defines it for
/// Spencer's method, in about `tries` surfaces. It keeps to the limits that the manual gives for a searched
/// polyline. It shares the solver with the library's search, and nothing else.
double lowest_by_random_walks(const Section& section, double min_depth, int tries);

}  // namespace hotloop::slope::testing
