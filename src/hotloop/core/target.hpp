#pragma once

#include "hotloop/core/kokkos_compat.hpp"
#include "hotloop/core/tuning.hpp"

namespace hotloop {

using HostExec = Kokkos::DefaultHostExecutionSpace;
// The same as HostExec in a variant without a GPU.
using DeviceExec = Kokkos::DefaultExecutionSpace;

}  // namespace hotloop
