#pragma once

#include "hotloop/factorize/detail/schedule.hpp"

namespace hotloop::factorize::detail {

/// The model with its factors and biases contiguous in `memory`. Fails if its arrays do not fit together.
Model resident(const Model& model, Memory memory);

Placed place(const Model& model, const Ratings& ratings);

double rmse_of(const Executor& executor, const Model& model, const Placed& ratings);

}  // namespace hotloop::factorize::detail
