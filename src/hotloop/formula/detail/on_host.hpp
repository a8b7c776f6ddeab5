#pragma once

// The first header of a generated unit for the CPU. It spares the patterns Kokkos's headers.
#define HOTLOOP_ONLY_HOST_THREADS

#include "hotloop/formula/detail/runtime.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"

namespace hotloop::formula::detail {

struct OnHost {
  using Exec = HostThreads;

  static Exec instance(const Executor& executor) { return {executor}; }
  static void keep_lower(std::int64_t* lowest, std::int64_t key) {
    std::int64_t seen = no_fault;
    while (key < seen &&
           !__atomic_compare_exchange_n(lowest, &seen, key, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }
};

}  // namespace hotloop::formula::detail
