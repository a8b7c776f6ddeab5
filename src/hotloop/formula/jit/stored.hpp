#pragma once

#include "hotloop/formula/jit/scalars.hpp"

// Lists, dicts, sets and instances in memory (run.hpp). Positions are in range.
namespace hotloop::formula::detail {

inline bool is_stored(const Value& value, std::string_view name) {
  return value.kind == Kind::stored && value.text == name;
}
inline bool is_stored_sequence(const Value& value) {
  return is_stored(value, "list") || is_stored(value, "tuple");
}

inline bool is_dict(const Value& value) { return value.kind == Kind::stored && type_word(value) == "dict"; }

Value new_container(Whole& machine, int site);
/// `member` is one of the offsets in run.hpp.
Scalar read_header(Whole& machine, const Value& container, jit::Word member);

/// `first` counts words from the start of the item or entry.
Value load_words(Whole& machine, const Value& container, const Scalar& position, int first,
                 const jit::Layout& layout);
void store_words(Whole& machine, const Value& container, const Scalar& position, int first,
                 const std::vector<Scalar>& words);

Value read_item(Whole& machine, const Value& container, const Scalar& position);
void put_item(Whole& machine, const Value& container, const Scalar& position, const Value& item);
void append_item(Whole& machine, const Value& list, const Value& item);

/// A variable in memory. `exception` is raised if it has no value.
Value read_cell(Whole& machine, const Value& cell, const std::string& exception, const std::string& message);
void write_cell(Whole& machine, const Value& cell, const Value& value);

/// The position of a table's entry, or -1.
Scalar find_key(Whole& machine, const Value& table, const Value& key);
Scalar insert_key(Whole& machine, const Value& table, const Value& key);

}  // namespace hotloop::formula::detail
