#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "hotloop/formula/captures.hpp"
#include "hotloop/formula/detail/promotion.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::formula::detail {

/// The program cannot be compiled. Only `lower` lets this out, as an Error.
struct Refusal {
  std::string message;
  int used_as_sequence = -1;  // the variable, if that is the cause
};

/// Thrown when the code that follows cannot be reached, and caught where another path begins.
struct PathEnded {};

inline constexpr const char* overflow_message =
    "an integer does not fit 64 bits; use a float, such as 1.0 * n";

/// The value of an operation on constants, if it can be known here.
std::optional<long double> fold(std::string_view operation, Type type, long double a, long double b,
                                long double c);

/// The name of a math function of this many floats, in storage that lasts; empty if there is none.
std::string_view math_function(std::string_view name, std::size_t arity);

/// Tells operands apart. Constants go by their bits, as 0.0 and -0.0 differ.
using OperandKey = std::tuple<Type, int, int, std::int64_t>;
inline OperandKey operand_key(const Scalar& x) { return {x.type, x.variable, x.known, bits_of(x)}; }

/// A rough count of the instructions in one statement, without its body.
int weight_of(const Statement& statement);

/// function(item) for each item, in order.
template <class Items, class Function>
auto mapped(const Items& items, const Function& function) {
  std::vector<decltype(function(*items.begin()))> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

/// The position of an item in a list, which gets it if it is new.
template <class T>
int intern(std::vector<T>& list, T item) {
  const auto position = std::find(list.begin(), list.end(), item) - list.begin();
  if (position == std::ssize(list)) list.push_back(std::move(item));
  return static_cast<int>(position);
}

/// Gives a variable another value until the end of a scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), saved_(std::move(variable)) {
    variable_ = std::move(value);
  }
  ~Scoped() { variable_ = std::move(saved_); }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T saved_;
};

/// Appends statements to the code, and folds what is constant.
class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Code code;
  Place place;  // what is being compiled, for messages
  const Captures* captures = nullptr;
  /// Whether conditions, counts and indices that are knowns become constants. That compiles more functions,
  /// as it leaves out more unreachable code, but the code serves fewer calls.
  bool settles_eagerly = false;
  /// The keywords of the `with numpy.errstate` statements around this place.
  std::map<std::string, std::string> errstate;

  [[noreturn]] void refuse(const std::string& message) const;

  Scalar variable(Type type);
  int next_variable() const { return static_cast<int>(code.variables.size()); }
  Statement& append(Statement statement);

  /// Whether any float32 has been met.
  bool has_singles() const { return has_singles_; }

  /// A rough count of the instructions so far.
  std::int64_t weight() const { return weight_; }

  Scalar compute(std::string_view operation, Type type, std::vector<Scalar> operands);
  /// An operation on floats, in the type that they promote to.
  Scalar compute(std::string_view operation, std::vector<Scalar> operands);
  Scalar convert(const Scalar& value, Type type);
  Scalar select(const Scalar& condition, const Scalar& if_true, const Scalar& if_false);
  Scalar compare(std::string_view relation, const Scalar& a, const Scalar& b);
  Scalar both(const Scalar& a, const Scalar& b);
  Scalar either(const Scalar& a, const Scalar& b);
  Scalar negation(const Scalar& condition);

  /// The known, or nothing if it has no value in this call.
  std::optional<Scalar> known(Known recipe);
  /// A known as the constant that it is in this call, under a guard. Any other scalar stays as it is.
  Scalar settle(const Scalar& value);

  /// One of several floats, or of several ints and bools. The index is in range wherever the result is used.
  Scalar pick(const Scalar& index, const std::vector<Scalar>& options);
  int table(Table table);
  Scalar look_up(int table, const Scalar& index, const Scalar& size);

  int local_array(const Scalar& kind, std::int64_t length);
  Scalar load(int array, const Scalar& index);
  void store(int array, const Scalar& index, const Scalar& value);

  /// A loop over 0 to count that carries nothing from one round to the next.
  void repeat(std::int64_t count, const std::function<void(const Scalar&)>& body);

  bool is_nonnegative(const Scalar& value) const;
  Scalar known_nonnegative(const Scalar& value);

  /// Makes the element fail at run time unless the condition holds.
  virtual void check(const Scalar& condition, ErrorKind kind, const std::string& message);
  /// Where `suspect` holds, reports a result that is NaN or infinite although `a` and `b` are not. `infinity`
  /// is the kind of FloatError for the latter.
  void signal(const Scalar& suspect, std::string_view operation, const char* infinity, const Scalar& result,
              const Scalar& a, const Scalar& b);
  [[noreturn]] void fault(ErrorKind kind, const std::string& message);
  const Fault& last_fault() const { return last_fault_; }

 protected:
  Body* body_ = &code.body;
  std::int64_t weight_ = 0;

 private:
  Scalar define(Type type, Statement statement);
  Scalar select_alike(const Scalar& condition, const Scalar& if_true, const Scalar& if_false);
  Scalar fold_or_define(std::string_view operation, Type type, std::vector<Scalar> operands);

  std::map<std::tuple<Known::Source, Type, int, std::string_view, std::vector<OperandKey>>, int> known_ids_;
  std::vector<long double> known_values_;
  std::int64_t statements_made_ = 0;
  bool has_singles_ = false;
  Fault last_fault_;
};

}  // namespace hotloop::formula::detail
