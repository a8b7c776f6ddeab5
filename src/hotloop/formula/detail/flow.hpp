#pragma once

#include "hotloop/formula/detail/builder.hpp"
#include "hotloop/formula/detail/value.hpp"

namespace hotloop::formula::detail {

/// One way of reaching a point where paths join.
struct Edge {
  State state;
  Value result;
  Body* body = nullptr;  // takes the moves
};

/// The end of a block, to which paths may jump.
struct Label {
  int number = 0;
  std::vector<Edge> edges;
};

/// Follows the state of the Python objects along the paths of the program. Every kind of control flow is
/// made of three forms: a block with exits, a guarded path, and an endless loop.
class Flow : public Builder {
 public:
  using Path = std::function<Value()>;

  /// Whether numbers of different types stay alternatives of a choice, as a whole function needs. If not,
  /// they become one number of a type that holds them all.
  bool keeps_types_apart = false;
  int loop_number = 0;  // for the statement of the next loop

  /// Whether one value can stand for both.
  bool are_alike(const Value& a, const Value& b) const;
  /// A number, or a choice of numbers, in a type that holds each.
  Scalar common_number(const Value& numbers, Type type);

  /// Runs `body`, and joins its end with each `leave` of the label.
  Value block(const std::function<Value(Label&)>& body);
  [[noreturn]] void leave(Label& label, const Value& result = {});

  /// Where the condition holds, takes a path that ends by leaving some block.
  void when(const Scalar& condition, const std::function<void()>& path);
  Value branch(const Scalar& condition, const Path& if_true, const Path& if_false);

  /// Repeats `body`, which maps a carried value to that of the next round, until it leaves.
  [[noreturn]] void loop(const Value& first, const std::function<Value(const Value&)>& body);

  /// The same for a known number of passes, each with code of its own.
  void repeat_unrolled(std::int64_t rounds, const std::function<void(std::int64_t)>& body);

  /// The value with its floats as a loop carries them.
  Value carried(const Value& value);

  /// Runs `action`. If that is refused, undoes it and returns the refusal.
  std::optional<Refusal> attempt(const std::function<void()>& action);

  /// Applies `action` to the value, or to each item of a choice on a path of its own.
  Value dispatch(const Value& value, const std::function<Value(const Value&)>& action);

  /// The option at a computed position, without any branch.
  Value choose(const Scalar& index, const std::vector<Value>& options);

  /// One of two values, without any branch.
  Value prefer(const Scalar& condition, const Value& if_true, const Value& if_false);

  /// The value without its alternatives of this kind, which become a fault.
  Value without(Kind kind, const Value& value, const std::string& message);

  /// A number as (is an int, as int, as float).
  Value as_mixed(const Value& number);

  /// Values that the compiler itself is holding, such as the left operand while it evaluates the right, keep
  /// their objects. They are let go at the end of the innermost Holding.
  Value hold(Value value);
  class Holding {
   public:
    explicit Holding(Flow& flow) : held_(flow.held_), size_(held_.size()) {}
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding() { held_.resize(size_); }

   private:
    std::vector<Value>& held_;
    std::size_t size_;
  };

  int allocate(Object object);
  void release(int id) { state_.erase(id); }
  const Object& object(int id) const;
  Object& edit(int id);

  /// Lists in local arrays.
  void move_to_arrays(int id);
  std::int64_t length(const Object& list) const;
  Value load_item(const std::vector<int>& arrays, const Scalar& index);
  void store_item(int id, const Scalar& index, const Value& number);

 protected:
  State state_;

 private:
  class Join;
  class Recycler;

  struct Checkpoint {
    State state;
    std::size_t statements = 0;
    std::int64_t weight = 0;
    std::vector<std::size_t> edges;  // of each open label
  };

  Checkpoint checkpoint() const;
  void restore(const Checkpoint& saved);
  void try_loop(const Value& first, const std::function<Value(const Value&)>& body, bool untangle);
  void add_edge(Label& label, const Value& result);
  Value close(Label& label, Body::iterator block, const State& entry, int first_variable);
  Value choose_alike(const Scalar& index, const std::vector<Value>& options);

  std::vector<int> arrays_for(const std::vector<Value>& numbers, std::int64_t length);
  std::vector<Value> item_kinds(const Object& list) const;
  bool fits(const std::vector<int>& arrays, const Value& number) const;
  void write_item(const std::vector<int>& arrays, const Scalar& index, const Value& number);
  void copy_items(const Object& list, const std::vector<int>& arrays);

  std::vector<Value> held_;
  std::vector<Label*> labels_;
  int objects_made_ = 0;
};

}  // namespace hotloop::formula::detail
