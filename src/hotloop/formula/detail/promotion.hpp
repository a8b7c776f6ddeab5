#pragma once

#include <span>

#include "hotloop/formula/detail/code.hpp"

// NumPy 2's rules for the type of a result (NEP 50): a Python number is weak, and takes the type of what it
// meets; all other numbers promote by their dtypes.
namespace hotloop::formula::detail {

/// A *kind* is a scalar of which only the type and origin count. It is no constant, whose value would.
inline constexpr int any_variable = 0;

Type type_of(DType dtype);
/// By NumPy's name for it.
std::optional<DType> dtype_named(std::string_view name);

/// The type in which floats, or ints that meet floats, are computed together.
Type float_type(std::span<const Scalar> operands);

/// The origin of a result of this type.
Origin result_origin(Type type, std::span<const Scalar> operands);

/// The type and origin of a value that is `a` on some paths and `b` on others. Both are floats, or neither.
/// A float32 stays one only beside constants that it holds exactly, so that no path loses a digit.
Scalar common_kind(const Scalar& a, const Scalar& b);

/// The type and origin in which a loop carries the value to its next pass. For a float that is float64, since
/// the rounding errors of many passes add up.
Scalar carried_kind(const Scalar& value);

/// Whether it is a constant that float32 holds exactly, on every path.
bool is_short(const Scalar& value);

/// The origin of an element of a NumPy array, or of the result of a cast such as numpy.float32.
inline Origin numpy_origin(DType dtype) {
  return {.dtype = dtype, .may_be_python = false, .may_be_numpy = true};
}

}  // namespace hotloop::formula::detail
