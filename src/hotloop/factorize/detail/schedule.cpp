#include "hotloop/factorize/detail/schedule.hpp"

#include <cmath>
#include <numeric>

#include "hotloop/core/random.hpp"

namespace hotloop::factorize::detail {
namespace {

/// Finds the block and the rows of a rating. It copies what it reads, so that this stays in registers.
class Placer {
 public:
  explicit Placer(const Schedule& schedule)
      : groups_(schedule.groups), users_(schedule.users), items_(schedule.items) {}

  struct Place {
    std::int32_t block, user, item;
  };

  [[gnu::always_inline]] Place operator()(Index rating, std::int32_t user, std::int32_t item) const {
    const auto [user_group, user_row] = users_.group_and_row(user, 2 * rating, groups_);
    const auto [item_group, item_row] = items_.group_and_row(item, 2 * rating + 1, groups_);
    const std::int32_t gap = item_group - user_group;
    const std::int32_t round = gap + ((gap >> 31) & groups_);  // gap mod groups, without a branch
    return {user_group * groups_ + round, user_row, item_row};
  }

 private:
  struct Tables {
    const std::uint16_t* group;
    const std::int32_t *row, *first_row;

    explicit Tables(const Groups& side)
        : group(side.group_of_key.data()), row(side.row_of_key.data()), first_row(side.first_row.data()) {}

    /// A rating of a shared key goes to a random group, which `draw` decides.
    [[nodiscard, gnu::always_inline]] std::pair<int, int> group_and_row(int key, Index draw,
                                                                        int groups) const {
      if (group[key] != Groups::every_group) [[likely]]
        return {group[key], row[key]};
      const auto drawn = static_cast<int>(((Random::mix(draw) >> 32) * groups) >> 32);
      return {drawn, first_row[drawn] + row[key]};
    }
  };

  std::int32_t groups_;
  Tables users_, items_;
};

template <class T>
Array room_for_entries(Index count) {
  return Array::empty(DType::uint8, {count * Index{sizeof(Entry<T>)}});
}

/// A counting sort. It is stable, so its result is the same for any number of threads. `first` is the number
/// of ratings that the processes before this one have.
template <class T>
void sort_into_blocks(const Keys& users, const Keys& items, const Array& values, Index first,
                      Schedule& schedule) {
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
      for (Index i = 0; i < std::ssize(user); ++i) ++counts[place(first + at + i, user[i], item[i]).block];
    });
  });

  Index next = 0;
  for (Index block = 0; block < blocks; ++block) {
    schedule.block_begin.push_back(next);
    for (std::vector<Index>& cursor : cursors) next += std::exchange(cursor[block], next);
  }
  schedule.block_begin.push_back(next);

  schedule.entries = room_for_entries<T>(size);
  for_each_part("hotloop::factorize::fill_blocks", size, parts, [&](Index part, Index begin, Index end) {
    Reader<std::int32_t> item_reader(items.values);
    Reader<double> value_reader(values);
    Reader<std::int32_t>(users.values).each(begin, end, [&](Index at, auto user) {
      const auto item = item_reader.read(at, end);
      const auto value = value_reader.read(at, end);
      const Placer place(schedule);
      const double mean = schedule.partial_model.mean;
      const double per_unit = 1 / schedule.scale;
      Entry<T>* entries = entries_in<T>(schedule.entries).data();
      Index* cursor = cursors[part].data();
      for (Index i = 0; i < std::ssize(user); ++i) {
        const Placer::Place found = place(first + at + i, user[i], item[i]);
        Entry<T>* entry = entries + cursor[found.block]++;
        *entry = {found.user, found.item, static_cast<T>((value[i] - mean) * per_unit)};
        // There are too many blocks for the hardware's prefetcher to follow.
        __builtin_prefetch(reinterpret_cast<char*>(entry) + 64, 1);
      }
    });
  });
}

template <class T>
std::span<Entry<T>> entries_of_blocks(const Schedule& schedule, Index first, Index last) {
  return entries_in<T>(schedule.entries)
      .subspan(schedule.block_begin[first] - schedule.first_entry(),
               schedule.block_begin[last] - schedule.block_begin[first]);
}

/// Sends each block's entries to the process that owns it, which keeps them in the order of the senders.
template <class T>
void send_to_owners(Schedule& schedule) {
  const Processes& processes = schedule.processes;
  const int count = processes.size();
  const std::vector<Index> sorted_begin = schedule.block_begin;
  schedule.block_begin = processes.added(sorted_begin);
  const auto begins_for = [&](int process) {
    const Index first = schedule.shares[process] * schedule.groups;
    return std::span(sorted_begin).subspan(first, schedule.shares[process + 1] * schedule.groups - first + 1);
  };
  const Index first_block = schedule.first_group() * schedule.groups;
  const std::span<const Index> own = begins_for(processes.rank());
  const Array sorted = std::exchange(
      schedule.entries,
      room_for_entries<T>(schedule.block_begin[first_block + std::ssize(own) - 1] - schedule.first_entry()));
  const auto entries_at = [&](std::span<const Index> begins) -> std::span<const Entry<T>> {
    return entries_in<T>(sorted).subspan(begins.front(), begins.back() - begins.front());
  };

  std::vector<std::vector<Index>> begins_from(count, std::vector<Index>(own.begin(), own.end()));
  std::vector<Array> received(count);
  std::vector<std::span<const Entry<T>>> entries_from(count, entries_at(own));
  for (int distance = 1; distance < count; ++distance) {
    const std::span<const Index> outgoing = begins_for((processes.rank() + distance) % count);
    const int sender = (processes.rank() + count - distance) % count;
    processes.shift<Index>(distance, outgoing, begins_from[sender]);
    received[sender] = room_for_entries<T>(begins_from[sender].back() - begins_from[sender].front());
    processes.shift(distance, entries_at(outgoing), entries_in<T>(received[sender]));
    entries_from[sender] = entries_in<T>(received[sender]);
  }
  parallel_tasks("hotloop::factorize::join_blocks", std::ssize(own) - 1, [&](Index block) {
    auto next = entries_of_blocks<T>(schedule, first_block + block, first_block + block + 1).begin();
    for (int sender = 0; sender < count; ++sender) {
      const std::vector<Index>& begins = begins_from[sender];
      next = std::copy_n(entries_from[sender].begin() + (begins[block] - begins[0]),
                         begins[block + 1] - begins[block], next);
    }
  });
}

void for_each_own_group(const char* label, const Schedule& schedule, const std::function<void(Index)>& body) {
  parallel_tasks(label, schedule.end_group() - schedule.first_group(),
                 [&](Index task) { body(schedule.first_group() + task); });
}

/// How many ratings each user row has, which for the copies of a shared user must be counted.
template <class T>
std::vector<Index> count_rated(const Schedule& schedule) {
  const Groups& users = schedule.users;
  if (users.shared == 0) return users.ratings_of_row;
  std::vector<Index> counts(users.rows());
  for_each_own_group("hotloop::factorize::count_shared", schedule, [&](Index group) {
    for (const Entry<T>& entry :
         entries_of_blocks<T>(schedule, group * schedule.groups, (group + 1) * schedule.groups)) {
      ++counts[entry.user];
    }
  });
  return schedule.processes.added(std::move(counts));
}

/// Makes room for the model's lists of rated items, and returns where the list of each user row starts. The
/// lists of the copies of a shared user follow each other.
std::vector<Index> lay_out_rated(std::vector<Index> counts, Schedule& schedule) {
  const Groups& users = schedule.users;
  std::vector<Index> offsets(users.positions() + 1);
  for (Index row = 0; row < users.rows(); ++row) offsets[users.position_of_row[row] + 1] += counts[row];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<Index> next = offsets;
  for (Index row = 0; row < users.rows(); ++row) {
    Index& start = next[users.position_of_row[row]];
    start += std::exchange(counts[row], start);
  }
  schedule.partial_model.rated_items = Array::empty(DType::int32, {offsets.back()});
  schedule.partial_model.rated_offsets = std::move(offsets);
  return counts;
}

/// Lists the items that each user has rated and shuffles each block, in one pass while it is in the cache.
template <class T>
void list_rated_and_shuffle(const Schedule& schedule, std::uint64_t seed, std::vector<Index> cursors,
                            const Array& into) {
  for_each_own_group("hotloop::factorize::shuffle", schedule, [&](Index group) {
    auto* rated = into.data<std::int32_t>();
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

template <class T>
void finish_blocks(Schedule& schedule, std::uint64_t seed) {
  const std::vector<Index> counts = count_rated<T>(schedule);
  const std::vector<Index> places = lay_out_rated(counts, schedule);
  const Array& rated = schedule.partial_model.rated_items;
  if (schedule.processes.size() == 1) return list_rated_and_shuffle<T>(schedule, seed, places, rated);

  // The lists are first written in the order of the rows, in which each process has one contiguous part.
  std::vector<Index> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), Index{0});
  const Array by_row = Array::empty(DType::int32, rated.shape());
  list_rated_and_shuffle<T>(schedule, seed, starts, by_row);
  std::vector<Index> offsets = schedule.shares;
  for (Index& offset : offsets) offset = schedule.block_begin[offset * schedule.groups];
  schedule.processes.complete(by_row.span<std::int32_t>(), offsets);
  for_each_part("hotloop::factorize::place_rated", std::ssize(counts), parts_for(rated.size()),
                [&, from = by_row.data<const std::int32_t>(), to = rated.data<std::int32_t>()](
                    Index, Index begin, Index end) {
                  for (Index row = begin; row < end; ++row)
                    std::copy_n(from + starts[row], counts[row], to + places[row]);
                });
}

void keep_back(Schedule& schedule, double share) {
  const std::vector<Index>& begins = schedule.block_begin;
  for (std::size_t next = 1; next < begins.size(); ++next)
    schedule.block_end.push_back(begins[next] - share_between(begins[next - 1], begins[next], share));
  require(share == 0 || share_between(0, begins.back(), share) > 0, "a validation share of ", share, " of ",
          begins.back(), " ratings holds none");
}

}  // namespace

Schedule make_schedule(const Ratings& ratings, const Options& options) {
  Schedule schedule;
  const Processes& processes = schedule.processes = Processes(options.exchange);
  const bool is_part = options.own_ratings && processes.size() > 1;
  check_lengths(ratings, is_part);
  require(!is_part || (ratings.users.labels && ratings.items.labels), "own_ratings needs ids with labels");
  Array values = ratings.values.to(Memory::host);
  const std::vector<Index> offsets =
      processes.offsets(is_part ? values.size() : (values.size() + processes.rank()) / processes.size());
  const Index first = offsets[processes.rank()];
  require(offsets.back() > 0, "there are no ratings");
  const Moments moments = moments_of(values, is_part ? processes : Processes());
  Keys users = keys_of(ratings.users, "user");
  Keys items = keys_of(ratings.items, "item");
  for (Array* column : {&values, &users.values, &items.values}) {
    if (!is_part) *column = column->slice(0, first, offsets[processes.rank() + 1]);
  }

  schedule.groups = options.blocks > 0 ? options.blocks : default_group_count(offsets.back());
  schedule.shares = processes.share_out(schedule.groups);
  schedule.scale = moments.deviation > 0 ? moments.deviation : 1;
  schedule.users = deal_into_groups(processes.added(count_keys(users)), schedule.groups);
  schedule.items = deal_into_groups(processes.added(count_keys(items)), schedule.groups);
  Model& model = schedule.partial_model;
  model.users.ids = users.ids_of(schedule.users.key_of_position);
  model.items.ids = items.ids_of(schedule.items.key_of_position);
  model.mean = moments.mean;
  model.lowest = moments.lowest;
  model.highest = moments.highest;
  visit_precision(options.precision, [&]<class T>(T) {
    sort_into_blocks<T>(users, items, values, first, schedule);
    if (processes.size() > 1) send_to_owners<T>(schedule);
    finish_blocks<T>(schedule, options.seed);
  });
  keep_back(schedule, options.validation_share);
  return schedule;
}

IndexedRatings kept_back(const Schedule& schedule, DType precision) {
  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<double> values;
  visit_precision(precision, [&]<class T>(T) {
    for (Index block = schedule.first_group() * schedule.groups;
         block < schedule.end_group() * schedule.groups; ++block) {
      for (Index i = schedule.block_end[block]; i < schedule.block_begin[block + 1]; ++i) {
        const Entry<T>& entry = entries_in<T>(schedule.entries)[i - schedule.first_entry()];
        users.push_back(schedule.users.position_of_row[entry.user]);
        items.push_back(schedule.items.position_of_row[entry.item]);
        values.push_back(schedule.partial_model.mean + schedule.scale * entry.value);
      }
    }
  });
  const Processes& all = schedule.processes;
  return {all.joined(std::move(users)), all.joined(std::move(items)), all.joined(std::move(values))};
}

}  // namespace hotloop::factorize::detail
