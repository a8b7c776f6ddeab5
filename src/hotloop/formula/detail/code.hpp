#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/core/error.hpp"
#include "hotloop/formula/float_error.hpp"

// Typed, structured code for one element, with every call inlined and every container taken apart.
// A variable is computed once, unless it is declared: then it receives moves where paths join.
namespace hotloop::formula::detail {

/// `single` is float32 and `real` float64. Every int is held in 64 bits.
enum class Type : std::uint8_t { boolean, integer, single, real };

inline bool is_float(Type type) { return type >= Type::single; }

/// What Python would know of a number's type besides. It decides how the number combines with others
/// (promotion.hpp), and leaves no trace in the code.
struct Origin {
  std::optional<DType> dtype{};  // none for a weak number: Python's own, or a result of those alone
  // An element of an argument is Python's, as under numpy.vectorize, although it has a dtype.
  bool may_be_python = true;
  bool may_be_numpy = false;
  bool may_be_bool = false;  // an int that is a bool on some paths
  bool is_short = false;     // see is_short() in promotion.hpp

  bool is_numpy() const { return !may_be_python; }
  bool operator==(const Origin&) const = default;
};

/// A variable, a known (knowns.hpp) or a constant. A long double holds every int64 and every double exactly.
struct Scalar {
  Type type = Type::boolean;
  int variable = -1;
  long double constant = 0;
  int known = -1;
  Origin origin{};

  bool is_variable() const { return variable >= 0; }
  bool is_known() const { return known >= 0; }
  bool is_constant() const { return !is_variable() && !is_known(); }
  bool is(long double value) const { return is_constant() && constant == value; }
  /// An integer literal such as 10**20, which only serves once it meets a float.
  bool is_huge() const { return type == Type::integer && (constant >= 0x1p63L || constant < -0x1p63L); }
  Scalar with(const Origin& other) const { return {type, variable, constant, known, other}; }
};

/// Whether they are the same number in the code, whatever their origins.
bool same(const Scalar& a, const Scalar& b);
/// A constant that is not huge, as an int64 or the bits of a double.
std::int64_t bits_of(const Scalar& value);

inline Scalar boolean(bool value) { return {Type::boolean, -1, value ? 1.0L : 0.0L}; }
inline Scalar integer(std::int64_t value) { return {Type::integer, -1, static_cast<long double>(value)}; }
inline Scalar real(double value) { return {Type::real, -1, value}; }

enum class Action : std::uint8_t {
  argument,  // target = the argument at position `number`
  compute,   // target = operation(operands)
  look_up,   // target = table `number` at operands[0]; operands[1] is its size
  load,      // target = local array `number` at operands[0]
  store,     // local array `number` at operands[0] = operands[1]
  check,     // fault `number` unless operands[0]
  skip,      // lanes stop here, without a fault, unless operands[0]
  signal,    // where operands[0], note at site `number` a result operands[1] that is NaN or infinite although
             // its own operands, the last two, are not
  give_up,   // leave a few lagging lanes to a later pass (compaction.hpp), after `number` rounds at the least
  declare,   // the operands receive moves from here on
  move,      // target = operands[0]
  when,      // if operands[0], run the body, whose end is never reached
  block,     // the body, which is left only by exits; `number` is its label
  exit,      // run the body, which holds the moves, and leave block `number`
  loop,      // repeat the body until it exits

  // Only in whole functions (jit/). For memory, `number` is the site of a container, or -1 for an array.
  read,      // target = the `operation`, a dtype, in block operands[0] at address operands[1]
  write,     // the same = operands[2]
  query,     // target = run.operation(operands), which is left out if the target is not used
  order,     // the same with an effect, and perhaps without a target
  routine,   // defines the body as routine `number`
  provided,  // if operands[0], run the body and go on
  counted,   // run the body and advance operands[0], until that reaches operands[1]
  lanes,     // a scope for variables of `number` registers of lanes
  chunks,    // the body for each chunk of passes from operands[0] to [1]; the others fill a Run::Loop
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
  bool nonnegative = false;  // a float may still be NaN
  bool nonzero = false;
  bool varying = false;      // may differ between lanes
  bool is_position = false;  // a loop's own variable
};

struct LocalArray {
  Type type = Type::real;
  std::int64_t length = 0;
  Origin origin{};  // covers every item
};

struct Known {
  enum class Source : std::uint8_t {
    number,     // the captured number at `position`
    extent,     // of the lent array at `position`, along the axis operands[0]
    element,    // of that array, at operands[0] in C order
    operation,  // operation(operands)
  };

  Source source = Source::operation;
  Type type = Type::real;
  int position = 0;
  std::string_view operation{};
  std::vector<Scalar> operands{};      // constants and earlier knowns
  std::optional<long double> guard{};  // the value that the code counts on
  bool is_used = true;
};

/// Constants that are picked by a computed index. They reach the kernel as data, not as code.
struct Table {
  Type type = Type::real;
  std::vector<std::int64_t> bits;  // int64 or double
  int loan = -1;                   // or else its position among the tables that come with each call
  std::vector<std::pair<std::size_t, int>>
      knowns{};  // the places in `bits` that each call fills, and with what
  bool operator==(const Table&) const = default;
};

/// What can go wrong for an element at run time.
struct Fault {
  ErrorKind kind = ErrorKind::invalid_argument;
  std::string message;  // with its place
  bool operator==(const Fault&) const = default;
};

/// An operation for which CPython would raise or NumPy would warn, and which gives an infinity or NaN here.
/// These are the errors for an infinity, for an infinity from a first operand of zero, and for NaN.
using Site = std::array<FloatError, 3>;

struct Code {
  Body body;
  std::vector<Scalar> results;
  std::vector<DType> result_dtypes;
  std::vector<Scalar> next_state;  // of a scan: its results before they are rounded for storing
  Body first_step;                 // sets `kept`, which a cell then has for its other steps (per_cell.hpp)
  std::vector<Scalar> kept;
  bool returns_tuple = false;
  std::vector<Variable> variables;
  std::vector<LocalArray> arrays;
  std::vector<Table> tables;
  std::vector<Known> knowns;
  std::vector<Fault> faults;
  std::vector<Site> sites;
  int labels = 0;
  std::vector<bool> divergent;  // for each label: whether lanes can reach it at different times

  /// The results, and then a scan's next state.
  std::vector<Scalar> all_results() const {
    std::vector<Scalar> all = results;
    all.insert(all.end(), next_state.begin(), next_state.end());
    return all;
  }
};

}  // namespace hotloop::formula::detail
