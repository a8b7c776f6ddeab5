#include "hotloop/core/array.hpp"

namespace hotloop {

Array::Array(void* data, DType dtype, const Shape& shape, const Shape& strides, Memory memory,
             std::shared_ptr<void> owner)
    : data_(data),
      shape_(shape),
      strides_(strides),
      owner_(std::move(owner)),
      dtype_(dtype),
      memory_(memory),
      has_value_(true) {
  require(shape.size() == strides.size(), "the strides ", strides, " do not fit the shape ", shape);
}

Array Array::empty(DType dtype, const Shape& shape, Memory memory) {
  const Shape strides = contiguous_strides(shape);
  Index bytes = 0;
  if (__builtin_mul_overflow(shape.product(), size_of(dtype), &bytes)) {
    fail(ErrorKind::out_of_memory, "an array of shape ", shape, " and type ", dtype, " exceeds 2^63 bytes");
  }
  std::shared_ptr<void> block = allocate(bytes, memory);
  void* data = block.get();
  return {data, dtype, shape, strides, memory, std::move(block)};
}

Array Array::empty_like(const Array& model, DType dtype, Memory memory) {
  Array result = empty(dtype, model.shape_, memory);
  if (model.is_contiguous()) return result;
  Shape fastest_first;
  for (int axis = model.rank() - 1; axis >= 0; --axis) {
    if (model.extent(axis) == 1) continue;
    if (model.stride(axis) == 0) return result;
    fastest_first.push_back(axis);
  }
  std::ranges::stable_sort(fastest_first, {},
                           [&](Index axis) { return std::abs(model.stride(static_cast<int>(axis))); });
  Index stride = 1;
  for (const Index axis : fastest_first) {
    result.strides_[static_cast<int>(axis)] = stride;
    stride *= model.extent(static_cast<int>(axis));
  }
  return result;
}

Array Array::zeros(DType dtype, const Shape& shape, Memory memory) {
  Array result = empty(dtype, shape, memory);
  zero_bytes(result.data_, memory, result.bytes());
  return result;
}

bool Array::is_contiguous() const {
  if (size() == 0) return true;
  Index expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return false;
    expected *= shape_[axis];
  }
  return true;
}

std::pair<Index, Index> Array::offset_range() const {
  if (!has_value_) return {0, 0};
  Index lowest = 0;
  Index highest = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 0) return {0, 0};
    const Index reach = (shape_[axis] - 1) * strides_[axis];
    lowest += std::min<Index>(reach, 0);
    highest += std::max<Index>(reach, 0);
  }
  return {lowest, highest + 1};
}

bool Array::may_overlap(const Array& other) const {
  if (memory_ != other.memory_) return false;
  const auto addresses = [](const Array& array) {
    const auto [first, last] = array.offset_range();
    const auto base = reinterpret_cast<std::intptr_t>(array.data_);
    return std::pair(base + first * size_of(array.dtype_), base + last * size_of(array.dtype_));
  };
  const auto [begin, end] = addresses(*this);
  const auto [other_begin, other_end] = addresses(other);
  return std::max(begin, other_begin) < std::min(end, other_end);
}

void Array::check_access(DType dtype, bool writing) const {
  if (!has_value_) return;
  if (dtype != dtype_) fail(ErrorKind::wrong_type, "an array holds ", dtype_, "; expected ", dtype);
  require(writable_ || !writing, "an output array is read-only");
}

Array Array::read_only() const {
  Array result = *this;
  result.writable_ = false;
  return result;
}

Array Array::slice(int axis, Index begin, Index end) const {
  axis = normalize_axis(axis, rank());
  if (begin < 0 || end < begin || end > shape_[axis]) {
    fail(ErrorKind::out_of_range, "the range ", begin, " to ", end, " is outside axis ", axis, " of ",
         shape_);
  }
  Array result = *this;
  result.shape_[axis] = end - begin;
  if (result.size() > 0) result.data_ = static_cast<char*>(data_) + begin * strides_[axis] * size_of(dtype_);
  return result;
}

Array Array::at(int axis, Index position) const {
  axis = normalize_axis(axis, rank());
  Array result = slice(axis, position, position + 1);
  result.shape_.erase(axis);
  result.strides_.erase(axis);
  return result;
}

Array Array::with_new_axis(int axis) const {
  axis = normalize_axis(axis, rank() + 1);
  Array result = *this;
  result.shape_.insert(axis, 1);
  result.strides_.insert(axis, 0);
  return result;
}

Array Array::move_axis(int from, int to) const {
  from = normalize_axis(from, rank());
  to = normalize_axis(to, rank());
  Array result = *this;
  for (Shape* values : {&result.shape_, &result.strides_}) {
    const Index value = (*values)[from];
    values->erase(from);
    values->insert(to, value);
  }
  return result;
}

Array Array::transposed() const {
  Array result = *this;
  std::reverse(result.shape_.begin(), result.shape_.end());
  std::reverse(result.strides_.begin(), result.strides_.end());
  return result;
}

Array Array::broadcast_to(const Shape& shape) const {
  if (shape == shape_) return *this;
  require(broadcast_shapes(shape_, shape) == shape, "the shape ", shape_, " does not broadcast to ", shape);
  Array result = *this;
  result.shape_ = result.strides_ = shape;
  for (int axis = 0, own = rank() - shape.size(); axis < shape.size(); ++axis, ++own)
    result.strides_[axis] = own >= 0 && shape_[own] == shape[axis] ? strides_[own] : 0;
  return result;
}

Array Array::reshape(const Shape& shape) const {
  Array result = *this;
  result.shape_ = shape;
  result.strides_ = contiguous_strides(shape);
  require(result.size() == size(), "an array of shape ", shape_, " cannot take the shape ", shape);
  require(is_contiguous(), "only a contiguous array can take another shape");
  return result;
}

Array Array::copy_as(DType dtype, Memory memory) const {
  if (!has_value_) return {};
  Array result = empty(dtype, shape_, memory);
  result.assign(*this);
  return result;
}

Array Array::to(Memory memory) const { return memory == memory_ ? *this : copy_as(dtype_, memory); }
Array Array::as(DType dtype) const { return dtype == dtype_ ? *this : copy_as(dtype, memory_); }
Array Array::contiguous() const { return is_contiguous() ? *this : copy(); }
Array Array::copy() const { return copy_as(dtype_, memory_); }

}  // namespace hotloop
