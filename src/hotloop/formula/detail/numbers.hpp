#pragma once

#include "hotloop/formula/detail/flow.hpp"

// CPython's rules for bools, ints and floats. Ints have 64 bits, and what would not fit is a fault.
namespace hotloop::formula::detail {

/// The value as a number. Paths on which it is None become faults; anything else is refused.
Value as_number(Flow& flow, const Value& value);
Scalar as_real(Flow& flow, const Value& value);
/// The value as an index or a count, which a float cannot be.
Scalar as_integer(Flow& flow, const Value& value);

/// Takes one path if all the numbers are ints, and else the other, with the numbers converted.
using NumberRule = std::function<Value(const std::vector<Scalar>&)>;
Value by_type(Flow& flow, const std::vector<Value>& values, const NumberRule& integers,
              const NumberRule& reals);

Value arithmetic(Flow& flow, std::string_view operation, const Value& left, const Value& right);
Value negative(Flow& flow, const Value& value);
Value absolute(Flow& flow, const Value& value);
Scalar compare_numbers(Flow& flow, std::string_view relation, const Value& left, const Value& right);
Scalar real_power(Flow& flow, const Scalar& base, const Scalar& exponent);
Scalar is_nan(Flow& flow, const Scalar& value);

/// An int, from a float by `rounding`: "trunc", "floor", "ceil" or "rint".
Value to_integer(Flow& flow, const Value& value, std::string_view rounding);
/// round(value, digits). NumPy does not care on which side of a tie the scaled value really was.
Value round_to_digits(Flow& flow, const Value& value, const Scalar& digits, bool like_numpy);

}  // namespace hotloop::formula::detail
