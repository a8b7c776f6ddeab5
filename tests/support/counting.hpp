#pragma once

#include <numeric>
#include <vector>

#include "hotloop/core/array.hpp"

namespace hotloop::testing {

// int32 values that count up in C order.
inline Array counting(const Shape& shape, int first = 0) {
  std::vector<std::int32_t> values(shape.product());
  std::iota(values.begin(), values.end(), first);
  return Array(std::move(values)).reshape(shape);
}

}  // namespace hotloop::testing
