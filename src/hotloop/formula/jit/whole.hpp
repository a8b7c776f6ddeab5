#pragma once

#include "hotloop/formula/detail/interpreter.hpp"
#include "hotloop/formula/jit/lowering.hpp"

namespace hotloop::formula::detail {

/// The nodes that are being evaluated, outermost first. It tells apart the inlined copies of one place.
using Trail = std::vector<const Node*>;

/// Adds a node to a trail until the end of a scope.
class Step {
 public:
  Step(Trail& trail, const Node& node) : trail_(trail) { trail.push_back(&node); }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { trail_.pop_back(); }

 private:
  Trail& trail_;
};

/// Thrown when a finding leaves no way to go on.
struct StartOver {};

/// What a pass over the program learns too late to use. The program is compiled again until it learns
/// nothing.
struct Findings {
  jit::Sites sites;
  std::map<Trail, int> site_at{};
  std::set<Trail> eager{};  // array expressions that cannot wait for their use, as an operand changes first
  std::set<const Node*> stored_classes{};
  std::set<const Node*> recursive{};
  std::set<std::pair<const Node*, std::string>> cells{};  // variables of a closure that a recursion assigns
  // These stay empty.
  std::set<SharedAttribute> shared_attributes{};
  std::vector<Shape> shapes{};

  [[nodiscard]] std::size_t version() const {
    return sites.version() + eager.size() + stored_classes.size() + recursive.size() + cells.size();
  }
};

/// The interpreter for a whole function, which runs once and with the types of Python and NumPy. Containers
/// and arrays lie in memory, and most of their methods are written in Python (hotloop/_jit/library).
class Whole final : public Interpreter {
 public:
  Whole(const Program& program, Findings& findings);
  jit::Lowered compile(const jit::Layout& arguments, bool has_gpu);

  Findings& findings;
  jit::Manifest manifest;
  /// Inside a function under hotloop.vectorize, no float raises, and each warns as NumPy's do.
  bool is_vectorized = false;

  // expressions.cpp
  Scalar truth(const Value& value) override;
  Value operate(const std::string& operation, const Value& left, const Value& right) override;
  Scalar relate(const std::string& relation, const Value& left, const Value& right) override;
  Value compare_values(const std::string& relation, const Value& left, const Value& right);
  Value unary(const std::string& sign, const Value& operand);
  Value get(const Value& container, const Value& index);
  void set(const Value& container, const Value& index, const Value& value);
  /// The value as a variable holds it: an array expression is computed, and an iterator serves once.
  Value keep(const Value& value);
  /// Like dispatch, but an alternative that is refused raises at run time, unless all are.
  Value for_each_option(const Value& value, const std::function<Value(const Value&)>& action);

  // calls.cpp
  Value call(const Value& callee, const Arguments& arguments) override;
  std::optional<Value> helper(const std::string& name);
  /// The library's function for a method of a built-in type; with "get ", for a property.
  std::optional<Value> member(const Value& owner, const std::string& name, const std::string& prefix = "");
  Value call_helper(const std::string& name, std::vector<Value> arguments);
  /// A method of a class of the user's, or of a built-in type.
  std::optional<Value> call_method(const Value& self, const std::string& name,
                                   std::vector<Value> others = {});

  // attributes.cpp
  Value attribute(const Value& owner, const std::string& name) override;
  [[noreturn]] void store_instances_of(const Node& type);
  bool defines_equality(const Node& type) const;
  const Node& class_named(const std::string& name) const {
    return program_.definitions.at(std::stoul(name.substr(1)));
  }
  std::string name_of_definition(const Node& node) const {
    return concat('#', &node - program_.definitions.data());
  }

  // statements.cpp
  void check(const Scalar& condition, ErrorKind kind, const std::string& message) override;
  void raise_unless(const Scalar& condition, const std::string& type, const std::string& message);
  [[noreturn]] void raise(const std::string& type, const std::string& message);
  /// For a call that has noted its own fault if it did not succeed.
  void pass_on_unless(const Scalar& succeeded) { fail_unless(succeeded, jit::passed_on); }

  // iteration.cpp
  void iterate(const Value& iterable, const Visitor& visit) override;
  std::vector<Value> elements(const Value& iterable) override;
  /// The items, if their number is a small constant.
  std::optional<std::vector<Value>> static_items(const Value& iterable);
  void count_up(const std::function<Scalar()>& end, jit::Promise promise,
                const std::function<void(const Scalar&)>& body);
  void for_each_index(const std::vector<Scalar>& shape, jit::Promise promise,
                      const std::function<void(const std::vector<Scalar>&)>& body);
  Value yield(const Value& consumer, const Value& item);

  // marshal.cpp
  jit::Layout layout_of(const Value& value);
  std::vector<Scalar> pack(const jit::Layout& layout, const Value& value);
  Value unpack_words(const jit::Layout& layout, std::span<const Scalar> words);
  Value take_result(const jit::Layout& layout);
  void give(const std::vector<Scalar>& words);
  Value call_host(const std::string& function, const jit::Layout& result,
                  const std::vector<Value>& arguments);
  /// Of a string.
  Scalar text_number(const Value& value);
  int site_here(const std::string& name);

  // Statements for the run-time library (run.hpp). A query may be left out if its result is not used.
  Scalar query(std::string_view function, Type type, std::vector<Scalar> operands, int site = -1) {
    return call_run(*this, Action::query, function, type, std::move(operands), site);
  }
  Scalar order(std::string_view function, std::optional<Type> type, std::vector<Scalar> operands,
               int site = -1) {
    return call_run(*this, Action::order, function, type, std::move(operands), site);
  }

  /// An array expression that waits for its use.
  struct Waiting {
    Trail trail;
    Place place;
    std::map<std::string, std::string> errstate;
    std::size_t writes;  // so far
    int first_variable;
  };
  std::vector<Waiting> waiting;
  std::vector<int> written_blocks;
  std::set<int> new_blocks;
  Trail trail;

 private:
  struct Routine {
    const Node* function;
    int number;
    int site;  // its key is the arguments, and its item the result
    std::vector<Value> fixed;
  };
  struct Consumer {
    const Visitor* visit;
    Context context;
    Label* handler;
  };

  // expressions.cpp
  Value evaluate_by_kind(const Node& node) override;
  Value captured(const Node& node) override;
  Value evaluate_name(const std::string& name);
  Value evaluate_links(const Node& node, std::size_t link, const Value& left);
  Value evaluate_container(const Node& node, const std::string& type);
  Scalar is_same_object(const Value& left, const Value& right);
  Scalar are_equal(const Value& left, const Value& right);

  // calls.cpp
  Value first_argument(const Value& callee, const Node& call) override;
  void spread(const Value& callee, const Value& items, bool is_last, Arguments& arguments) override;
  std::optional<Value> call_for_complex(const Value& callee, const Arguments& arguments);
  Value invoke(const Value& function, Arguments arguments);
  Value run_frame(const Value& function, int frame);
  Value call_routine(const Value& function, int frame);
  void define_routine(const Value& function, const Routine& routine);
  void move_changes_to_memory(const State& before);

  // attributes.cpp
  void set_attribute(const Value& owner, const std::string& name, const Value& value) override;
  Value instantiate(const Node& type, const Arguments& arguments) override;
  Value stored_attribute(const Value& instance, const std::string& name);
  void read_fixed_attributes(const Value& value, int depth);

  // statements.cpp
  void execute(const Node& node) override;
  void assign(const Node& target, const Value& value) override;
  void assign_parts(const Node& targets, const Value& value);
  void execute_update(const Node& node);
  Value updated(const std::string& operation, const Value& old, const Value& operand);
  void execute_try(const Node& node);
  void execute_finally(const Node& node);
  void fail_unless(const Scalar& condition, int failure);

  int note_loop(jit::Promise promise);

  std::map<std::string, const Node*> helpers_;
  std::vector<jit::LoopNote> loops_;
  std::map<int, std::string> names_;
  std::map<std::pair<int, std::string>, Value> fixed_attributes_;
  std::vector<const Node*> running_;
  std::vector<Routine> routines_;
  std::vector<Consumer> consumers_;
  Label* handler_ = nullptr;
  bool is_drafting_ = false;  // see count_up
  int loop_depth_ = 0;
  int loop_depth_at_call_ = 0;
};

/// "ndarray", "list", "str", "number" and so on: the owner of a value's methods in the library.
std::string type_word(const Value& value);
inline bool is_view(const Value& value) { return value.kind == Kind::generator && value.text == "view"; }
/// One of Python's complex numbers, or a stand-in for NumPy's (hotloop/_jit/library/complexes.py).
inline bool is_complex(const Value& value) {
  return value.kind != Kind::choice && has_class(value) && value.node->text.starts_with("complex ");
}
inline bool is_text(const Value& value) { return value.kind == Kind::string || value.kind == Kind::text; }
Value stored(int site, const std::string& name, const Scalar& block);

/// The functions in hotloop/_jit/primitives.py, by their names there.
Value call_primitive(Whole& machine, std::string_view name, const std::vector<Value>& arguments);

}  // namespace hotloop::formula::detail
