#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/error.hpp"

namespace hotloop::formula {

/// The kinds of node, each with its text and (children). Operators are spelled as in Python.
enum class Syntax : std::uint8_t {
  // Literals. Numbers are decimal text.
  none,
  boolean,  // "0" or "1"
  integer,
  real,
  string,
  table,     // the bytes of 64-bit elements, in C order (element, extent...). The element is a number of the
             // right kind, whose text is NumPy's name for its dtype, or "list" for Python's own numbers
  loan,      // an array that comes with each call: its position among those (element, none for each axis)
  captured,  // a number that comes with each call: its position among those (element)
  tuple,     // (item...)
  set,       // (item...)
  list,      // (item...)
  dict,      // (key, value, key, value...)

  // Expressions.
  name,
  parameter,      // the position of an array or number among the arguments
  builtin,        // a library function, such as "math.exp"
  reference,      // a position in Program::definitions
  unary,          // operator (operand)
  binary,         // operator (left, right)
  logical,        // "and" or "or" (left, right)
  compare,        // (left, keyword(operator, right)...)
  conditional,    // (test, if true, if false)
  call,           // (callee, argument or starred or keyword...)
  starred,        // "*" or "**" (value)
  keyword,        // a name (value)
  attribute,      // a name (owner)
  subscript,      // (container, index)
  slice,          // (start, stop, step)
  named,          // a name (value)
  comprehension,  // "list" or "generator" (block of local names, element, clause...)
  clause,         // (target, iterable, condition...)
  function,       // its name (block of formals, block of local names, body, block of keyword defaults)
  formal,         // a name (string: "", "keyword", "*" or "**")
  unsupported,    // why; refused only if it can be reached

  // Statements. Any expression is one too.
  block,      // (statement...)
  assign,     // (value, target...)
  update,     // operator (target, value)
  branch,     // (test, body, else)
  while_,     // (test, body, else)
  for_,       // (target, iterable, body, else)
  break_,     //
  continue_,  //
  return_,    // (value)
  raise,      // the message
  try_,       // (body, handler, else); only in a whole function
  finally_,   // (body, final part); likewise
  errstate,   // (block of numpy.errstate's keywords, body)

  // Definitions: what a function captured.
  closure,   // (function, block of keyword bindings, block of keyword defaults, source)
  source,    // a file name (string), which starts at the node's line
  class_,    // its name (block of keyword attributes, block of references to bases, block of tuple fields)
  instance,  // (reference to its class, block of keyword attributes)
  record,    // a named tuple (reference to its class, item...)
  module_,   // its name (keyword...)
};

/// The kind with this name, which has no trailing underscore.
Syntax syntax_named(std::string_view name);

struct Node {
  Syntax kind = Syntax::none;
  std::string text{};
  std::vector<Node> children{};
  int line = 0;  // 0: not the user's text, so errors point at the place that led here
  int column = 0;

  const Node& operator[](std::size_t child) const { return children.at(child); }
};

/// A user's scalar function with all that it refers to.
struct Program {
  Node entry;  // a call, some of whose arguments are parameters
  std::vector<Node> definitions;
  std::vector<std::string> parameters;  // their names
};

/// The refusal of a program that indexes a parameter or loops over it. That argument was not meant to be
/// taken an element at a time, and belongs in the program as a constant. If the program only reduces it, as
/// to a sum or a length, that is less sure.
class SequenceExpected : public Error {
 public:
  SequenceExpected(const std::string& message, int parameter, bool only_reduced)
      : Error(ErrorKind::unsupported, message), parameter_(parameter), only_reduced_(only_reduced) {}
  [[nodiscard]] int parameter() const { return parameter_; }
  [[nodiscard]] bool only_reduced() const { return only_reduced_; }

 private:
  int parameter_;
  bool only_reduced_;
};

/// A spot in the user's text.
struct Place {
  const Node* source = nullptr;
  int line = 0;
  int column = 0;  // in bytes
};

/// "file, line N", or nothing if the place is not in the user's text.
std::string describe(const Place& place);

/// "file, line N, column M: message", followed by that line and a caret.
std::string describe(const Place& place, std::string_view message);

}  // namespace hotloop::formula
