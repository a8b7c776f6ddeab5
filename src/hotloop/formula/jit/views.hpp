#pragma once

#include "hotloop/formula/jit/scalars.hpp"

// NumPy's arrays in memory, and the expressions on them that wait to be fused into the loop that uses them.
namespace hotloop::formula::detail {

/// An element is a DType, or this for strings.
inline constexpr int text_element = static_cast<int>(DType::float64) + 1;

/// A value of Kind::ndarray, taken apart.
struct View {
  /// The stride is that of the array that the view is of, and so tells which of its axes this is.
  struct Axis {
    Scalar extent;
    Scalar stride;
    Scalar step = integer(1);
  };

  int element = 0;
  bool is_read_only = false;
  Scalar block{};
  Scalar address{};
  Scalar item_size{};
  std::vector<Axis> axes{};
  bool is_immutable = false;

  static View of(const Value& array);
  [[nodiscard]] Value value() const;
  [[nodiscard]] DType dtype() const { return static_cast<DType>(element); }
  [[nodiscard]] std::vector<Scalar> shape() const;
};

/// Raises unless it can be written.
void require_writable(Whole& machine, const View& view);

inline bool is_ndarray(const Value& value) {
  return value.kind == Kind::ndarray || value.kind == Kind::expression;
}
Value tuple_of(const std::vector<Scalar>& scalars);

// views.cpp
Value dtype_value(int element, const Scalar& item_size);
Value dtype_value(DType dtype);
/// From a dtype, a type or a name.
std::optional<Value> as_dtype(const Value& value);

View allocate_array(Whole& machine, const std::vector<Scalar>& shape, const Value& dtype, bool zeroed = false,
                    bool in_fortran_order = false);
/// The same memory, which is in C order, under another shape.
View reshaped(Whole& machine, View view, const std::vector<Scalar>& shape, bool in_fortran_order = false);
Scalar is_contiguous(Whole& machine, const View& view);

struct SliceBounds {
  Scalar start;
  Scalar count;
  Scalar step;
};
SliceBounds bounds_of(Whole& machine, const Value& slice, const Scalar& length);

/// Whether the index has only ints, slices, None and an ellipsis.
bool is_basic_index(const Value& index);
/// Its rank is 0 for an element.
View subscripted(Whole& machine, const View& view, const Value& index);

/// The positions are in range.
Value read_element(Whole& machine, const View& view, const std::vector<Scalar>& positions = {});
/// The value has the view's dtype.
void write_element(Whole& machine, const View& view, const std::vector<Scalar>& positions,
                   const Value& value);

// fusion.cpp
std::vector<Scalar> shape_of(const Value& value);
std::vector<Scalar> common_shape(Whole& machine, const std::vector<Value>& values);
Value broadcast(Whole& machine, const Value& value, const std::vector<Scalar>& shape);
/// rule(an element of each operand), for each element. Without an array among them that is one number.
Value fused(Whole& machine, const Value& rule, std::vector<Value> operands);
Value element_at(Whole& machine, const Value& array, const std::vector<Scalar>& positions);
/// The axis along which the first array in it that has the full rank lies densely, or -1.
int dense_axis_of(const Value& value);
/// An expression as a new array.
Value computed(Whole& machine, const Value& value);
/// target[...] = value
void assign_array(Whole& machine, const View& target, const Value& value);

}  // namespace hotloop::formula::detail
