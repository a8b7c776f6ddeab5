#include "hotloop/factorize/detail/groups.hpp"

#include <algorithm>
#include <numeric>

namespace hotloop::factorize::detail {
namespace {

/// Keys with many ratings go first, each to the group that has fewest so far. The others are then dealt out
/// in turn, which needs no sort and also separates neighbouring ids, whose ratings are often alike.
void assign_groups(std::span<const std::int64_t> ratings_of_key, int groups, Groups& result) {
  const std::int64_t total = std::reduce(ratings_of_key.begin(), ratings_of_key.end());
  const std::int64_t fair_share = total / groups + 1;
  std::vector<std::int32_t> large;
  std::vector<std::int32_t> small;
  for (const std::int32_t key : result.key_of_position) {
    if (groups > 1 && ratings_of_key[key] > fair_share / 2) {
      result.group_of_key[key] = Groups::every_group;
      result.row_of_key[key] = result.shared++;
    } else {
      (ratings_of_key[key] > fair_share / 128 ? large : small).push_back(key);
    }
  }

  std::vector<std::int64_t> load(groups);
  std::int64_t unshared = 0;
  const auto place = [&](std::int32_t key, std::int64_t group) {
    result.group_of_key[key] = static_cast<std::uint16_t>(group);
    load[group] += ratings_of_key[key];
  };
  std::ranges::stable_sort(large, std::greater{}, [&](std::int32_t key) { return ratings_of_key[key]; });
  for (const std::int32_t key : large) {
    place(key, std::ranges::min_element(load) - load.begin());
    unshared += ratings_of_key[key];
  }
  for (const std::int32_t key : small) unshared += ratings_of_key[key];
  int group = 0;
  for (const std::int32_t key : small) {
    do {
      group = (group + 1) % groups;
    } while (load[group] * groups >= unshared);
    place(key, group);
  }
}

void number_rows(std::span<const std::int64_t> ratings_of_key, int groups, Groups& result) {
  result.first_row.assign(groups + 1, result.shared);
  result.first_row[0] = 0;
  for (const std::int32_t key : result.key_of_position) {
    if (result.group_of_key[key] != Groups::every_group) ++result.first_row[result.group_of_key[key] + 1];
  }
  std::partial_sum(result.first_row.begin(), result.first_row.end(), result.first_row.begin());

  result.position_of_row.resize(result.rows());
  result.ratings_of_row.resize(result.rows());
  result.visits_of_row.resize(result.rows());
  std::vector<std::int32_t> used(groups, result.shared);
  for (std::int32_t position = 0; position < result.positions(); ++position) {
    const std::int32_t key = result.key_of_position[position];
    const auto describe = [&](std::int32_t row, int copies) {
      result.position_of_row[row] = position;
      result.ratings_of_row[row] = ratings_of_key[key];
      result.visits_of_row[row] = static_cast<double>(ratings_of_key[key]) / copies;
    };
    if (const int group = result.group_of_key[key]; group != Groups::every_group) {
      result.row_of_key[key] = result.first_row[group] + used[group]++;
      describe(result.row_of_key[key], 1);
    } else {
      for (int copy = 0; copy < groups; ++copy)
        describe(result.first_row[copy] + result.row_of_key[key], groups);
    }
  }
}

}  // namespace

Groups deal_into_groups(std::span<const std::int64_t> ratings_of_key, int groups) {
  Groups result;
  result.group_of_key.resize(ratings_of_key.size());
  result.row_of_key.resize(ratings_of_key.size());
  for (std::int32_t key = 0; key < std::ssize(ratings_of_key); ++key) {
    if (ratings_of_key[key] > 0) result.key_of_position.push_back(key);
  }
  assign_groups(ratings_of_key, groups, result);
  number_rows(ratings_of_key, groups, result);
  return result;
}

int default_group_count(std::int64_t ratings) {
  // A block should take far longer than the barrier that follows it.
  constexpr std::int64_t smallest_block = 6000;
  constexpr int most = 256;
  int groups = 1;
  while (groups < most && ratings >= smallest_block * 4 * groups * groups) groups *= 2;
  return groups;
}

}  // namespace hotloop::factorize::detail
