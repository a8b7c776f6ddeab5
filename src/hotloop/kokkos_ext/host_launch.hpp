#pragma once

#include "hotloop/kokkos_ext/kokkos_compat.hpp"

#include "hotloop/kokkos_ext/host_threads.hpp"
#include "hotloop/kokkos_ext/thread_limit.hpp"

namespace hotloop::detail {

void launch_on_host(const Kokkos::DefaultHostExecutionSpace& exec, const HostWork& work);

// The threads that a launch on `exec` may use under the limits in force.
int usable_threads(const Kokkos::DefaultHostExecutionSpace& exec);

// Starts Kokkos if need be and prepares the calling thread. Cheap after a thread's first call.
void enter();

}  // namespace hotloop::detail
