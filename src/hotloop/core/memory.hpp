#pragma once

#include <memory>
#include <string>

#include "hotloop/core/dtype.hpp"

namespace hotloop {

enum class Memory : std::uint8_t { host, device };

// Uninitialised and aligned to a cache line. Running out is an Error with the sizes in it.
// The block may outlive Kokkos, as a Python global does.
std::shared_ptr<void> allocate(Index bytes, Memory memory);

// Waits for the device before and after, when either side is on it.
void copy_bytes(void* to, Memory to_memory, const void* from, Memory from_memory, Index bytes);
void zero_bytes(void* to, Memory memory, Index bytes);

namespace detail {
// For messages.
std::string megabytes(Index bytes);
}  // namespace detail

}  // namespace hotloop
