#pragma once

#include "hotloop/core/kokkos_compat.hpp"

#include "hotloop/core/dtype.hpp"
#include "hotloop/core/thread_limit.hpp"

namespace hotloop::detail {

// A functor with its type erased. The call costs nothing beside a run of items, and lets the launch be
// compiled once and each functor once, whether it runs on many threads or on the caller's.
struct HostWork {
  const char* label;
  Index count;
  double nanoseconds;
  Index scratch_bytes;
  const void* functor;
  void (*run)(const void* functor, Index begin, Index end, void* scratch);
};

void launch_on_host(const Kokkos::DefaultHostExecutionSpace& exec, const HostWork& work);

// The threads that a launch on `exec` may use under the limits in force.
int usable_threads(const Kokkos::DefaultHostExecutionSpace& exec);

// Starts Kokkos if need be and prepares the calling thread. Cheap after a thread's first call.
void enter();

}  // namespace hotloop::detail
