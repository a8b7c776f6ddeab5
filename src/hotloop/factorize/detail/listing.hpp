#pragma once

// Lists each user's best items. All arrays here are in the executor's memory, but for the results.
#include <optional>

#include "hotloop/factorize/model.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {

/// score = offset + user's bias + item's bias + <user's factors, item's factors>
struct Scorer {
  Side users;
  Array item_panels;
  double offset = 0;
};

/// The panels of a Scorer.
Array pack_items(const Executor& executor, const Side& items);

struct Interaction {
  std::int32_t user, item;
  float weight;
};

/// The items that each user is not offered: lists as in a Model, and the bytes of further Interactions in the
/// order of their users. Any of them may be unset.
struct Exclusions {
  Array offsets{}, items{}, further{};
};

/// Multiplies the scores by predicted ratings, on a scale from 0 at `lowest` to 1 at `highest`.
struct Liking {
  Scorer ratings;
  double lowest, highest;
};

struct Listing {
  Scorer scorer;
  Exclusions excluded{};
  std::optional<Liking> liking{};
};

/// Fills `items` and `scores`, which have a row for each of the users at `positions`, best first. Places that
/// no item is left for get -1 and NaN.
void list_best(const Executor& executor, const Listing& listing, const Array& positions, const Array& items,
               const Array& scores);

}  // namespace hotloop::factorize::detail
