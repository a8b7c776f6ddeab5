#pragma once

#include <algorithm>

#include "hotloop/core/index.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::neat::detail {

/// Calls body(i) for each i below `count` on the host's threads, in runs that are worth waking a thread for.
/// It is for work on genomes, which allocates and may throw.
template <class Body>
void in_runs(const char* label, Index count, double nanoseconds_each, const Body& body) {
  const auto run = static_cast<Index>(15'000 / (nanoseconds_each + 1)) + 1;
  parallel_tasks(label, divide_up(count, run), [&](Index task) {
    for (Index i = task * run; i < std::min(count, (task + 1) * run); ++i) body(i);
  });
}

}  // namespace hotloop::neat::detail
