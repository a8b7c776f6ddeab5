#pragma once

#include "hotloop/formula/detail/interpreter.hpp"

// NumPy's operations on small whole arrays, written out item by item.
namespace hotloop::formula::detail {

/// Whether it is an array on any path.
bool may_be_array(const Value& value);
bool may_be_sequence(const Value& value);

/// A new array. Rows of floats can be changed, like lists; all else is read-only.
Value make_array(Interpreter& machine, const Value& sequence);

/// 0 for anything but a sequence.
int rank_of(Interpreter& machine, const Value& value);

using ItemRule = std::function<Value(const std::vector<Value>&)>;

/// The rule for each item of the operands, which broadcast. Without a sequence among them it is just the
/// rule.
Value item_by_item(Interpreter& machine, const std::vector<Value>& operands, const ItemRule& rule);

/// A binary operator, @ included, of which one operand is an array.
Value array_arithmetic(Interpreter& machine, const std::string& operation, const Value& left,
                       const Value& right);

/// array[...] = value
void fill(Interpreter& machine, const Value& array, const Value& value);

}  // namespace hotloop::formula::detail
