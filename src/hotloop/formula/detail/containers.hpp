#pragma once

#include "hotloop/formula/detail/interpreter.hpp"

// Tuples, lists, dicts, ranges and lookup arrays.
namespace hotloop::formula::detail {

/// No container that the compiler takes apart may be longer.
inline constexpr std::int64_t most_items = 4096;

bool is_sequence(const Value& value);
bool is_list_like(const Value& value);
bool is_plain_tuple(const Value& value);
/// Whether both are lists, or both tuples.
bool are_comparable_sequences(const Value& a, const Value& b);

Value make_list(Interpreter& machine, std::vector<Value> items);
Value make_dict(Interpreter& machine, const std::vector<Value>& keys_and_values, bool captured = false);
Value make_table(Interpreter& machine, const Node& node);
/// The type and origin that the element node of a table or a captured number stands for.
Scalar element_kind(const Node& element);

/// As in Python, an iterator gives its items once. A second use is refused.
Value make_iterator(Interpreter& machine, const Value& source);
/// What an iterator runs over, or else the value itself.
Value consume(Interpreter& machine, const Value& value);

/// The number of items that iterating gives, and the one at a position that is known to be in range.
Scalar count(Interpreter& machine, const Value& iterable);
Value item_at(Interpreter& machine, const Value& iterable, const Scalar& position);
/// All of them, which must be a constant number.
std::vector<Value> all_items(Interpreter& machine, const Value& iterable);

Value get_item(Interpreter& machine, const Value& container, const Value& index);
Value get_slice(Interpreter& machine, const Value& container, const std::vector<Value>& start_stop_step);
void set_item(Interpreter& machine, const Value& container, const Value& index, const Value& value);
/// The items of a list of the function's own, to be changed.
std::vector<Value>& edit_items(Interpreter& machine, const Value& list);

/// sequence + sequence and sequence * int.
Value sequence_arithmetic(Interpreter& machine, std::string_view operation, const Value& left,
                          const Value& right);

}  // namespace hotloop::formula::detail
