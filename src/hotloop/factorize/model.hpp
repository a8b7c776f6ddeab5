#pragma once

#include <optional>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/factorize/ids.hpp"

namespace hotloop::factorize {

inline constexpr int max_rank = 4096;

/// The users of a model, or its items. Row i of each array belongs to the id at position i.
struct Side {
  Ids ids;
  /// ids x rank, float32 or float64.
  Array factors;
  /// Of the same type.
  Array biases;
};

/// The ridge penalties that training ended with, and that new users are fitted under. A user with n ratings
/// pays `bias * b^2`, and `weights[k] * (factor * n^(3/4) + factor_per_rating * n) * p[k]^2` for each k.
struct Penalties {
  /// Infinite in a model without biases.
  double bias = 0;
  double factor = 0;
  double factor_per_rating = 0;
  std::vector<double> weights;
};

/// Scores how likely a user is to interact with an item, as item bias + <user factors, item factors>.
struct Ranking {
  /// The settings that it was fitted with, as in RankingOptions.
  double confidence = 0;
  double regularization = 0;
  /// An item's bias is this times the number of its users.
  double popularity = 0;
  /// The weight of an interaction of strength 1.
  double typical_weight = 1;
  /// Empty in a model of implicit feedback, whose own sides serve.
  Side users;
  Side items;
};

/// rating = mean + user bias + item bias + <user factors, item factors>. Copies share the arrays.
struct Model {
  Side users;
  Side items;
  double mean = 0;
  /// The range of the training ratings.
  double lowest = 0;
  double highest = 0;
  Penalties penalties;
  /// User u rated the item positions (int32) from `rated_offsets[u]` to before `rated_offsets[u + 1]`
  /// (int64).
  Array rated_offsets;
  Array rated_items;
  /// Of implicit feedback: a float32 for each of `rated_items`. Unset, each has the `usual_weight`.
  Array rated_weights{};
  /// A model of ratings has none until `fit_ranking`.
  std::optional<Ranking> ranking{};

  [[nodiscard]] Index rank() const { return users.factors.extent(1); }
  [[nodiscard]] bool is_implicit() const { return ranking && !ranking->users.factors; }
  [[nodiscard]] double usual_weight() const { return ranking && is_implicit() ? ranking->typical_weight : 1; }
};

}  // namespace hotloop::factorize
