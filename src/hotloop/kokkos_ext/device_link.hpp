#pragma once

// Copies between the host and the GPU that run beside kernels and beside each other. Kokkos's deep_copy does
// so only on instances with streams of their own, which each release makes in another way.
#include "hotloop/core/memory.hpp"

namespace hotloop::detail {

// Between pinned memory and the GPU. Copies to one memory run in order, and wait for no kernel.
void start_copy(void* to, Memory to_memory, const void* from, Index bytes);
// Throws if one of them failed.
void await_copies(Memory to_memory);
// The same for all copies and kernels, on every stream.
void await_device();

// Waits for the device before and after. Kokkos 3.4 would fill a byte with each thread.
void zero_on_device(void* to, Index bytes);

}  // namespace hotloop::detail
