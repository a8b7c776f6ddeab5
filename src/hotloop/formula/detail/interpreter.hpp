#pragma once

#include <set>

#include "hotloop/formula/detail/flow.hpp"

namespace hotloop::formula::detail {

struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string, Value>> keywords{};
};

/// An attribute of a captured instance, by the instance's definition. One that the function assigns serves
/// as a local variable: each element must set it before reading it.
using SharedAttribute = std::pair<int, std::string>;

/// Thrown on first finding that a shared attribute is assigned, so that compiling can start over.
struct SharedAttributeAssigned {
  SharedAttribute attribute;
};

/// Runs a program on values that stand for any element, and so leaves behind the code for one element.
class Interpreter : public Flow {
 public:
  Interpreter(const Program& program, const std::set<SharedAttribute>& assigned,
              const std::vector<Shape>& shapes);
  Value run(std::vector<Value> parameters);

  /// Whether the function that is running is hotloop's own, standing in for a library's.
  bool in_library() const { return context_.scope != nullptr && (*context_.scope)[0].line == 0; }

  // expressions.cpp
  Value evaluate(const Node& node);
  virtual Scalar truth(const Value& value);
  virtual Value operate(const std::string& operation, const Value& left, const Value& right);
  virtual Scalar relate(const std::string& relation, const Value& left, const Value& right);

  // calls.cpp
  virtual Value call(const Value& callee, const Arguments& arguments);

  // objects.cpp
  virtual Value attribute(const Value& owner, const std::string& name);
  /// The result of a method such as __add__, if the value is an instance that has it.
  std::optional<Value> call_special(const Value& self, const std::string& name,
                                    std::vector<Value> others = {});
  bool is_subclass(const Node& type, const Node& base) const;
  /// Refuses a class whose instances are taken for plain numbers, strings or dicts.
  void require_testable(const Node& type);

  // loops.cpp
  using Visitor = std::function<void(const Value&)>;
  virtual void iterate(const Value& iterable, const Visitor& visit);
  Value reduce(const Value& iterable, const Value& initial,
               const std::function<Value(const Value&, const Value&)>& combine);
  virtual std::vector<Value> elements(const Value& iterable);
  /// For the operand of a reduction. If that is an element of an argument, which should have come whole,
  /// these note it and give a stand-in, so that any later indexing of the argument still comes to light.
  Value reduced(const Value& operand);
  const Shape* reduced_shape(const Value& operand);
  const std::optional<Refusal>& first_reduced() const { return first_reduced_; }

 protected:
  /// Where names are found and where jumps lead.
  struct Context {
    int frame = -1;
    const Node* scope = nullptr;
    Label* on_return = nullptr;
    Label* on_break = nullptr;
    Label* on_continue = nullptr;
  };

  // expressions.cpp
  Place place_of(const Node& node) const;
  Value literal(const Node& node);
  Value read(const std::string& name);
  int frame_that_has(const std::string& name) const;
  std::vector<Value> evaluate_items(const Node& node);
  virtual Value evaluate_by_kind(const Node& node);
  Value evaluate_unary(const Node& node);
  Value apply_unary(const std::string& sign, const Value& operand);
  Value evaluate_logical(const Node& node);
  Value evaluate_comparison(const Node& node, std::size_t link, const Value& left);
  Value evaluate_subscript(const Node& node);
  Value part_of_table(const Value& table, std::span<const Node> axes);
  Scalar test(const Node& node);

  // statements.cpp
  virtual void execute(const Node& node);
  virtual void assign(const Node& target, const Value& value);
  void unpack(const Node& targets, const Value& value);
  Value slice_to_change(const Node& target);
  void update(const Node& node);
  void execute_with_errstate(const Node& node);
  Value update_in_place(const std::string& operation, const Value& old, const Value& operand);

  // calls.cpp
  Value evaluate_call(const Node& node);
  /// The value of a call's first argument, which some callees need in less than its full form.
  virtual Value first_argument(const Value& callee, const Node& call);
  /// For `*items`.
  virtual void spread(const Value& callee, const Value& items, bool is_last, Arguments& arguments);
  Value make_function(const Node& node);
  Value call_function(const Value& function, const Arguments& arguments);
  int make_frame(const Node& locals, int parent, const Node* scope);
  void release_frame(int frame);
  void bind(int frame, const Value& function, const Arguments& arguments);

  // objects.cpp
  virtual Value captured(const Node& node);
  Value captured_item(const Node& node);
  Value definition(int index);
  const Node& defined_by(const Node& reference) const;
  const Node* find_in_class(const Node& type, const std::string& name, const Node* past = nullptr) const;
  Value class_attribute(const Value& owner, const Node& type, const std::string& name,
                        const Node* past = nullptr);
  Value instance_attribute(const Value& instance, const std::string& name);
  std::optional<SharedAttribute> shared(const Value& instance, const std::string& name) const;
  virtual void set_attribute(const Value& owner, const std::string& name, const Value& value);
  virtual Value instantiate(const Node& type, const Arguments& arguments);

  // loops.cpp
  void execute_loop(const Node& node);
  void execute_round(const Node& body, Context context, Label& on_break);
  Value make_generator(const Node& node);
  Value make_comprehension(const Node& node);
  void generate(const Node& node, std::size_t clause, const Value& iterable, const Visitor& visit);
  void iterate_unrolled(const Value& iterable, std::int64_t rounds, bool within_budget, const Visitor& visit);
  void iterate_rolled(const Value& iterable, const Scalar& rounds, const Visitor& visit);

  const Program& program_;
  const std::set<SharedAttribute>& assigned_;
  const std::vector<Shape>& shapes_;
  std::optional<Refusal> first_reduced_;
  std::vector<Value> parameters_;
  std::map<int, Value> definitions_;
  std::set<int> frames_with_closures_;
  Context context_;
  int call_depth_ = 0;
};

/// "add" for +, as in __add__.
std::string special_name(const std::string& symbol);

/// The library functions, and the methods of lists and dicts, whose names start with a dot.
Value call_builtin(Interpreter& machine, const std::string& name, const Arguments& arguments);

}  // namespace hotloop::formula::detail
