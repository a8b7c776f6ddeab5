#pragma once

#include <cmath>
#include <random>

#include "hotloop/core/array.hpp"

namespace hotloop::testing {

// Numbers of all sizes whose sums over `axes` are 0, so that a computed sum is nothing but rounding errors
// and shows any change in the order of its terms.
inline Array cancelling_terms(DType dtype, const Shape& shape, const Shape& axes) {
  std::minstd_rand random(1);
  std::vector<double> values(shape.product());
  for (double& value : values)
    value = std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 90));
  Shape backward = contiguous_strides(shape);
  double* last = values.data();
  for (const Index number : axes) {
    const auto axis = static_cast<int>(number);
    last += (shape[axis] - 1) * std::exchange(backward[axis], -backward[axis]);
  }
  const auto mirrored = Array(last, DType::float64, shape, backward).to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= mirrored[i];
  return Array(std::move(values)).reshape(shape).as(dtype);
}

}  // namespace hotloop::testing
