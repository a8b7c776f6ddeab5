#pragma once

#include "hotloop/formula/detail/flow.hpp"

namespace hotloop::formula::detail {

/// Keeps the number of objects in a loop from growing with each round, as in `state = [x, y]`.
///
/// At the end of a round, objects that only one choice refers to become one object, and each object that
/// the round made takes over the identity of one that it dropped.
class Flow::Recycler {
 public:
  /// `top` is the state at the top of the loop, whose variables start at `first_variable`.
  Recycler(Flow& flow, const State& top, int first_variable)
      : flow_(flow), top_(top), first_variable_(first_variable) {}

  /// With `untangle`, lists that variables may or may not share are copied too, which always settles.
  void run(bool untangle);

 private:
  /// How many references lead to each object that can still be reached.
  std::map<int, int> count_references(const State& state) const;
  bool fits(const Object& a, const Object& b) const;

  bool are_interchangeable(const Value& a, const Value& b) const;
  void untangle_variables();
  bool fuse_one_choice();
  std::optional<Value> fused(const Value& value);
  Value fuse(const Scalar& position, const std::vector<Value>& objects);

  bool take_over(int old_id, int new_id);
  void match(const Object& old_object, const Object& new_object);
  void match(const Value& old_value, const Value& new_value);
  void rename();

  Flow& flow_;
  const State& top_;
  int first_variable_;
  std::map<int, int> references_;
  std::map<int, int> names_;
};

}  // namespace hotloop::formula::detail
