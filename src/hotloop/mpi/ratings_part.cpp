#include "hotloop/mpi/ratings_part.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::mpi {
namespace {

bool holds_everywhere(bool condition) {
  std::int64_t failures = condition ? 0 : 1;
  add({&failures, 1});
  return failures == 0;
}

std::vector<std::string> all_texts(const std::vector<std::string>& own) {
  std::string characters;
  std::vector<std::size_t> lengths;
  for (const std::string& text : own) {
    characters += text;
    lengths.push_back(text.size());
  }
  const std::vector<char> joined = all_gather<char>(characters);
  std::vector<std::string> texts;
  const char* next = joined.data();
  for (const std::size_t length : all_gather<std::size_t>(lengths)) {
    texts.emplace_back(next, length);
    next += length;
  }
  return texts;
}

// Sorts `all` and drops its repeats. Then turns `codes` from positions in `own` into positions in `all`.
template <class Id>
void recode(io::Column<std::int32_t>& codes, const std::vector<Id>& own, std::vector<Id>& all) {
  std::ranges::stable_sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  if (all == own) return;
  std::vector<std::int32_t> positions(own.size());
  std::ranges::transform(own, positions.begin(), [&](const Id& id) {
    return static_cast<std::int32_t>(std::ranges::lower_bound(all, id) - all.begin());
  });
  constexpr Index stretch = Index{1} << 16;
  parallel_tasks("hotloop::mpi::recode", std::ssize(codes) / stretch + 1, [&](Index task) {
    const Index end = std::min((task + 1) * stretch, std::ssize(codes));
    for (Index i = task * stretch; i < end; ++i) codes[i] = positions[codes[i]];
  });
}

// Gives all ranks the same list of labels: the union of those in their parts.
void share_labels(io::Labels& labels) {
  if (holds_everywhere(labels.integers.size() == labels.names.size())) {
    std::vector<std::int64_t> all = all_gather<std::int64_t>(labels.integers);
    recode(labels.codes, labels.integers, all);
    labels.names.resize(all.size());
    std::ranges::transform(all, labels.names.begin(), [](std::int64_t id) { return std::to_string(id); });
    labels.integers = std::move(all);
  } else {
    std::vector<std::string> all = all_texts(labels.names);
    recode(labels.codes, labels.names, all);
    labels.names = std::move(all);
    labels.integers.clear();
  }
}

}  // namespace

io::RatingsFile read_ratings_part(const std::string& path, const io::RatingsOptions& options) {
  if (size() == 1) return io::read_ratings(path, options);
  io::RatingsOptions of_part = options;
  of_part.part = {rank(), size()};
  io::RatingsFile file;
  try {
    file = io::read_ratings(path, of_part);
  } catch (const Error&) {
    file.is_part = true;  // Reading it whole gives the fault with its line.
  }
  if (holds_everywhere(!file.is_part)) return file;
  // Parts are kept only if they read as the whole file would. Otherwise every rank reads all of it.
  const bool is_rated = std::ranges::none_of(file.ratings, [](float rating) { return std::isnan(rating); });
  const bool one_mark =
      holds_everywhere(file.part_decimal != '.') || holds_everywhere(file.part_decimal != ',');
  if (!holds_everywhere(file.part_decimal && one_mark && is_rated) || holds_everywhere(file.size() == 0)) {
    return io::read_ratings(path, options);
  }
  share_labels(file.users);
  share_labels(file.items);
  return file;
}

}  // namespace hotloop::mpi
