#pragma once

// The scores of many items for a batch of users at a time: factors . factors + the item's bias.
#include "hotloop/factorize/model.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {

/// The items at the `chosen` positions, or else all, laid out for ItemScores. An unseen one scores 0.
/// All arrays here are in the executor's memory, and work on a GPU may outlast the call.
Array item_panels(const Executor& executor, const Side& items, const Array& chosen = {});

class ItemScores {
 public:
  /// With room for as many of `users` at a time as is quickest.
  ItemScores(const Executor& executor, const Array& user_factors, const Array& item_panels, Index users);

  [[nodiscard]] Index batch() const { return scores_.extent(0); }
  /// A row for each of up to batch() positions of users, padded to whole lanes with minus infinity. The next
  /// call overwrites it.
  [[nodiscard]] const Array& of(const Array& users) const;

 private:
  Executor executor_;
  Array user_factors_, item_panels_, user_panels_, scores_;
};

}  // namespace hotloop::factorize::detail
