#pragma once

#include "hotloop/crop/crop.hpp"

namespace hotloop::perf {

// The logistic model in float32 as a plain Kokkos loop, with one cell an iteration and the exp of <cmath>.
// It takes contiguous arrays with time first, and g, a and th for each cell.
void develop_with_scalar_exp(const Executor& executor, const Array& temperature, const crop::Outputs& outputs,
                             const crop::Options& options);

}  // namespace hotloop::perf
