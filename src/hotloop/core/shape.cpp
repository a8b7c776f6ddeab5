#include "hotloop/core/shape.hpp"

#include "hotloop/core/error.hpp"

namespace hotloop {

void Shape::fail_to_grow() {
  fail(ErrorKind::invalid_argument, "an array has more than ", max_rank, " dimensions");
}

void Shape::insert(int axis, Index value) {
  for (; axis < size_; ++axis) std::swap(value, values_[axis]);
  push_back(value);
}

void Shape::erase(int axis) {
  std::copy(begin() + axis + 1, end(), begin() + axis);
  --size_;
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << name_of(dtype); }

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '(';
  for (int axis = 0; axis < shape.size(); ++axis) stream << (axis > 0 ? ", " : "") << shape[axis];
  return stream << (shape.size() == 1 ? ",)" : ")");
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    require(shape[axis] >= 0, "the shape ", shape, " has a negative extent");
    require(!__builtin_mul_overflow(stride, std::max<Index>(shape[axis], 1), &stride), "the shape ", shape,
            " has more than 2^63 elements");
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = result[axis + result.size() - shorter.size()];
    if (extent == 1) extent = shorter[axis];
    require(shorter[axis] == extent || shorter[axis] == 1, "the shapes ", a, " and ", b,
            " do not broadcast together");
  }
  return result;
}

int normalize_axis(Index axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for an array of ", rank,
          rank == 1 ? " dimension" : " dimensions");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace hotloop
