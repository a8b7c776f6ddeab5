#include <algorithm>

#include "hotloop/formula/detail/arrays.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"

namespace hotloop::formula::detail {

void Interpreter::execute(const Node& node) {
  const Scoped here(place, place_of(node));
  const Holding operands(*this);
  switch (node.kind) {
    case Syntax::block:
      for (const Node& statement : node.children) execute(statement);
      return;
    case Syntax::assign: {
      const Value value = evaluate(node[0]);
      for (std::size_t target = 1; target < node.children.size(); ++target) assign(node[target], value);
      return;
    }
    case Syntax::update: return update(node);
    case Syntax::branch:
      branch(
          test(node[0]), [&] { return execute(node[1]), none(); }, [&] { return execute(node[2]), none(); });
      return;
    case Syntax::while_:
    case Syntax::for_: return execute_loop(node);
    case Syntax::break_: leave(*context_.on_break, none());
    case Syntax::continue_: leave(*context_.on_continue, none());
    case Syntax::return_: leave(*context_.on_return, evaluate(node[0]));
    case Syntax::raise: fault(ErrorKind::invalid_argument, node.text);
    case Syntax::errstate: return execute_with_errstate(node);
    default: evaluate(node);
  }
}

void Interpreter::execute_with_errstate(const Node& node) {
  std::map<std::string, std::string> modes;
  for (const Node& keyword : node[0].children) {
    const Value mode = evaluate(keyword[0]);
    if (mode.kind != Kind::string && mode.kind != Kind::none) refuse("errstate takes constant strings here");
    if (mode.kind == Kind::string) modes[keyword.text] = mode.text;
  }
  for (const char* kind : {"divide", "over", "invalid"}) {
    if (modes.contains("all")) modes.try_emplace(kind, modes.at("all"));
    if (errstate.contains(kind)) modes.try_emplace(kind, errstate.at(kind));
  }
  const Scoped inside(errstate, std::move(modes));
  execute(node[1]);
}

void Interpreter::assign(const Node& target, const Value& value) {
  const Scoped here(place, place_of(target));
  switch (target.kind) {
    case Syntax::name: {
      const int frame = frame_that_has(target.text);
      if (frame < 0)
        refuse("'" + target.text + "' is shared by all elements, so it cannot be assigned; return the value");
      return edit(frame).set(string(target.text), value);
    }
    case Syntax::tuple: return unpack(target, value);
    case Syntax::attribute: return set_attribute(evaluate(target[0]), target.text, value);
    case Syntax::subscript: {
      if (target[1].kind == Syntax::slice) return fill(*this, slice_to_change(target), value);
      const Value container = evaluate(target[0]);
      const Value index = evaluate(target[1]);
      if (!call_special(container, "__setitem__", {index, value})) set_item(*this, container, index, value);
      return;
    }
    default: refuse("this cannot be assigned to");
  }
}

void Interpreter::unpack(const Node& targets, const Value& value) {
  if (value.kind == Kind::choice && !count(*this, value).is_constant()) {
    dispatch(value, [&](const Value& option) { return unpack(targets, option), none(); });
    return;
  }
  const std::vector<Value> items = elements(value);
  const bool has_rest =
      std::ranges::any_of(targets.children, [](const Node& x) { return x.kind == Syntax::starred; });
  const std::int64_t needed = std::ssize(targets.children) - (has_rest ? 1 : 0);
  const std::int64_t extra = std::ssize(items) - needed;
  if (extra < 0 || (extra > 0 && !has_rest)) {
    fault(ErrorKind::invalid_argument,
          concat("expected ", needed, " values to unpack, but got ", items.size()));
  }
  auto next = items.begin();
  for (const Node& target : targets.children) {
    if (target.kind == Syntax::starred) {
      assign(target[0], make_list(*this, {next, next + extra}));
      next += extra;
    } else {
      assign(target, *next++);
    }
  }
}

Value Interpreter::slice_to_change(const Node& target) {
  Value part = evaluate(target);
  if (!std::ranges::all_of(alternatives(part), is_array))
    refuse("only a slice of a local NumPy array can be assigned to; use a loop over the indices");
  return part;
}

Value Interpreter::update_in_place(const std::string& operation, const Value& old, const Value& operand) {
  if (old.kind == Kind::choice) {
    return dispatch(old, [&](const Value& option) { return update_in_place(operation, option, operand); });
  }
  if (auto result = call_special(old, "__i" + special_name(operation) + "__", {operand})) return *result;
  if (is_array(old)) return fill(*this, old, operate(operation, old, operand)), old;
  if (type_name(old) != "a list") return operate(operation, old, operand);
  // An array's operator comes before the list's own, and leaves the list as it is.
  if (is_array(operand)) return operate(operation, old, operand);
  if (may_be_array(operand))
    return dispatch(operand, [&](const Value& option) { return update_in_place(operation, old, option); });
  const Value other = operation == "+" ? make_list(*this, elements(operand)) : operand;
  std::vector<Value> items = all_items(*this, operate(operation, old, other));
  edit_items(*this, old) = std::move(items);
  return old;
}

// The parts of the target are evaluated once, and its old value before the operand.
void Interpreter::update(const Node& node) {
  const Node& target = node[0];
  const auto updated = [&](const Value& old) {
    return update_in_place(node.text, hold(old), evaluate(node[1]));
  };
  if (target.kind == Syntax::name) return assign(target, updated(evaluate(target)));
  if (target.kind == Syntax::subscript && target[1].kind == Syntax::slice) {
    updated(slice_to_change(target));
    return;
  }
  const Value owner = evaluate(target[0]);
  if (target.kind == Syntax::attribute) {
    return set_attribute(owner, target.text, updated(attribute(owner, target.text)));
  }
  const Value index = evaluate(target[1]);
  set_item(*this, owner, index, updated(get_item(*this, owner, index)));
}

}  // namespace hotloop::formula::detail
