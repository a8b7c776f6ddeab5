#pragma once

// The second kernel of a reduction: merges runs of pieces, for a pack of results in each item.
#include "hotloop/array/detail/totals.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"

namespace hotloop::detail {

template <int N>
struct MergeKernel {
  Outcome outcome;
  const std::int64_t* partials;
  Index pieces, results, run;
  void* output;  // the results, or the partials with a piece for each run
  bool to_results;

  [[nodiscard]] HOTLOOP_INLINE Index packs() const { return divide_up(results, N); }
  [[nodiscard]] HOTLOOP_INLINE Index runs() const { return divide_up(pieces, run); }

  // With a thread for each item.
  HOTLOOP_FUNCTION void operator()(Index item) const { (*this)(HostGroup(nullptr), item); }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index own_run = item / packs();
    const Index column = item % packs() * N;
    const int count = static_cast<int>(std::min<Index>(results - column, N));
    const Index end = std::min((own_run + 1) * run, pieces);
    auto totals = Totals<N>::of_nothing(outcome.family);
    for (Index piece = own_run * run + group.rank(); piece < end; piece += group.size()) {
      totals = merged(outcome.family, totals,
                      Totals<N>::load(partials + piece * results + column, pieces * results, count));
    }
    merge_over(group, outcome.family, totals, group.template scratch<std::int64_t>());
    if (group.rank() != 0) return;
    if (!to_results) {
      return totals.store(static_cast<std::int64_t*>(output) + own_run * results + column, runs() * results,
                          count);
    }
    void* const to = static_cast<std::byte*>(output) + column * outcome.result_bytes;
    store_results(outcome.family, outcome, totals, to, count);
  }
};

}  // namespace hotloop::detail
