#pragma once

#include "hotloop/formula/detail/interpreter.hpp"

// ==, is, in and <, between values of any kind.
namespace hotloop::formula::detail {

Scalar equals(Interpreter& machine, const Value& a, const Value& b);
Scalar is_identical(Interpreter& machine, const Value& a, const Value& b);
Scalar contains(Interpreter& machine, const Value& container, const Value& item);
/// <, <=, > or >=, of numbers, strings or sequences.
Scalar is_ordered(Interpreter& machine, std::string_view relation, const Value& a, const Value& b);

}  // namespace hotloop::formula::detail
