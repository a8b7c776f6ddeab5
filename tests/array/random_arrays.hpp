#pragma once

#include <numeric>
#include <random>

#include "hotloop/array/detail/pieces.hpp"
#include "support/executors.hpp"
#include "support/small_pieces.hpp"

namespace hotloop::testing {

class RandomArrays {
 public:
  explicit RandomArrays(unsigned seed) : random_(seed) {}

  Index below(Index end) { return static_cast<Index>(random_() % end); }

  // Extents around the sizes of packs and tiles.
  Shape shape(int rank, Index most_elements = 30000) {
    constexpr std::array extents{1, 2, 3, 5, 16, 17, 33, 64, 130, 700, 2500};
    for (;;) {
      Shape result;
      for (int axis = 0; axis < rank; ++axis) result.push_back(extents[below(extents.size())]);
      if (result.product() <= most_elements) return result;
    }
  }

  Shape axes(int rank) {
    Shape result;
    for (int axis = 0; axis < rank; ++axis) {
      if (below(2) == 0) result.push_back(below(2) == 0 ? axis : axis - rank);
    }
    return result;
  }

  // Some extents become 1.
  Shape narrowed(Shape shape) {
    for (Index& extent : shape) extent = below(3) == 0 ? 1 : extent;
    return shape;
  }

  // Whole numbers from -100 to 100, in memory that is transposed, padded, spaced and reversed at random.
  Array array(DType dtype, const Shape& shape, Memory memory) {
    Shape order = shape;
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.begin(), order.end());
    if (below(2) == 0) std::shuffle(order.begin(), order.end(), random_);
    Shape strides = shape;
    Index length = below(4) == 0 ? 2 + below(4) : 1;
    Index first = 0;
    for (const Index axis : order) {
      const bool reversed = below(8) == 0;
      strides[axis] = reversed ? -length : length;
      first += reversed ? (shape[axis] - 1) * length : 0;
      length = length * shape[axis] + (below(6) == 0 ? 1 : 0);
    }
    const Array block = Array::zeros(dtype, {length}, memory);
    Array result(static_cast<char*>(block.raw()) + first * size_of(dtype), dtype, shape, strides, memory,
                 block.owner());
    std::vector<int> values(shape.product());
    for (int& value : values) value = static_cast<int>(below(201)) - 100;
    result.assign(Array(values).reshape(shape));
    return result;
  }

 private:
  std::mt19937 random_;
};

}  // namespace hotloop::testing
