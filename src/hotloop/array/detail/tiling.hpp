#pragma once

// How large the tiles of a map or a scan are, which operands get buffers, and what is prefetched or streamed.
// None of it changes a result.
#include "hotloop/array/detail/layout.hpp"

namespace hotloop::detail {

// Both complete a plan that has its table and operands, of which the inputs come first.
void tile_map(Plan& plan, const KernelTraits& kernel, std::size_t input_count);
void tile_scan(Plan& plan, const KernelTraits& kernel, std::span<Operand> stepped, std::size_t input_count);

}  // namespace hotloop::detail
