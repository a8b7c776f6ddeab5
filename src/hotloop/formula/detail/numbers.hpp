#pragma once

#include "hotloop/formula/detail/flow.hpp"

// CPython's rules for bools, ints and floats, and NumPy's where an operand is one of its scalars. Ints have
// 64 bits. What would not fit, or would make NumPy wrap, is a fault.
namespace hotloop::formula::detail {

// conversions.cpp

/// The value as a number. Paths on which it is None become faults; anything else is refused.
Value as_number(Flow& flow, const Value& value);
/// A float of either width stays as it is.
Scalar as_float(Flow& flow, const Value& value);
/// The value as an index or a count, which a float cannot be.
Scalar as_integer(Flow& flow, const Value& value);

/// The numbers in a value, as the scalars that a function of Python's own or of NumPy's would return.
Value as_python(const Value& value);
Value as_numpy(const Value& value);
/// The same for the operands of a ufunc, among which a Python number stays weak.
Value as_ufunc_operand(const Value& value);

/// As numpy.float32(value) and its kin.
Scalar cast(Flow& flow, const Value& value, DType dtype);
/// An int, from a float by `rounding`: "trunc", "floor", "ceil" or "rint".
Value to_integer(Flow& flow, const Value& value, std::string_view rounding);

/// Takes one path if all the numbers are ints, and else the other, with the numbers converted to the type
/// that they promote to. The result gets its origin from theirs.
using NumberRule = std::function<Value(const std::vector<Scalar>&)>;
Value by_type(Flow& flow, const std::vector<Value>& values, const NumberRule& integers,
              const NumberRule& floats);

// numbers.cpp

Value arithmetic(Flow& flow, std::string_view operation, const Value& left, const Value& right);
Value negative(Flow& flow, const Value& value);
Value inverted(Flow& flow, const Value& value);
Value absolute(Flow& flow, const Value& value);
Scalar compare_numbers(Flow& flow, std::string_view relation, const Value& left, const Value& right);
/// round(value, digits). NumPy does not care on which side of a tie the scaled value really was.
Value round_to_digits(Flow& flow, const Value& value, const Scalar& digits, bool like_numpy);

// floats.cpp

/// A binary operator on floats, or on ints for `/`.
Scalar float_arithmetic(Flow& flow, std::string_view operation, const Scalar& a, const Scalar& b);
/// A function that `math_function` knows, which signals where Python's would raise.
Scalar apply_math(Flow& flow, std::string_view name, const std::vector<Scalar>& operands);
Scalar round_float(Flow& flow, const Scalar& x, const Scalar& digits, bool like_numpy);
Scalar is_nan(Flow& flow, const Scalar& value);
Scalar is_finite(Flow& flow, const Scalar& value);

}  // namespace hotloop::formula::detail
