#pragma once

// Copies between the host and the GPU that run beside kernels and beside each other. Kokkos's deep_copy does
// so only on instances with streams of their own, which each release makes in another way.
#include "hotloop/core/memory.hpp"

namespace hotloop::detail {

// Page-locked host memory, the only kind that a GPU copies without the host's help. Locking pages takes
// longer than copying them, so blocks are kept for the next use. Null if the block is too large or refused.
std::shared_ptr<void> borrow_pinned(Index bytes);

// Between pinned memory and the GPU. Copies to one memory run in order, and wait for no kernel.
void start_copy(void* to, Memory to_memory, const void* from, Index bytes);
// Throws if one of them failed.
void await_copies(Memory to_memory);
// For destructors.
void abandon_copies() noexcept;

}  // namespace hotloop::detail
