#pragma once

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::detail {

// Runs a copy or a fill, body(exec), on the GPU instance of the call in progress, and waits for it only if
// `waits`. Outside a call it follows all earlier work on the GPU, and is complete on return.
template <class Body>
void on_gpu_in_order(bool waits, const Body& body) {
  const bool outside_call = current_gpu_call() == 0;
  const Executor executor = current_executor(Memory::device);
  await_unknown_streams();
  const CallScope call(executor);
  body(executor.instance<DeviceExec>());
  if (waits || outside_call) executor.fence();
}

}  // namespace hotloop::detail
