#pragma once

#include "hotloop/array/reductions.hpp"

namespace hotloop {

enum class HalfFormat : std::uint8_t { float16, bfloat16 };

// A reduction of 16-bit floats, read in place. `bits` is an int16 array over their memory. The result is that
// of the same values as float32.
Array reduce(const Executor& executor, Reduction reduction, HalfFormat format, const Array& bits,
             const ReductionOptions& options = {});

}  // namespace hotloop
