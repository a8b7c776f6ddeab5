#pragma once

#include "hotloop/factorize/detail/als.hpp"
#include "hotloop/factorize/detail/listing.hpp"
#include "hotloop/factorize/ratings.hpp"

namespace hotloop::factorize::detail {

/// A model on the host that learns from new ratings. An update of known users writes only their rows, unless
/// other models share the arrays. If it fails, the model is as before.
class LiveModel {
 public:
  explicit LiveModel(const Model& model);

  /// Its lists of rated items lack `recent()`.
  [[nodiscard]] const Model& model() const { return model_; }
  /// In the order of their users.
  [[nodiscard]] const std::vector<Interaction>& recent() const { return recent_; }
  /// The items that a user has rated, and their weights.
  [[nodiscard]] std::vector<Interaction> history_of(std::int32_t user) const;

  /// Moves the recent ratings into the lists.
  void settle();
  /// Without `adds_items`, ratings of unseen items are left out.
  void learn(const Executor& executor, const Ratings& ratings, bool adds_items);

 private:
  struct Batch;

  void learn_known(const Executor& executor, const Ratings& ratings, Index trained_items);
  /// Fits the users of the batch to it and their history, to which it is then added.
  void teach_users(const Executor& executor, Batch& batch);
  void refit(const Executor& executor, Batch& batch, bool are_items);

  Model model_;
  std::vector<Interaction> recent_;
  /// Of the ranking's items, once an update has needed it.
  Basis item_basis_;
};

}  // namespace hotloop::factorize::detail
