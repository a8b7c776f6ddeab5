#pragma once

#include <set>

#include "hotloop/formula/detail/flow.hpp"

namespace hotloop::formula::detail {

/// A point where paths meet. It widens one state until that covers every edge, with a variable of its
/// own wherever they differ, and then writes the moves that fill those variables on each edge.
class Flow::Join {
 public:
  /// Variables from `first_variable` on are out of scope here. Objects as in `entry` hold none of them.
  /// The variables at the top of a loop carry their floats in float64.
  Join(Flow& flow, const State& entry, int first_variable, bool is_loop)
      : flow_(flow), entry_(entry), first_variable_(first_variable), is_loop_(is_loop) {}

  State state;
  Value result;

  /// Returns whether anything had to be widened.
  bool cover(const Edge& edge);
  void write_moves(const Edge& edge);
  Statement declaration() const;

 private:
  bool in_scope(const Value& value) const { return value.newest_variable() < first_variable_; }
  std::size_t position_of_alike(std::span<const Value> options, const Value& value) const;
  static bool is_shared(const Value& option);
  bool share_numbers(std::vector<Value>& options);
  Scalar own(const Scalar& kind);
  Scalar kind_for(const Scalar& a, const Scalar& b) const;
  Scalar widen(const Scalar& a, const Scalar& b);
  Value widen(const Value& a, const Value& b);
  Value widen_numbers(const Value& a, const Value& b);
  Value widen_choice(const Value& a, const Value& b);
  Object widen(const Object& a, const Object& b);
  void widen_arrays(Object& a, const Object& b);

  void assign(const Scalar& target, const Scalar& source);
  void assign(const Value& target, const Value& source);
  void assign(const Object& target, const Object& source);

  Flow& flow_;
  const State& entry_;
  int first_variable_;
  bool is_loop_;
  std::set<int> variables_;
  std::set<int> arrays_;
  std::vector<Statement> moves_;
  bool started_ = false;
  bool widened_ = false;
};

}  // namespace hotloop::formula::detail
