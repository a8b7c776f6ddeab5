#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hotloop::factorize::detail {

/// The users, or the items, divided into groups with equally many ratings. Three kinds of number stand for an
/// id: its *key* in the input, the *row* that holds its factors during training, and its *position* in the
/// model. The rows of a group are adjacent.
///
/// A key with too many ratings for one group is *shared*: each group starts with a copy of its row, its
/// ratings are spread over the copies, and the copies are averaged after each epoch.
struct Groups {
  static constexpr std::uint16_t every_group = UINT16_MAX;

  std::vector<std::uint16_t> group_of_key;
  /// For a shared key, the row within each group.
  std::vector<std::int32_t> row_of_key;
  std::vector<std::int32_t> key_of_position;
  /// The first row of each group, then the number of rows.
  std::vector<std::int32_t> first_row;
  std::vector<std::int32_t> position_of_row;
  /// All the ratings of the row's key, also where the row is one of several copies.
  std::vector<std::int64_t> ratings_of_row;
  /// How many of them this row is trained on.
  std::vector<double> visits_of_row;
  std::int32_t shared = 0;

  [[nodiscard]] std::int32_t rows() const { return first_row.back(); }
  [[nodiscard]] std::int64_t positions() const { return std::ssize(key_of_position); }
};

/// Keys without ratings get no row and no position.
Groups deal_into_groups(std::span<const std::int64_t> ratings_of_key, int groups);

/// The number of groups on each side, which is the most threads that can work at once. It decides the order
/// of the updates, so it depends on the data alone.
int default_group_count(std::int64_t ratings);

}  // namespace hotloop::factorize::detail
