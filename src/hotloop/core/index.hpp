#pragma once

#include <cstdint>

#include "hotloop/core/annotations.hpp"

namespace hotloop {

// Sizes, offsets and strides.
using Index = std::int64_t;

HOTLOOP_FUNCTION constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
HOTLOOP_FUNCTION constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

}  // namespace hotloop
