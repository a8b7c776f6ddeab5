#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/factorize/exchange.hpp"

namespace hotloop::factorize::detail {

/// The processes that fit a model together: those of an exchange, or else this one alone.
class Processes {
 public:
  explicit Processes(Exchange* exchange = nullptr)
      : exchange_(exchange != nullptr && exchange->size() > 1 ? exchange : nullptr) {}

  [[nodiscard]] int rank() const { return exchange_ != nullptr ? exchange_->rank() : 0; }
  [[nodiscard]] int size() const { return exchange_ != nullptr ? exchange_->size() : 1; }

  /// The first group of each process, then the number of groups. If there are too few, the last get none.
  [[nodiscard]] std::vector<Index> share_out(Index groups) const {
    const Index active = std::min<Index>(size(), groups);
    std::vector<Index> shares(size() + 1);
    for (Index process = 0; process <= size(); ++process)
      shares[process] = std::min(process, active) * groups / active;
    return shares;
  }

  /// Each count summed over the processes.
  [[nodiscard]] std::vector<Index> added(std::vector<Index> counts) const {
    if (exchange_ != nullptr) exchange_->add(counts);
    return counts;
  }

  /// Where each process's `count` things start if all are put end to end, and then where they end.
  [[nodiscard]] std::vector<Index> offsets(Index count) const {
    std::vector<Index> ends(size() + 1);
    std::fill(ends.begin() + rank() + 1, ends.end(), count);
    return added(std::move(ends));
  }

  /// Process r holds the values from `offsets[r]` to before `offsets[r + 1]`. Afterwards each holds all.
  template <class T>
  void complete(std::span<T> values, std::vector<Index> offsets) const {
    for (Index& offset : offsets) offset *= Index{sizeof(T)};
    if (exchange_ != nullptr) exchange_->complete(std::as_writable_bytes(values), offsets);
  }

  /// The values of all processes, end to end.
  template <class T>
  [[nodiscard]] std::vector<T> joined(std::vector<T> own) const {
    if (exchange_ == nullptr) return own;
    const std::vector<Index> places = offsets(std::ssize(own));
    std::vector<T> all(places.back());
    std::ranges::copy(own, all.begin() + places[rank()]);
    complete(std::span(all), places);
    return all;
  }

  /// With the processes in a ring, sends to the one `distance` ahead and receives from the one as far behind.
  template <class T>
  void shift(int distance, std::span<const T> outgoing, std::span<T> incoming) const {
    exchange_->pass(std::as_bytes(outgoing), (rank() + distance) % size(), std::as_writable_bytes(incoming),
                    (rank() + size() - distance) % size());
  }

 private:
  Exchange* exchange_;
};

}  // namespace hotloop::factorize::detail
