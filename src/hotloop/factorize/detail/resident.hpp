#pragma once

#include "hotloop/factorize/detail/schedule.hpp"

namespace hotloop::factorize::detail {

/// The factors and biases, contiguous in `memory` and with the type and rank of the factors `like`. Fails if
/// they do not fit those, or the ids.
Side resident(const Side& side, const Array& like, Memory memory);

/// Checks the ratings and looks their ids up in the model.
IndexedRatings look_up(const Model& model, const Ratings& ratings);

/// Fills contiguous float64 `predictions` in the executor's memory, from the positions of users and items.
/// With two axes it gets each user with each item, by a matrix product. With one it gets the pairs.
void predict_at(const Executor& executor, const Model& model, const Array& user_positions,
                const Array& item_positions, const Array& predictions, bool clip);

double rmse_of(const Executor& executor, const Model& model, const IndexedRatings& ratings);

}  // namespace hotloop::factorize::detail
