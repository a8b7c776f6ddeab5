#pragma once

// The GPU's memory, and host memory that it can reach. The driver takes longer over one block than most
// kernels run, so returned blocks are kept for the next use. Returning one waits for all work on the GPU, as
// cudaFree does: another library's stream may still be reading a result.
#include "hotloop/core/memory.hpp"

namespace hotloop::detail {

// Running out is an Error with the sizes in it.
std::shared_ptr<void> allocate_on_device(Index bytes);

// Page-locked host memory, the only kind that a GPU copies without the host's help, and that kernels can
// write to. Null if the block is too large or refused.
std::shared_ptr<void> borrow_pinned(Index bytes);

}  // namespace hotloop::detail
