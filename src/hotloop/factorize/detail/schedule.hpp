#pragma once

// The block schedule of Gemulla, Nijkamp, Haas and Sismanis (KDD 2011). Users and items each fall into B
// groups. In round t, user group a meets item group (a + t) mod B, so the B blocks of a round share no row.
#include "hotloop/factorize/detail/columns.hpp"
#include "hotloop/factorize/detail/groups.hpp"
#include "hotloop/factorize/factorize.hpp"

namespace hotloop::factorize::detail {

inline int rank_of(const Options& options) { return options.rank.value_or(32); }

/// A rating in standard units, with the rows of its user and item.
template <class T>
struct Entry {
  std::int32_t user;
  std::int32_t item;
  T value;
};

template <class T>
std::span<Entry<T>> entries_in(const Array& bytes) {
  return {static_cast<Entry<T>*>(bytes.raw()), bytes.size() / sizeof(Entry<T>)};
}

/// How many of the entries from `begin` to `end` to set aside, so that all ranges together come to `share`.
HOTLOOP_INLINE Index share_between(Index begin, Index end, double share) {
  return static_cast<Index>(static_cast<double>(end) * share) -
         static_cast<Index>(static_cast<double>(begin) * share);
}

/// Ratings by the positions of their ids in a model, on the host.
struct IndexedRatings {
  Array users;
  Array items;
  Array values;
};

struct Schedule {
  int groups = 1;
  Groups users;
  Groups items;
  /// The standard deviation of the ratings, or 1 if they are all alike.
  double scale = 1;
  Processes processes;
  /// The first user group of each process, then the number of groups.
  std::vector<Index> shares;
  /// The bytes of every Entry of this process's groups, by block and shuffled within each. Block a * B + t is
  /// that of user group a in round t.
  Array entries;
  /// Where each block starts, and then the total. These count the entries of all processes.
  std::vector<Index> block_begin;
  /// The entries from a block's end to the start of the next are kept back for validation.
  std::vector<Index> block_end;
  /// All of the model but its factors, biases and penalties.
  Model partial_model;

  [[nodiscard]] Index first_group() const { return shares[processes.rank()]; }
  [[nodiscard]] Index end_group() const { return shares[processes.rank() + 1]; }
  [[nodiscard]] Index first_entry() const { return block_begin[first_group() * groups]; }
};

Schedule make_schedule(const Ratings& ratings, const Options& options);

/// The entries that all processes keep back.
IndexedRatings kept_back(const Schedule& schedule, DType precision);

}  // namespace hotloop::factorize::detail
