#pragma once

#include "hotloop/kokkos_ext/kokkos_compat.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop {

using HostExec = Kokkos::DefaultHostExecutionSpace;
// The same as HostExec in a variant without a GPU.
using DeviceExec = Kokkos::DefaultExecutionSpace;

}  // namespace hotloop
