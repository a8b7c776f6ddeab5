#pragma once

#include "hotloop/formula/jit/whole.hpp"

// Numbers with exactly the types that Python and NumPy give them. One whose type depends on the path is a
// choice. NumPy's ints wrap and its floats never raise; Python's floats raise, and so do its ints past 64
// bits.
namespace hotloop::formula::detail {

inline bool is_numpy(const Scalar& x) { return x.origin.may_be_numpy; }
/// That of NumPy's scalar, or the one that NumPy gives Python's.
DType dtype_of(const Scalar& x);
/// The same bits, as a scalar of NumPy's.
inline Scalar typed(const Scalar& x, DType dtype) { return x.with(numpy_origin(dtype)); }

/// Whether it is a number on every path.
bool is_numeric(const Value& value);

DType promoted(DType a, DType b);
/// Python's numbers are weak: they take the dtype of NumPy's of their kind.
DType promoted(const std::vector<Scalar>& operands);

/// As `astype` converts.
Scalar cast_unsafely(Whole& machine, const Scalar& x, DType dtype);
/// As an assignment to an element converts.
Scalar cast_for_element(Whole& machine, const Value& value, DType dtype);
/// As int(x), after `rounding`.
Scalar python_integer(Whole& machine, const Scalar& x, std::string_view rounding = "trunc");
Scalar as_index(Whole& machine, const Value& value);
/// Of a numeric value, without a branch.
Scalar python_float(Whole& machine, const Value& value);

/// The operands are numeric.
Value number_operation(Whole& machine, const std::string& operation, const Value& left, const Value& right);
Value number_comparison(Whole& machine, const std::string& relation, const Value& left, const Value& right);
/// "+", "-", "~" or "abs".
Scalar number_sign(Whole& machine, const std::string& sign, const Scalar& x);

/// A number in 64 bits (layout.hpp), and back.
Scalar word_for(Builder& builder, const Scalar& x);
Scalar from_word(Builder& builder, const Scalar& word, Type type);

/// For positions and sizes, which cannot overflow.
Scalar plus(Builder& builder, const Scalar& a, const Scalar& b);
Scalar minus(Builder& builder, const Scalar& a, const Scalar& b);
Scalar times(Builder& builder, const Scalar& a, const Scalar& b);
/// address + index * stride, in a form that tells the axis.
Scalar offset(Builder& builder, const Scalar& address, const Scalar& index, const Scalar& stride);
/// A position from an index that may count from the end. It raises IndexError if that is out of range.
Scalar checked_index(Whole& machine, const Value& index, const Scalar& length, const std::string& message);

}  // namespace hotloop::formula::detail
