#pragma once

#include <functional>
#include <optional>

#include "hotloop/formula/detail/code.hpp"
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
std::optional<long double> fold(std::string_view operation, Type type, const std::vector<Scalar>& operands);

/// The name of a math function of this many floats, in storage that lasts; empty if there is none.
std::string_view math_function(std::string_view name, std::size_t arity);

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
  Code code;
  Place place;  // what is being compiled, for messages

  [[noreturn]] void refuse(const std::string& message) const;

  Scalar variable(Type type);
  int next_variable() const { return static_cast<int>(code.variables.size()); }
  Statement& append(Statement statement);

  /// A rough count of the instructions so far.
  std::int64_t weight() const { return weight_; }

  Scalar compute(std::string_view operation, Type type, std::vector<Scalar> operands);
  Scalar convert(const Scalar& value, Type type);
  Scalar select(const Scalar& condition, const Scalar& if_true, const Scalar& if_false);
  Scalar compare(std::string_view relation, const Scalar& a, const Scalar& b);
  Scalar both(const Scalar& a, const Scalar& b);
  Scalar either(const Scalar& a, const Scalar& b);
  Scalar negation(const Scalar& condition);

  /// One of several scalars of the same type. The index is in range wherever the result is used.
  Scalar pick(const Scalar& index, const std::vector<Scalar>& options);
  int table(Table table);
  Scalar look_up(int table, const Scalar& index);

  int local_array(Type type, std::int64_t length);
  Scalar load(int array, const Scalar& index);
  void store(int array, const Scalar& index, const Scalar& value);

  /// A loop over 0 to count that carries nothing from one round to the next.
  void repeat(std::int64_t count, const std::function<void(const Scalar&)>& body);

  bool is_nonnegative(const Scalar& value) const;
  Scalar known_nonnegative(const Scalar& value);

  /// Makes the element fail at run time unless the condition holds.
  void check(const Scalar& condition, ErrorKind kind, const std::string& message);
  [[noreturn]] void fault(ErrorKind kind, const std::string& message);
  const Fault& last_fault() const { return last_fault_; }

 protected:
  Body* body_ = &code.body;
  std::int64_t weight_ = 0;

 private:
  Scalar define(Type type, Statement statement);

  std::int64_t statements_made_ = 0;
  Fault last_fault_;
};

}  // namespace hotloop::formula::detail
