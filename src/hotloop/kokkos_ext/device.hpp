#pragma once

// What hotloop needs of a GPU and Kokkos does not offer. cuda.cpp is the one file that calls CUDA.
// "The instance" is that of the call in progress on this thread (see CallScope), or else the default one.
#include <string>

#include "hotloop/core/memory.hpp"

namespace hotloop::detail {

// Throws if the driver cannot be used.
int visible_gpus();
std::string gpu_name();
// The shared memory that a block may have if `blocks` of them are to fit a multiprocessor.
Index shared_memory_bytes(int blocks);

// The calling thread's GPU, or -1 in a variant without one.
int selected_gpu();
void select_gpu(int ordinal);

// Within a call this does nothing, as the instance orders the work. Outside one, no instance says who uses
// the memory, so this waits for every stream, as Kokkos::deep_copy without an instance does.
void await_unknown_streams();

// Memory from a pool that keeps freed blocks. The instance's later work may use it, or with `for_upload` the
// next start_copy. The call that allocated it may drop it while its kernels still run; dropped at any other
// time, it waits for every stream, as cudaFree does. Running out is an Error with the sizes in it.
std::shared_ptr<void> allocate_on_device(Index bytes, bool for_upload = false);

// Page-locked host memory, the only kind that a GPU copies without the host's help, and that kernels can
// write to. Null if the block is too large or refused. Dropping it waits for the kernels that may use it.
std::shared_ptr<void> borrow_pinned(Index bytes);

// On the instance. Kokkos 3.4's deep_copy would fill one byte with each thread.
void zero_on_device(void* to, Index bytes);

// Copies between pinned memory and the GPU, on a stream for each direction so that they run beside kernels.
// An upload starts at once, and a download after the work that the instance has now.
void start_copy(void* to, Memory to_memory, const void* from, Index bytes);
// Throws if one of them failed.
void await_copies(Memory to_memory);

}  // namespace hotloop::detail
