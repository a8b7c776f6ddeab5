#pragma once

#include <vector>

#include "hotloop/crop/crop.hpp"

namespace hotloop::crop::detail {

// `cells` are the index and first day to go on from, the start, the threshold and the model's parameters.
// Returns false if a value was out of range.
bool run_model(const Executor& executor, const Array& temperature, std::vector<Array> cells,
               const Outputs& outputs, const Options& options);

}  // namespace hotloop::crop::detail
