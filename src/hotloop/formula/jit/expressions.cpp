#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

Value symbol(const std::string& text) { return Value(Kind::builtin, {}, text); }
bool are_texts(const Value& value) { return std::ranges::all_of(alternatives(value), is_text); }

/// A slice or an index of an array whose parts have one kind each.
Value settle_parts(Whole& machine, const Value& index, const std::function<Value(const Value&)>& action) {
  if (index.kind == Kind::choice && !is_numeric(index))
    return machine.for_each_option(index, [&](const Value& x) { return settle_parts(machine, x, action); });
  for (std::size_t i = 0; index.kind == Kind::tuple && i < index.items().size(); ++i) {
    if (index[i].kind != Kind::choice || is_numeric(index[i])) continue;
    return machine.for_each_option(index[i], [&](const Value& option) {
      std::vector<Value> parts = index.items();
      parts[i] = option;
      return settle_parts(machine, tuple(std::move(parts)), action);
    });
  }
  return action(index);
}

std::optional<Value> part_of_tuple(Whole& machine, const Value& items, const Value& index) {
  const Scalar length = integer(std::ssize(items.items()));
  if (index.kind != Kind::slice)
    return machine.choose(checked_index(machine, index, length, "tuple index out of range"), items.items());
  const auto [start, count, step] = bounds_of(machine, index, length);
  if (!start.is_constant() || !count.is_constant() || !step.is_constant()) return std::nullopt;
  std::vector<Value> part;
  part.reserve(bits_of(count));
  for (std::int64_t i = 0; i < bits_of(count); ++i) part.push_back(items[bits_of(start) + i * bits_of(step)]);
  return tuple(std::move(part));
}

/// Whether NumPy does the operation. To Python's complex on its left, a float64 is just a float.
bool is_numpys_complex(const Value& left, const Value& right) {
  const auto is_numpys = [](const Value& x) {
    return is_ndarray(x) || type_word(x) == "complex" || (x.is_number() && is_numpy(x.scalar));
  };
  return (is_complex(left) || is_complex(right)) &&
         (is_numpys(left) || (is_numpys(right) && !right.is(Type::real)));
}

std::string mirrored(const std::string& relation) {
  return relation[0] == '<'   ? ">" + relation.substr(1)
         : relation[0] == '>' ? "<" + relation.substr(1)
                              : relation;
}

}  // namespace

std::string type_word(const Value& value) {
  if (is_numeric(value)) return "number";
  if (is_ndarray(value)) return "ndarray";
  if (is_text(value)) return "str";
  switch (value.kind) {
    case Kind::none: return "None";
    case Kind::tuple:
      // A stand-in (hotloop/_jit/library) is named by its word and a space, which no class of a user's has.
      return value.node != nullptr && value.node->text.find(' ') != std::string::npos
                 ? std::string(jit::class_in(value.node->text))
                 : "tuple";
    case Kind::stored: return value.node == nullptr ? std::string(jit::family_of(value.text)) : "instance";
    case Kind::instance: return "instance";
    case Kind::range: return "range";
    case Kind::slice: return "slice";
    case Kind::dtype: return "dtype";
    case Kind::iterator:
    case Kind::generator: return is_view(value) ? "view" : "iterator";
    case Kind::builtin: return value.text;
    default: return "other";
  }
}

Value Whole::for_each_option(const Value& value, const std::function<Value(const Value&)>& action) {
  if (value.kind != Kind::choice) return action(value);
  std::size_t refusals = 0;
  return dispatch(value, [&](const Value& option) {
    Value result;
    const auto refusal = attempt([&] { result = action(option); });
    if (!refusal) return result;
    if (++refusals == value.items().size()) throw Refusal(*refusal);
    fail_unless(boolean(false), intern(manifest.failures, {"NotImplementedError", refusal->message}));
    return result;
  });
}

Value Whole::keep(const Value& value) {
  const std::function<bool(const Value&)> waits = [&](const Value& x) {
    return x.kind == Kind::expression || (x.kind == Kind::generator && !is_view(x)) ||
           ((x.kind == Kind::tuple || x.kind == Kind::choice) && std::ranges::any_of(x.items(), waits));
  };
  if (!waits(value)) return value;
  if (value.kind == Kind::choice) return dispatch(value, [&](const Value& option) { return keep(option); });
  if (value.kind == Kind::tuple)
    return value.with_items(mapped(value.items(), [&](const Value& x) { return keep(x); }));
  return hold(value.kind == Kind::generator ? make_iterator(*this, value) : computed(*this, value));
}

Value Whole::captured(const Node& node) {
  if (node.kind == Syntax::parameter) return parameters_.at(std::stoul(node.text));
  return Interpreter::captured(node);
}

Value Whole::evaluate_name(const std::string& name) {
  const int frame = frame_that_has(name);
  Value value = frame < 0 ? read(name) : object(frame).get(string(name));
  if (is_stored(value, "cell"))
    return read_cell(*this, value, "NameError", "name '" + name + "' is not defined");
  const std::string message =
      "cannot access local variable '" + name + "' where it is not associated with a value";
  if (value.kind == Kind::unbound) raise("UnboundLocalError", message);
  const auto options = alternatives(value);
  if (const auto unbound = std::ranges::find(options, Kind::unbound, &Value::kind);
      unbound != options.end()) {
    raise_unless(compare("!=", value.scalar, integer(unbound - options.begin())), "UnboundLocalError",
                 message);
    std::vector<Value> others = value.items();
    others[unbound - options.begin()] = unbound == options.begin() ? others.back() : others.front();
    value = choose(value.scalar, others);
  }
  for (const Value& option : alternatives(value)) {
    const Value& first = option.kind == Kind::ndarray || option.kind == Kind::stored ? option[0] : option;
    if (!in_library() && first.scalar.is_variable()) names_.try_emplace(first.scalar.variable, name);
  }
  return value;
}

Value Whole::evaluate_container(const Node& node, const std::string& type) {
  if (std::ranges::count(node.children, Syntax::starred, &Node::kind) == 0 && type == "tuple")
    return tuple(evaluate_items(node));
  // The parts of each item, in a row: a starred one may have any number.
  std::vector<std::pair<Value, bool>> parts;
  for (const Node& child : node.children) {
    const Value value = evaluate(child.kind == Syntax::starred ? child[0] : child);
    if (child.kind != Syntax::starred) {
      parts.emplace_back(value, false);
    } else if (const auto items = static_items(value)) {
      for (const Value& item : *items) parts.emplace_back(hold(item), false);
    } else {
      parts.emplace_back(hold(call_helper("list", {value})), true);
    }
  }
  if (type == "tuple" && std::ranges::none_of(parts, [](const auto& part) { return part.second; }))
    return tuple(mapped(parts, [](const auto& part) { return part.first; }));
  Value list = new_container(*this, site_here(type));
  for (const auto& [value, is_many] : parts) {
    if (is_many) {
      iterate(value, [&](const Value& item) { append_item(*this, list, item); });
    } else {
      append_item(*this, list, value);
    }
  }
  return list;
}

Value Whole::evaluate_links(const Node& node, std::size_t link, const Value& left) {
  const Value right = evaluate(node[link][0]);
  if (link + 1 == node.children.size()) return compare_values(node[link].text, left, right);
  const Value middle = keep(right);
  Value holds = compare_values(node[link].text, left, middle);
  return branch(
      truth(holds), [&] { return evaluate_links(node, link + 1, middle); }, [&] { return holds; });
}

Value Whole::evaluate_by_kind(const Node& node) {
  const Scoped here(place, place_of(node));
  const Holding operands(*this);
  if (node.kind == Syntax::name) return evaluate_name(node.text);
  const Step step(trail, node);
  switch (node.kind) {
    case Syntax::tuple: return evaluate_container(node, "tuple");
    case Syntax::list: return evaluate_container(node, "list");
    case Syntax::slice: return Value(Kind::slice, evaluate_items(node));
    case Syntax::compare: return evaluate_links(node, 1, evaluate(node[0]));
    case Syntax::unary:
      return node.text == "not" ? negation(test(node[0])).with({}) : unary(node.text, evaluate(node[0]));
    case Syntax::subscript: {
      const Value container = keep(evaluate(node[0]));
      return get(container, evaluate(node[1]));
    }
    case Syntax::named: {
      Value value = keep(evaluate(node[0]));
      assign({Syntax::name, node.text}, value);
      return value;
    }
    case Syntax::comprehension: {
      const Value generator = hold(make_generator(node));
      const Value ready = hold(generator.with_items({keep(generator[0])}));
      return node.text == "list" ? call_helper("list", {ready}) : ready;
    }
    default: return Interpreter::evaluate_by_kind(node);
  }
}

Scalar Whole::truth(const Value& value) {
  if (is_numeric(value)) {
    const bool are_bools =
        std::ranges::all_of(alternatives(value), [](const Value& x) { return x.is(Type::boolean); });
    if (value.kind == Kind::scalar || are_bools)
      return convert((are_bools ? common_number(value, Type::boolean) : value.scalar).with({}), Type::boolean)
          .with({});
  }
  const auto of_option = [&](const Value& x) -> Value {
    if (x.is_number()) return truth(x);
    if (x.kind == Kind::string) return boolean(!x.text.empty());
    if (x.kind == Kind::opaque) refuse(x.text);
    if (is_stored(x, "object"))
      refuse("this object is of a type that is not supported, and can only be passed along");
    if (x.kind == Kind::dict) return Interpreter::truth(x);
    for (const char* method : {"__bool__", "__len__"}) {
      if (const auto result = call_method(x, method)) return truth(*result);
    }
    return boolean(x.kind != Kind::none);
  };
  return for_each_option(value, of_option).scalar;
}

Value Whole::unary(const std::string& sign, const Value& operand) {
  return for_each_option(operand, [&](const Value& x) -> Value {
    if (x.is_number()) return number_sign(*this, sign, x.scalar);
    if (is_ndarray(x)) return fused(*this, symbol("unary " + sign), {x});
    const char* const name = sign == "-"   ? "__neg__"
                             : sign == "+" ? "__pos__"
                             : sign == "~" ? "__invert__"
                                           : "__abs__";
    if (const auto result = call_method(x, name)) return *result;
    raise("TypeError", concat("bad operand type for unary ", sign, ": ", type_name(x)));
  });
}

Value Whole::operate(const std::string& operation, const Value& left, const Value& right) {
  if (is_numeric(left) && is_numeric(right)) return number_operation(*this, operation, left, right);
  if (left.kind == Kind::choice)
    return for_each_option(left, [&](const Value& x) { return operate(operation, x, right); });
  if (right.kind == Kind::choice)
    return for_each_option(right, [&](const Value& y) { return operate(operation, left, y); });
  if (is_numpys_complex(left, right)) return call_helper("complex " + operation, {left, right});
  const std::string name = special_name(operation) + "__";
  const bool has_array = is_ndarray(left) || is_ndarray(right);
  if (has_array && !has_class(left) && !has_class(right) && !is_text(left))
    return operation == "@" ? call_helper("numpy.matmul", {left, right})
                            : fused(*this, symbol(operation), {left, right});
  if (auto result = call_special(left, "__" + name, {right})) return *result;
  if (!is_ndarray(left) || right.kind != Kind::tuple) {
    if (is_ndarray(left))
      refuse("an array cannot be combined with " + type_name(right) + "; use arrays of real numbers");
    if (auto result = call_special(right, "__r" + name, {left})) return *result;
  }
  if (has_array) return fused(*this, symbol(operation), {left, right});
  if (left.kind == Kind::tuple && right.kind == Kind::tuple && operation == "+")
    return sequence_arithmetic(*this, operation, left, right);
  if (left.kind == Kind::tuple && operation == "*" && right.is(Type::integer) && right.scalar.is_constant() &&
      right.scalar.constant <= 64)
    return sequence_arithmetic(*this, operation, left, right);
  // NumPy's scalars make an array of a sequence, except that an int repeats it.
  const auto meets_sequence = [&](const Value& number, const Value& other) {
    return number.is_number() && is_numpy(number.scalar) && operation != "*" &&
           (type_word(other) == "list" || type_word(other) == "tuple");
  };
  if (meets_sequence(left, right) || meets_sequence(right, left))
    return fused(*this, symbol(operation), {left, right});
  if (auto result = call_method(left, "__" + name, {right})) return *result;
  if (auto result = call_method(right, "__r" + name, {left})) return *result;
  for (const Value* side : {&left, &right}) {
    if (side->kind == Kind::opaque || is_stored(*side, "object") || type_word(*side) == "iterator" ||
        is_view(*side))
      refuse(operation + " is not supported for " + type_name(*side));
  }
  raise("TypeError", concat("unsupported operand types for ", operation, ": ", type_name(left), " and ",
                            type_name(right)));
}

Scalar Whole::is_same_object(const Value& left, const Value& right) {
  const auto of_pair = [&](const Value& a, const Value& b) -> Scalar {
    if (a.is(Type::boolean) && b.is(Type::boolean))
      return is_numpy(a.scalar) == is_numpy(b.scalar) ? compare("==", a.scalar, b.scalar).with({})
                                                      : boolean(false);
    if (type_word(a) != type_word(b) || a.is(Type::boolean) || b.is(Type::boolean)) return boolean(false);
    if (a.kind == Kind::stored && b.kind == Kind::stored) return compare("==", a[0].scalar, b[0].scalar);
    if (a.is_number() || is_ndarray(a) || is_text(a) || a.kind == Kind::tuple || a.kind == Kind::range)
      refuse("'is' is not supported for " + type_name(a) + "; compare with ==");
    return boolean(same(a, b));
  };
  return for_each_option(left,
                         [&](const Value& a) {
                           return for_each_option(right, [&](const Value& b) { return of_pair(a, b); });
                         })
      .scalar;
}

/// Of two values that are neither both numbers, nor arrays, nor of a class that compares itself.
Scalar Whole::are_equal(const Value& left, const Value& right) {
  if (left.kind == Kind::dtype || right.kind == Kind::dtype) {
    const auto a = as_dtype(left);
    const auto b = as_dtype(right);
    return a && b && a->id == b->id ? compare("==", (*a)[0].scalar, (*b)[0].scalar) : boolean(false);
  }
  if (left.kind == Kind::builtin && right.kind == Kind::builtin && left.text != right.text &&
      (left.text == "complex" || right.text == "complex") &&
      (left.text + right.text).find("numpy.complex") != std::string::npos)
    refuse("a complex dtype cannot be compared with complex; compare it with np.complex128");
  if (is_stored(left, "object") || is_stored(right, "object"))
    refuse("an object of a type that is not supported cannot be compared");
  if (is_view(left) || is_view(right)) refuse("a view of a dict cannot be compared; wrap it in set()");
  if (type_word(left) != type_word(right)) return boolean(false);
  if (left.kind == Kind::slice) return are_equal(tuple(left.items()), tuple(right.items()));
  if (left.kind == Kind::tuple && right.kind == Kind::tuple) {
    Scalar all = boolean(left.items().size() == right.items().size());
    for (std::size_t i = 0; i < left.items().size() && !all.is(0); ++i)
      all = both(all, relate("==", left[i], right[i]));
    return all;
  }
  const auto result = call_method(left, "__eq__", {right});
  return result ? truth(*result) : is_same_object(left, right);
}

Value Whole::compare_values(const std::string& relation, const Value& left, const Value& right) {
  if (relation == "is") return is_same_object(left, right);
  if (relation == "is not" || relation == "not in")
    return negation(relate(relation == "is not" ? "is" : "in", left, right));
  if (relation == "in") {
    return for_each_option(right, [&](const Value& container) -> Value {
      const auto result = call_method(container, "__contains__", {left});
      return truth(result ? *result : call_helper("contains", {container, left}));
    });
  }
  if (is_numeric(left) && is_numeric(right)) return number_comparison(*this, relation, left, right);
  if (are_texts(left) && are_texts(right)) {
    const bool only_equality = relation == "==" || relation == "!=";
    const Scalar a = text_number(left);
    const Scalar b = text_number(right);
    return only_equality ? compare(relation, a, b)
                         : compare(relation, query("compare_texts", Type::integer, {a, b}), integer(0));
  }
  if (left.kind == Kind::choice)
    return for_each_option(left, [&](const Value& x) { return compare_values(relation, x, right); });
  if (right.kind == Kind::choice)
    return for_each_option(right, [&](const Value& y) { return compare_values(relation, left, y); });
  if (is_numpys_complex(left, right)) return call_helper("complex " + relation, {left, right});
  if (is_ndarray(left) || is_ndarray(right)) return fused(*this, symbol(relation), {left, right});
  if (auto result = call_special(left, "__" + special_name(relation) + "__", {right})) return *result;
  if (auto result = call_special(right, "__" + special_name(mirrored(relation)) + "__", {left}))
    return *result;
  if (relation == "!=") return negation(relate("==", left, right));
  if (relation == "==") return are_equal(left, right);
  if (is_view(left) || is_view(right)) return are_equal(left, right);  // which refuses
  if (type_word(left) == type_word(right)) {
    if (auto result = call_method(left, "__order__", {right, symbol(relation)})) return *result;
  }
  raise("TypeError",
        concat("'", relation, "' is not supported between ", type_name(left), " and ", type_name(right)));
}

Scalar Whole::relate(const std::string& relation, const Value& left, const Value& right) {
  return truth(compare_values(relation, left, right));
}

Value Whole::get(const Value& container, const Value& index) {
  if (container.kind == Kind::choice)
    return for_each_option(container, [&](const Value& x) { return get(x, index); });
  if (container.kind == Kind::dict) return get_item(*this, container, index);  // of keyword arguments
  if (auto result = call_special(container, "__getitem__", {index})) return *result;
  const auto with_index = [&](const Value& key) -> Value {
    if (container.kind == Kind::ndarray && is_basic_index(key)) {
      const View part = subscripted(*this, View::of(container), key);
      const bool has_ellipsis =
          key.kind == Kind::builtin || std::ranges::count(key.items(), Kind::builtin, &Value::kind) > 0;
      return part.axes.empty() && !has_ellipsis ? read_element(*this, part) : part.value();
    }
    if (container.kind == Kind::tuple) {
      if (auto part = part_of_tuple(*this, container, key)) return *part;
    }
    if (is_stored_sequence(container) && key.kind != Kind::slice) {
      const Scalar length = read_header(*this, container, jit::size_offset);
      return read_item(*this, container,
                       checked_index(*this, key, length, container.text + " index out of range"));
    }
    if (auto result = call_method(container, "__getitem__", {key})) return *result;
    if (container.kind == Kind::opaque || is_stored(container, "object"))
      refuse(type_name(container) + " cannot be indexed");
    raise(container.is_number() && is_numpy(container.scalar) ? "IndexError" : "TypeError",
          type_name(container) + " is not subscriptable");
  };
  return is_dict(container) ? with_index(index) : settle_parts(*this, index, with_index);
}

void Whole::set(const Value& container, const Value& index, const Value& value) {
  if (container.kind == Kind::choice) {
    for_each_option(container, [&](const Value& x) { return set(x, index, value), none(); });
    return;
  }
  if (container.kind == Kind::dict) return set_item(*this, container, index, value);
  const auto with_index = [&](const Value& key) -> Value {
    if (container.kind == Kind::ndarray && is_basic_index(key)) {
      require_writable(*this, View::of(container));
      assign_array(*this, subscripted(*this, View::of(container), key), value);
    } else if (is_stored(container, "list") && key.kind != Kind::slice) {
      const Scalar length = read_header(*this, container, jit::size_offset);
      put_item(*this, container, checked_index(*this, key, length, "list assignment index out of range"),
               value);
    } else if (!call_method(container, "__setitem__", {key, value})) {
      if (container.kind == Kind::opaque || is_stored(container, "object"))
        refuse(type_name(container) + " cannot be changed");
      raise("TypeError", type_name(container) + " does not support item assignment");
    }
    return none();
  };
  is_dict(container) ? with_index(index) : settle_parts(*this, index, with_index);
}

}  // namespace hotloop::formula::detail
