#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/error.hpp"

// Typed, structured code for one element, with every call inlined and every container taken apart.
// A variable is computed once, unless it is declared: then it receives moves where paths join.
namespace hotloop::formula::detail {

enum class Type : std::uint8_t { boolean, integer, real };

/// A variable, or a constant. A long double holds every int64 and every double exactly.
struct Scalar {
  Type type = Type::boolean;
  int variable = -1;
  long double constant = 0;

  bool is_constant() const { return variable < 0; }
  bool is(long double value) const { return is_constant() && constant == value; }
  /// An integer literal such as 10**20, which only serves once it meets a float.
  bool is_huge() const { return type == Type::integer && (constant >= 0x1p63L || constant < -0x1p63L); }
};

bool same(const Scalar& a, const Scalar& b);
/// A constant that is not huge, as an int64 or the bits of a double.
std::int64_t bits_of(const Scalar& value);

inline Scalar boolean(bool value) { return {Type::boolean, -1, value ? 1.0L : 0.0L}; }
inline Scalar integer(std::int64_t value) { return {Type::integer, -1, static_cast<long double>(value)}; }
inline Scalar real(double value) { return {Type::real, -1, value}; }

enum class Action : std::uint8_t {
  argument,  // target = the argument at position `number`
  compute,   // target = operation(operands)
  look_up,   // target = table `number` at operands[0]
  load,      // target = local array `number` at operands[0]
  store,     // local array `number` at operands[0] = operands[1]
  check,     // fault `number` unless operands[0]
  give_up,   // leave a few lagging lanes to a later pass (stragglers.hpp), after `number` rounds at the least
  declare,   // the operands receive moves from here on
  move,      // target = operands[0]
  when,      // if operands[0], run the body, whose end is never reached
  block,     // the body, which is left only by exits; `number` is its label
  exit,      // run the body, which holds the moves, and leave block `number`
  loop,      // repeat the body until it exits
};

struct Statement;
using Body = std::list<Statement>;

struct Statement {
  Action action = Action::compute;
  int target = -1;
  int number = 0;
  std::string_view operation{};  // a function in operations.hpp, or a C++ operator
  std::vector<Scalar> operands{};
  Body body{};
};

struct Variable {
  Type type = Type::boolean;
  bool nonnegative = false;
  bool varying = false;  // may differ between lanes
};

struct LocalArray {
  Type type = Type::real;
  std::int64_t length = 0;
};

/// Constants that are picked by a computed index. They reach the kernel as data, not as code.
struct Table {
  Type type = Type::real;
  std::vector<std::int64_t> bits;  // int64 or double
  int loan = -1;                   // or else its position among the tables that come with each call
  bool operator==(const Table&) const = default;
};

/// What can go wrong for an element at run time.
struct Fault {
  ErrorKind kind = ErrorKind::invalid_argument;
  std::string message;  // with its place
  bool operator==(const Fault&) const = default;
};

struct Code {
  Body body;
  std::vector<Scalar> results;
  bool returns_tuple = false;
  std::vector<Variable> variables;
  std::vector<LocalArray> arrays;
  std::vector<Table> tables;
  std::vector<Fault> faults;
  int labels = 0;
  std::vector<bool> divergent;  // for each label: whether lanes can reach it at different times
};

}  // namespace hotloop::formula::detail
