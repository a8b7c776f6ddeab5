#pragma once

#include <limits>

#include "hotloop/formula/detail/interpreter.hpp"

namespace hotloop::formula::detail {

/// One call of a library function.
struct Call {
  Interpreter& machine;
  std::string_view name;      // without its module
  std::vector<Value> values;  // by position, and then one for each keyword; unbound where none was given

  const Value& operator[](std::size_t i) const { return values.at(i); }
  bool has(std::size_t i) const { return i < values.size() && values[i].kind != Kind::unbound; }
  Value get(std::size_t i, const Value& otherwise) const { return has(i) ? values[i] : otherwise; }
};

struct Builtin {
  static constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

  std::string_view names;  // separated by spaces; without a module, a name serves in math and numpy too
  std::size_t fewest;
  std::size_t most;
  Value (*apply)(const Call&);
  /// Separated by spaces. They name the positions from `fewest` on, or follow any number of positions.
  std::string_view keywords{};
};

std::span<const Builtin> number_builtins();
std::span<const Builtin> sequence_builtins();

}  // namespace hotloop::formula::detail
