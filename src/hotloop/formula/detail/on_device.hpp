#pragma once

// The first header of a generated unit for a GPU.
#include "hotloop/formula/detail/runtime.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::formula::detail {

struct OnDevice {
  using Exec = DeviceExec;

  static Exec instance(const Executor& executor) {
    hotloop::detail::enter();
    return executor.instance<Exec>();
  }
  HOTLOOP_FUNCTION static void keep_lower(std::int64_t* lowest, std::int64_t key) {
    Kokkos::atomic_fetch_min(lowest, key);
  }
};

}  // namespace hotloop::formula::detail
