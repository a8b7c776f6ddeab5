#pragma once

// The memory behind an Array. These functions need Kokkos, so kokkos_ext/ defines them.
#include <memory>
#include <string>

#include "hotloop/core/dtype.hpp"

namespace hotloop {

enum class Memory : std::uint8_t { host, device };

// Uninitialised and aligned to a cache line. Running out is an Error with the sizes in it.
// The block may outlive Kokkos, as a Python global does.
std::shared_ptr<void> allocate(Index bytes, Memory memory);

// In a call on a GPU these go to its instance, and wait for it only if host memory is involved. At any other
// time, work on a GPU's memory follows all earlier work there and is complete on return.
void copy_bytes(void* to, Memory to_memory, const void* from, Memory from_memory, Index bytes);
void zero_bytes(void* to, Memory memory, Index bytes);

namespace detail {
// For messages.
std::string megabytes(Index bytes);
}  // namespace detail

}  // namespace hotloop
