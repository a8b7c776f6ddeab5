#pragma once

#include "hotloop/kokkos_ext/kokkos_compat.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop {

using HostExec = Kokkos::DefaultHostExecutionSpace;
// The same as HostExec in a variant without a GPU.
using DeviceExec = Kokkos::DefaultExecutionSpace;

#ifndef KOKKOS_ENABLE_CUDA
static_assert(!Target<DeviceExec>::is_gpu,
              "hotloop's only GPU back end is CUDA: another needs its own cuda.cpp, lanes and tuning");
#endif

}  // namespace hotloop
