#include <algorithm>
#include <utility>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr int deepest_call = 64;

/// Whether it takes each item once and keeps none, so that a comprehension for it need not become a list.
bool is_reduction(const Value& callee) {
  static const std::set<std::string> names{"sum", "sum_3_12", "sum_3_14", "numpy.sum", "min", "max"};
  return callee.kind == Kind::builtin && names.contains(callee.text);
}

}  // namespace

Value Interpreter::first_argument(const Value& callee, const Node& call) {
  const bool is_streamed =
      is_reduction(callee) && call.children.size() == 2 && call[1].kind == Syntax::comprehension;
  return is_streamed ? hold(make_generator(call[1])) : evaluate(call[1]);
}

void Interpreter::spread(const Value& /*callee*/, const Value& items, bool /*is_last*/,
                         Arguments& arguments) {
  for (const Value& item : elements(items)) arguments.positional.push_back(hold(item));
}

Value Interpreter::evaluate_call(const Node& node) {
  const Value callee = evaluate(node[0]);
  Arguments arguments;
  for (std::size_t i = 1; i < node.children.size(); ++i) {
    const Node& argument = node[i];
    if (argument.kind == Syntax::keyword) {
      arguments.keywords.emplace_back(argument.text, evaluate(argument[0]));
    } else if (argument.kind != Syntax::starred) {
      arguments.positional.push_back(i == 1 ? first_argument(callee, node) : evaluate(argument));
    } else if (argument.text == "*") {
      const bool is_last = i + 1 == node.children.size() || node[i + 1].kind == Syntax::keyword;
      spread(callee, evaluate(argument[0]), is_last, arguments);
    } else {
      const Value dict = evaluate(argument[0]);
      if (dict.kind == Kind::stored)
        refuse("only a function's own **keywords can follow **; name the arguments");
      if (dict.kind != Kind::dict) refuse("expected a dict after **, but this is " + type_name(dict));
      const Object& entries = object(dict.id);
      for (std::size_t k = 0; k < entries.keys.size(); ++k) {
        arguments.keywords.emplace_back(entries.keys[k].text, entries.items[k]);
      }
    }
  }
  return call(callee, arguments);
}

Value Interpreter::call(const Value& callee, const Arguments& arguments) {
  switch (callee.kind) {
    case Kind::choice: return dispatch(callee, [&](const Value& option) { return call(option, arguments); });
    case Kind::function: return call_function(callee, arguments);
    case Kind::builtin: return call_builtin(*this, callee.text, arguments);
    case Kind::class_: return instantiate(*callee.node, arguments);
    case Kind::instance: return call(attribute(callee, "__call__"), arguments);
    case Kind::method: {
      Arguments with_self = arguments;
      with_self.positional.insert(with_self.positional.begin(), callee[1]);
      return call(callee[0], with_self);
    }
    case Kind::none: fault(ErrorKind::wrong_type, "None cannot be called");
    case Kind::opaque: refuse(callee.text);
    default: refuse(type_name(callee) + " cannot be called");
  }
}

Value Interpreter::make_function(const Node& node) {
  std::vector<Value> defaults;
  for (const Node& keyword : node[3].children) defaults.push_back(evaluate(keyword[0]));
  Value function(Kind::function, std::move(defaults));
  function.node = &node;
  function.id = context_.frame;
  function.scope = context_.scope;
  for (int frame = context_.frame; frame >= 0; frame = object(frame).parent)
    frames_with_closures_.insert(frame);
  return function;
}

int Interpreter::make_frame(const Node& locals, int parent, const Node* scope) {
  Object frame;
  for (const Node& name : locals.children) frame.keys.push_back(string(name.text));
  frame.items.resize(frame.keys.size());
  frame.is_running = true;
  frame.parent = parent;
  frame.scope = scope;
  return allocate(std::move(frame));
}

void Interpreter::release_frame(int frame) {
  if (!frames_with_closures_.contains(frame)) return release(frame);
  edit(frame).is_running = false;
}

void Interpreter::bind(int frame, const Value& function, const Arguments& arguments) {
  const Node& node = *function.node;
  // A captured function's defaults were evaluated by Python, and a nested one's by make_function.
  const bool is_captured = function.id < 0;
  const std::vector<Node>& defaults = (is_captured ? (*function.scope)[2] : node[3]).children;
  // A function of our library has no lines, and a name that the user does not know.
  const auto complain = [&](const std::string& problem) {
    refuse((node.line == 0 ? "in compiled code this function " : node.text + "() ") + problem);
  };

  auto next = arguments.positional.begin();
  auto keywords = arguments.keywords;
  for (const Node& formal : node[0].children) {
    const std::string& style = formal[0].text;
    const auto keyword = std::ranges::find(keywords, formal.text, &std::pair<std::string, Value>::first);
    const auto fallback = std::ranges::find(defaults, formal.text, &Node::text);
    Value value;
    if (style == "*") {
      value = tuple({std::exchange(next, arguments.positional.end()), arguments.positional.end()});
    } else if (style == "**") {
      std::vector<Value> entries;
      for (const auto& [name, item] : std::exchange(keywords, {}))
        entries.insert(entries.end(), {string(name), item});
      value = make_dict(*this, entries);
    } else if (style.empty() && next != arguments.positional.end()) {
      if (keyword != keywords.end()) complain("got two values for '" + formal.text + "'");
      value = *next++;
    } else if (keyword != keywords.end()) {
      value = keyword->second;
      keywords.erase(keyword);
    } else if (fallback != defaults.end()) {
      value = is_captured ? captured((*fallback)[0]) : function[fallback - defaults.begin()];
    } else {
      complain("needs a value for '" + formal.text + "'");
    }
    edit(frame).set(string(formal.text), value);
  }
  if (next != arguments.positional.end())
    complain(concat("does not take ", arguments.positional.size(), " arguments"));
  if (!keywords.empty()) complain("has no argument '" + keywords[0].first + "'");
}

Value Interpreter::call_function(const Value& function, const Arguments& arguments) {
  const Scoped deeper(call_depth_, call_depth_ + 1);
  if (call_depth_ > deepest_call) {
    // No Refusal: every loop on the way up would try again.
    fail(ErrorKind::unsupported,
         describe(place, "recursion whose depth depends on the data is not supported; write it as a loop"));
  }
  const Node& node = *function.node;
  const int frame = make_frame(node[1], function.id, function.scope);
  bind(frame, function, arguments);
  Value result = block([&](Label& end) {
    const Scoped inside(context_, {frame, function.scope, &end});
    execute(node[2]);
    return none();
  });
  // A generator goes on to use the variables.
  if (std::ranges::count(alternatives(result), Kind::iterator, &Value::kind) > 0)
    frames_with_closures_.insert(frame);
  release_frame(frame);
  return result;
}

}  // namespace hotloop::formula::detail
