#include <algorithm>
#include <charconv>

#include "hotloop/formula/detail/arrays.hpp"
#include "hotloop/formula/detail/comparisons.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
std::string special_name(const std::string& symbol) {
  static const std::map<std::string, std::string> names{
      {"+", "add"}, {"-", "sub"},  {"*", "mul"},     {"/", "truediv"}, {"//", "floordiv"},
      {"%", "mod"}, {"**", "pow"}, {"@", "matmul"},  {"==", "eq"},     {"!=", "ne"},
      {"<", "lt"},  {"<=", "le"},  {">", "gt"},      {">=", "ge"},     {"&", "and"},
      {"|", "or"},  {"^", "xor"},  {"<<", "lshift"}, {">>", "rshift"}};
  return names.contains(symbol) ? names.at(symbol) : "";
}

Place Interpreter::place_of(const Node& node) const {
  if (node.line == 0 || context_.scope == nullptr) return place;
  return {&(*context_.scope)[3], node.line, node.column};
}

Value Interpreter::literal(const Node& node) {
  const char* const end = node.text.data() + node.text.size();
  switch (node.kind) {
    case Syntax::none: return none();
    case Syntax::boolean: return boolean(node.text == "1");
    case Syntax::integer: return Scalar{Type::integer, -1, std::strtold(node.text.c_str(), nullptr)};
    case Syntax::captured: {
      const Scalar kind = element_kind(node[0]);
      const Known number{
          .source = Known::Source::number, .type = kind.type, .position = std::stoi(node.text)};
      return known(number).value().with(kind.origin);
    }
    case Syntax::real: {
      double value = 0;
      std::from_chars(node.text.data(), end, value);
      return real(value);
    }
    case Syntax::string: return string(node.text);
    case Syntax::builtin: return Value(Kind::builtin, {}, node.text);
    case Syntax::unsupported: refuse(node.text);
    default: fail(ErrorKind::invalid_argument, "the tree has a statement where a value should be");
  }
}

int Interpreter::frame_that_has(const std::string& name) const {
  int frame = context_.frame;
  while (frame >= 0 && !object(frame).find(string(name))) frame = object(frame).parent;
  return frame;
}

Value Interpreter::read(const std::string& name) {
  if (const int frame = frame_that_has(name); frame >= 0) {
    return without(Kind::unbound, object(frame).get(string(name)),
                   "'" + name + "' is used before it has a value");
  }
  for (const Node& binding : (*context_.scope)[1].children) {
    if (binding.text == name) return captured(binding[0]);
  }
  refuse("the name '" + name + "' is not defined");
}

std::vector<Value> Interpreter::evaluate_items(const Node& node) {
  std::vector<Value> items;
  for (const Node& child : node.children) {
    if (child.kind == Syntax::starred) {
      for (const Value& item : elements(evaluate(child[0]))) items.push_back(hold(item));
    } else {
      items.push_back(evaluate(child));
    }
  }
  return items;
}

Scalar Interpreter::truth(const Value& value) {
  const auto of_alternative = [&](const Value& x) -> Value {
    if (x.kind == Kind::scalar) return convert(x.scalar, Type::boolean);
    if (x.kind == Kind::mixed) return convert(x[2].scalar, Type::boolean);
    if (x.kind == Kind::string) return boolean(!x.text.empty());
    if (x.kind == Kind::opaque) refuse(x.text);
    if (is_array(x)) refuse("an array is neither true nor false; test its length or an element");
    for (const char* method : {"__bool__", "__len__"}) {
      if (const auto result = call_special(x, method)) return truth(*result);
    }
    if (is_sequence(x) || x.kind == Kind::dict || x.kind == Kind::lazy)
      return convert(count(*this, x), Type::boolean);
    return boolean(x.kind != Kind::none);
  };
  return dispatch(value, of_alternative).scalar.with({});
}

/// Like truth(evaluate(node)), but the operands of `and` and `or` need not be joined.
Scalar Interpreter::test(const Node& node) {
  if (node.kind != Syntax::logical) {
    const Scoped here(place, place_of(node));
    const Holding operand(*this);
    return truth(evaluate(node));
  }
  const bool is_or = node.text == "or";
  const Scalar left = test(node[0]);
  return branch(
             is_or ? negation(left) : left, [&] { return test(node[1]); }, [&] { return boolean(is_or); })
      .scalar;
}

Value Interpreter::operate(const std::string& operation, const Value& left, const Value& right) {
  if (has_class(left) || has_class(right) || may_be_sequence(left) || may_be_sequence(right)) {
    if (left.kind == Kind::choice)
      return dispatch(left, [&](const Value& x) { return operate(operation, x, right); });
    if (right.kind == Kind::choice)
      return dispatch(right, [&](const Value& y) { return operate(operation, left, y); });
    if (auto result = call_special(left, "__" + special_name(operation) + "__", {right})) return *result;
    if (auto result = call_special(right, "__r" + special_name(operation) + "__", {left})) return *result;
  }
  if (left.kind == Kind::none || right.kind == Kind::none) fault(ErrorKind::wrong_type, "an operand is None");
  if (is_array(left) || is_array(right) || operation == "@")
    return array_arithmetic(*this, operation, left, right);
  if (is_sequence(left) || is_sequence(right)) return sequence_arithmetic(*this, operation, left, right);
  if (left.kind == Kind::string) refuse("strings can only be passed along and compared");
  return arithmetic(*this, operation, left, right);
}

Scalar Interpreter::relate(const std::string& relation, const Value& left, const Value& right) {
  if (relation == "is") return is_identical(*this, left, right);
  if (relation == "in") return contains(*this, right, left);
  if (relation == "is not") return negation(relate("is", left, right));
  if (relation == "not in") return negation(relate("in", left, right));
  if (left.kind == Kind::choice && has_class(left)) {
    return dispatch(left, [&](const Value& x) { return relate(relation, x, right); }).scalar;
  }
  if (auto result = call_special(left, "__" + special_name(relation) + "__", {right})) return truth(*result);
  if (relation == "!=") return negation(relate("==", left, right));
  return relation == "==" ? equals(*this, left, right) : is_ordered(*this, relation, left, right);
}

Value Interpreter::evaluate_unary(const Node& node) {
  if (node.text == "not") return negation(test(node[0]));
  const Value operand = evaluate(node[0]);
  if (!may_be_array(operand)) return apply_unary(node.text, operand);
  return item_by_item(*this, {operand},
                      [&](const std::vector<Value>& x) { return apply_unary(node.text, x[0]); });
}

Value Interpreter::apply_unary(const std::string& sign, const Value& operand) {
  if (sign == "~") return inverted(*this, operand);
  if (sign == "+") return operand.is(Type::boolean) ? as_integer(*this, operand) : as_number(*this, operand);
  return dispatch(operand, [&](const Value& x) {
    const auto result = call_special(x, "__neg__");
    return result ? *result : negative(*this, x);
  });
}

Value Interpreter::evaluate_logical(const Node& node) {
  Value left = evaluate(node[0]);
  const Scalar goes_on = node.text == "or" ? negation(truth(left)) : truth(left);
  return branch(
      goes_on, [&] { return evaluate(node[1]); }, [&] { return left; });
}

Value Interpreter::evaluate_comparison(const Node& node, std::size_t link, const Value& left) {
  const Value right = evaluate(node[link][0]);
  const std::string& relation = node[link].text;
  if (node.children.size() == 2 && !special_name(relation).empty() &&
      (may_be_array(left) || may_be_array(right))) {
    return item_by_item(*this, {left, right},
                        [&](const std::vector<Value>& x) { return relate(relation, x[0], x[1]); });
  }
  const Scalar holds = relate(relation, left, right);
  if (link + 1 == node.children.size()) return holds;
  return branch(
      holds, [&] { return evaluate_comparison(node, link + 1, right); },
      [&] { return boolean(false).with(holds.origin); });
}

/// As in table[1:, 0]. A copy serves for NumPy's view, since a table cannot change.
Value Interpreter::part_of_table(const Value& table, std::span<const Node> axes) {
  std::vector<Value> indices;
  for (const Node& axis : axes)
    indices.push_back(axis.kind == Syntax::slice ? tuple(evaluate_items(axis)) : evaluate(axis));
  const std::function<Value(const Value&, std::size_t)> take = [&](const Value& part, std::size_t axis) {
    if (axis == axes.size()) return part;
    if (axes[axis].kind != Syntax::slice) return take(get_item(*this, part, indices[axis]), axis + 1);
    const Value rows = get_slice(*this, part, indices[axis].items());
    return Value(Kind::tuple,
                 mapped(all_items(*this, rows), [&](const Value& row) { return take(row, axis + 1); }),
                 "array");
  };
  return take(table, 0);
}

Value Interpreter::evaluate_subscript(const Node& node) {
  const Value container = evaluate(node[0]);
  if (node[1].kind == Syntax::slice) return get_slice(*this, container, evaluate_items(node[1]));
  const bool is_table =
      container.kind == Kind::table || (container.kind == Kind::view && container[0].kind == Kind::table);
  if (is_table && node[1].kind == Syntax::tuple &&
      std::ranges::count(node[1].children, Syntax::slice, &Node::kind) > 0) {
    return part_of_table(container, node[1].children);
  }
  const Value index = evaluate(node[1]);
  if (auto result = call_special(container, "__getitem__", {index})) return *result;
  return get_item(*this, container, index);
}

Value Interpreter::evaluate(const Node& node) { return hold(evaluate_by_kind(node)); }

Value Interpreter::evaluate_by_kind(const Node& node) {
  const Scoped here(place, place_of(node));
  const Holding operands(*this);
  switch (node.kind) {
    case Syntax::name: return read(node.text);
    case Syntax::parameter: return parameters_.at(std::stoul(node.text));
    case Syntax::reference:
    case Syntax::record: return captured(node);
    case Syntax::tuple: return tuple(evaluate_items(node));
    case Syntax::set: return captured(node);
    case Syntax::list: return make_list(*this, evaluate_items(node));
    case Syntax::dict: return make_dict(*this, evaluate_items(node));
    case Syntax::unary: return evaluate_unary(node);
    case Syntax::binary: {
      const Value left = evaluate(node[0]);
      return operate(node.text, left, evaluate(node[1]));
    }
    case Syntax::logical: return evaluate_logical(node);
    case Syntax::compare: return evaluate_comparison(node, 1, evaluate(node[0]));
    case Syntax::conditional:
      return branch(
          test(node[0]), [&] { return evaluate(node[1]); }, [&] { return evaluate(node[2]); });
    case Syntax::call: return evaluate_call(node);
    case Syntax::attribute: return attribute(evaluate(node[0]), node.text);
    case Syntax::subscript: return evaluate_subscript(node);
    case Syntax::slice: refuse("a slice cannot stand here; use a loop over the indices");
    case Syntax::named: {
      Value value = evaluate(node[0]);
      assign({Syntax::name, node.text}, value);
      return value;
    }
    case Syntax::comprehension: return make_comprehension(node);
    case Syntax::function: return make_function(node);
    default: return literal(node);
  }
}

}  // namespace hotloop::formula::detail
