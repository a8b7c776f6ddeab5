#include "hotloop/factorize/detail/schedule.hpp"

#include <cmath>
#include <numeric>

#include "hotloop/core/random.hpp"

namespace hotloop::factorize::detail {
namespace {

/// Finds the block and the rows of a rating.
class Placer {
 public:
  explicit Placer(const Schedule& schedule)
      : groups_(schedule.groups), users_(schedule.users), items_(schedule.items) {}

  struct Place {
    std::uint32_t block;
    std::int32_t user;
    std::int32_t item;
  };

  [[gnu::always_inline]] Place operator()(Index rating, std::int32_t user, std::int32_t item) const {
    const auto [user_group, user_row] = locate(users_, user, 2 * rating);
    const auto [item_group, item_row] = locate(items_, item, 2 * rating + 1);
    const std::int32_t gap = item_group - user_group;
    return {static_cast<std::uint32_t>(user_group * groups_ + gap + ((gap >> 31) & groups_)), user_row,
            item_row};
  }

 private:
  struct Tables {
    explicit Tables(const Groups& side)
        : group(side.group_of_key.data()), row(side.row_of_key.data()), first_row(side.first_row.data()) {}
    const std::uint16_t* group;
    const std::int32_t* row;
    const std::int32_t* first_row;
  };

  [[nodiscard, gnu::always_inline]] std::pair<std::int32_t, std::int32_t> locate(const Tables& side,
                                                                                 std::int32_t key,
                                                                                 Index draw) const {
    if (side.group[key] != Groups::every_group) [[likely]] {
      return {side.group[key], side.row[key]};
    }
    const auto group = static_cast<std::int32_t>(((Random::mix(draw) >> 32) * groups_) >> 32);
    return {group, side.first_row[group] + side.row[key]};
  }

  std::int32_t groups_;
  Tables users_;
  Tables items_;
};

template <class T>
Entry<T>* entries_of(const Schedule& schedule) {
  return static_cast<Entry<T>*>(schedule.entries.raw());
}

/// A stable counting sort, whose result is therefore the same for any number of parts.
template <class T>
void sort_into_blocks(const Keys& users, const Keys& items, const Array& values, Schedule& schedule) {
  const Index size = values.size();
  const Index blocks = Index{schedule.groups} * schedule.groups;
  const Index parts = std::clamp<Index>(size / (64 * blocks + 32768), 1, Executor().concurrency());
  std::vector<std::vector<Index>> cursors(parts, std::vector<Index>(blocks));
  for_each_part("hotloop::factorize::size_blocks", size, parts, [&](Index part, Index begin, Index end) {
    Reader<std::int32_t> item_reader(items.values);
    Reader<std::int32_t>(users.values).each(begin, end, [&](Index at, auto user) {
      const auto item = item_reader.read(at, end);
      const Placer place(schedule);
      Index* counts = cursors[part].data();
      for (Index i = 0; i < std::ssize(user); ++i) ++counts[place(at + i, user[i], item[i]).block];
    });
  });

  Index next = 0;
  for (Index block = 0; block < blocks; ++block) {
    schedule.block_begin.push_back(next);
    for (std::vector<Index>& cursor : cursors) next += std::exchange(cursor[block], next);
  }
  schedule.block_begin.push_back(next);

  schedule.entries = Array::empty(DType::uint8, {size * Index{sizeof(Entry<T>)}});
  for_each_part("hotloop::factorize::fill_blocks", size, parts, [&](Index part, Index begin, Index end) {
    Reader<std::int32_t> item_reader(items.values);
    Reader<double> value_reader(values);
    Reader<std::int32_t>(users.values).each(begin, end, [&](Index at, auto user) {
      const auto item = item_reader.read(at, end);
      const auto value = value_reader.read(at, end);
      const Placer place(schedule);
      const double mean = schedule.frame.mean;
      const double per_unit = 1 / schedule.scale;
      Entry<T>* entries = entries_of<T>(schedule);
      Index* cursor = cursors[part].data();
      for (Index i = 0; i < std::ssize(user); ++i) {
        const Placer::Place found = place(at + i, user[i], item[i]);
        Entry<T>* entry = entries + cursor[found.block]++;
        *entry = {found.user, found.item, static_cast<T>((value[i] - mean) * per_unit)};
        // The hardware cannot follow a thousand streams.
        __builtin_prefetch(reinterpret_cast<char*>(entry) + 64, 1);
      }
    });
  });
}

template <class T>
std::span<Entry<T>> entries_of_blocks(const Schedule& schedule, Index first, Index last) {
  return {entries_of<T>(schedule) + schedule.block_begin[first],
          entries_of<T>(schedule) + schedule.block_begin[last]};
}

/// Where each user row writes its rated items. The copies of a shared user write one after another.
template <class T>
std::vector<Index> lay_out_rated(Schedule& schedule) {
  const Groups& users = schedule.users;
  std::vector<Index> cursors = users.ratings_of_row;
  if (users.shared > 0) {
    parallel_tasks("hotloop::factorize::count_shared", schedule.groups, [&](Index group) {
      const std::int32_t first = users.first_row[group];
      std::fill(cursors.begin() + first, cursors.begin() + users.first_row[group + 1], 0);
      for (const Entry<T>& entry :
           entries_of_blocks<T>(schedule, group * schedule.groups, (group + 1) * schedule.groups)) {
        ++cursors[entry.user];
      }
    });
  }
  std::vector<Index> offsets(users.positions() + 1);
  for (Index row = 0; row < users.rows(); ++row) offsets[users.position_of_row[row] + 1] += cursors[row];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<Index> next = offsets;
  for (Index row = 0; row < users.rows(); ++row) {
    Index& start = next[users.position_of_row[row]];
    start += std::exchange(cursors[row], start);
  }
  schedule.frame.rated_items = Array::empty(DType::int32, {offsets.back()});
  schedule.frame.rated_offsets = std::move(offsets);
  return cursors;
}

/// Both in one pass, while a block is in the cache.
template <class T>
void list_rated_and_shuffle(Schedule& schedule, std::uint64_t seed) {
  std::vector<Index> cursors = lay_out_rated<T>(schedule);
  parallel_tasks("hotloop::factorize::shuffle", schedule.groups, [&](Index group) {
    auto* rated = schedule.frame.rated_items.data<std::int32_t>();
    const std::int32_t* position_of_row = schedule.items.position_of_row.data();
    Index* cursor = cursors.data();
    for (Index block = group * schedule.groups; block < (group + 1) * schedule.groups; ++block) {
      const auto entries = entries_of_blocks<T>(schedule, block, block + 1);
      Random random(seed, block);
      for (Index i = 0; i < std::ssize(entries); ++i) {
        rated[cursor[entries[i].user]++] = position_of_row[entries[i].item];
        std::swap(entries[i], entries[random.below(i + 1)]);
      }
    }
  });
}

void keep_back(Schedule& schedule, double share) {
  const auto kept_before = [&](Index entry) {
    return static_cast<Index>(static_cast<double>(entry) * share);
  };
  for (std::size_t next = 1; next < schedule.block_begin.size(); ++next) {
    const Index end = schedule.block_begin[next];
    schedule.block_end.push_back(end - (kept_before(end) - kept_before(schedule.block_begin[next - 1])));
  }
  require(share == 0 || kept_before(schedule.block_begin.back()) > 0, "a validation share of ", share, " of ",
          schedule.block_begin.back(), " ratings holds none");
}

}  // namespace

Schedule make_schedule(const Ratings& ratings, const Options& options) {
  check_lengths(ratings);
  const Array values = ratings.values.to(Memory::host);
  const Moments moments = moments_of(values);
  const Keys users = keys_of(ratings.users, "user");
  const Keys items = keys_of(ratings.items, "item");

  Schedule schedule;
  schedule.groups = options.blocks > 0 ? options.blocks : default_group_count(values.size());
  schedule.scale = moments.deviation > 0 ? moments.deviation : 1;
  schedule.users = deal_into_groups(count_keys(users), schedule.groups);
  schedule.items = deal_into_groups(count_keys(items), schedule.groups);
  Model& frame = schedule.frame;
  frame.users.ids = users.ids_of(schedule.users.key_of_position);
  frame.items.ids = items.ids_of(schedule.items.key_of_position);
  frame.mean = moments.mean;
  frame.lowest = moments.lowest;
  frame.highest = moments.highest;
  visit_precision(options.precision, [&]<class T>(T) {
    sort_into_blocks<T>(users, items, values, schedule);
    list_rated_and_shuffle<T>(schedule, options.seed);
  });
  keep_back(schedule, options.validation_share);
  return schedule;
}

Placed kept_back(const Schedule& schedule, DType precision) {
  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<double> values;
  visit_precision(precision, [&]<class T>(T) {
    for (std::size_t block = 0; block < schedule.block_end.size(); ++block) {
      for (Index i = schedule.block_end[block]; i < schedule.block_begin[block + 1]; ++i) {
        const Entry<T>& entry = entries_of<T>(schedule)[i];
        users.push_back(schedule.users.position_of_row[entry.user]);
        items.push_back(schedule.items.position_of_row[entry.item]);
        values.push_back(schedule.frame.mean + schedule.scale * entry.value);
      }
    }
  });
  return {std::move(users), std::move(items), std::move(values)};
}

}  // namespace hotloop::factorize::detail
