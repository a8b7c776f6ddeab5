#include <algorithm>
#include <array>

#include "hotloop/formula/detail/arrays.hpp"
#include "hotloop/formula/detail/builtins.hpp"
#include "hotloop/formula/detail/comparisons.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

/// Something whose items can be had by position.
Value indexable(const Call& call, const Value& iterable) {
  const Value source = consume(call.machine, iterable);
  return source.kind == Kind::generator ? tuple(call.machine.elements(source)) : source;
}

Value lazy_iterator(const Call& call, std::vector<Value> items) {
  return make_iterator(call.machine, Value(Kind::lazy, std::move(items), std::string(call.name)));
}

Value len_builtin(const Call& call) {
  if (auto result = call.machine.call_special(call[0], "__len__")) return *result;
  if (const Shape* shape = call.machine.reduced_shape(call[0])) return integer((*shape)[0]);
  return as_python(count(call.machine, call[0]));
}

Value range_builtin(const Call& call) {
  const auto bound = [&](std::size_t i) { return as_integer(call.machine, call[i]).with({}); };
  if (!call.has(1)) return Value(Kind::range, {integer(0), bound(0), integer(1)});
  const Scalar step = call.has(2) ? bound(2) : integer(1);
  call.machine.check(call.machine.truth(step), ErrorKind::invalid_argument,
                     "the step of a range cannot be zero");
  return Value(Kind::range, {bound(0), bound(1), step});
}

Value zip_builtin(const Call& call) {
  Interpreter& machine = call.machine;
  std::vector<Value> zipped;
  for (std::size_t i = 0; i + 1 < call.values.size(); ++i) zipped.push_back(indexable(call, call[i]));
  if (call.values.back().scalar.is(1)) {
    for (const Value& other : zipped) {
      machine.check(machine.compare("==", count(machine, other), count(machine, zipped[0])),
                    ErrorKind::invalid_argument, "the arguments of a strict zip differ in length");
    }
  }
  return lazy_iterator(call, std::move(zipped));
}

/// As in CPython, a later item wins only if it is strictly better, which decides what becomes of NaN.
Value extreme(const Call& call, const std::string& relation) {
  Interpreter& machine = call.machine;
  const std::size_t given = call.values.size() - 2;
  const auto keep_better = [&](const Value& so_far, const Value& item) {
    Value entry = tuple({item, call.has(given) ? machine.call(call[given], {{item}}) : item});
    return machine.dispatch(so_far, [&](const Value& best) {
      if (best.kind == Kind::none) return entry;
      const Scalar is_better = machine.relate(relation, entry[1], best[1]);
      return machine.prefer(is_better, entry, best);
    });
  };
  Value best = none();
  if (given == 1) {
    best = machine.reduce(machine.reduced(call[0]), best, keep_better);
  } else {
    for (std::size_t i = 0; i < given; ++i) best = keep_better(best, call[i]);
  }
  return machine.dispatch(best, [&](const Value& entry) {
    if (entry.kind != Kind::none) return entry[0];
    if (!call.has(given + 1)) machine.fault(ErrorKind::invalid_argument, "the sequence is empty");
    return call[given + 1];
  });
}

Value sum_builtin(const Call& call) {
  const auto add = [&](const Value& total, const Value& item) {
    return call.machine.operate("+", total, item);
  };
  return call.machine.reduce(call.machine.reduced(call[0]), call.get(1, integer(0)), add);
}

/// From Python 3.12, sum adds its own floats with Neumaier's compensation, and from 3.14 the ints among them.
Value compensated_sum(const Call& call) {
  Interpreter& machine = call.machine;
  const auto is_pythons = [](const Value& x) {
    return x.is_number() && !mixed_kinds(x)[2].origin.is_numpy();
  };
  const auto add = [&](const Value& state, const Value& item) {
    const Value total = machine.operate("+", state[0], item);
    if (!is_pythons(state[0]) || !is_pythons(item)) return tuple({total, state[1]});
    const auto is_whole = [](const Value& x) { return mixed_kinds(x)[0]; };
    const Scalar is_plain =
        machine.either(is_whole(state[0]), call.name == "sum_3_12" ? is_whole(item) : boolean(false));
    if (is_plain.is(1)) return tuple({total, state[1]});
    const Scalar a = as_float(machine, state[0]);
    const Scalar b = as_float(machine, item);
    const auto error = [&](const Scalar& larger, const Scalar& smaller) {
      return machine.compute("+", {machine.compute("-", {larger, as_float(machine, total)}), smaller});
    };
    const Scalar is_larger = machine.compare(">=", machine.compute("abs", {a}), machine.compute("abs", {b}));
    const Scalar lost =
        machine.compute("+", {state[1].scalar, machine.select(is_larger, error(a, b), error(b, a))});
    return tuple({total, machine.select(is_plain, state[1].scalar, lost)});
  };
  const Value state =
      machine.reduce(machine.reduced(call[0]), tuple({call.get(1, integer(0)), real(0)}), add);
  const Scalar lost = state[1].scalar;
  return machine.branch(
      machine.both(machine.convert(lost, Type::boolean), is_finite(machine, lost)),
      [&] { return arithmetic(machine, "+", state[0], lost); }, [&] { return state[0]; });
}

/// NumPy's, over all axes.
Value sum_of_all(Interpreter& machine, const Value& values, const Value& start) {
  return machine.reduce(values, start, [&](const Value& total, const Value& item) {
    return may_be_sequence(item) ? sum_of_all(machine, item, total) : machine.operate("+", total, item);
  });
}

/// Whether some item's truth is as wanted. Later items are not evaluated.
Scalar finds(const Call& call, bool wanted) {
  Interpreter& machine = call.machine;
  const auto search = [&](Label& end) {
    machine.iterate(machine.reduced(call[0]), [&](const Value& item) {
      const Scalar is_true = machine.truth(item);
      machine.when(wanted ? is_true : machine.negation(is_true), [&] { machine.leave(end, boolean(true)); });
    });
    return boolean(false);
  };
  return machine.block(search).scalar;
}

constexpr const char* bool_or_int =
    "this is a bool on some paths and an int on others; convert it with int() or bool()";

/// For each built-in type that a value can be tested for, what type_name calls such a value.
const std::map<std::string, std::string>& builtin_types() {
  static const std::map<std::string, std::string> names{
      {"bool", "a bool"},   {"int", "an int"},  {"float", "a float"}, {"str", "a string"},
      {"tuple", "a tuple"}, {"list", "a list"}, {"dict", "a dict"},   {"numpy.ndarray", "an array"}};
  return names;
}

/// Whether a number's type is bool, int or float. hotloop's own library functions take every number for that.
bool is_pythons_own(Interpreter& machine, const Scalar& number) {
  if (machine.in_library()) return true;
  if (number.origin.may_be_python && number.origin.may_be_numpy)
    machine.refuse("this is a NumPy scalar on some paths only; convert it with int() or float()");
  return number.origin.may_be_python;
}

Value class_of(Interpreter& machine, const Value& value) {
  if (value.kind == Kind::opaque) machine.refuse(value.text);
  if (value.scalar.origin.may_be_bool && value.kind == Kind::scalar) machine.refuse(bool_or_int);
  if (value.kind == Kind::mixed) {
    return machine.prefer(value[0].scalar, class_of(machine, value[1]), class_of(machine, value[2]));
  }
  if (value.kind == Kind::scalar && !is_pythons_own(machine, value.scalar))
    return Value(Kind::builtin, {}, concat("numpy.", value.scalar.origin.dtype.value_or(DType::float64)));
  if (has_class(value)) {
    Value type(Kind::class_);
    type.node = value.node;
    return type;
  }
  for (const auto& [name, described] : builtin_types()) {
    if (described == type_name(value)) return Value(Kind::builtin, {}, name);
  }
  return Value(Kind::builtin, {}, "the type of " + type_name(value));
}

Scalar is_instance(Interpreter& machine, const Value& value, const Value& type) {
  if (type.kind == Kind::tuple) {
    Scalar any = boolean(false);
    for (const Value& option : type.items()) any = machine.either(any, is_instance(machine, value, option));
    return any;
  }
  if (type.kind == Kind::class_) {
    machine.require_testable(*type.node);
    return boolean(has_class(value) && machine.is_subclass(*value.node, *type.node));
  }
  if (type.text == "int" || type.text == "float") {
    if (!value.is_number()) return boolean(false);
    const auto [is_whole, whole, fraction] = mixed_kinds(value);
    if (type.text == "int")
      return is_whole.is(0) || !is_pythons_own(machine, whole) ? boolean(false) : is_whole;
    // numpy.float64 is a float, but numpy.float32 is not.
    const bool is_other = fraction.type == Type::single && !is_pythons_own(machine, fraction);
    return is_other ? boolean(false) : machine.negation(is_whole);
  }
  if (type.text == "bool" && value.is_number()) {
    if (!value.is(Type::boolean) && mixed_kinds(value)[1].origin.may_be_bool) machine.refuse(bool_or_int);
    return boolean(value.is(Type::boolean) && is_pythons_own(machine, value.scalar));
  }
  if (!builtin_types().contains(type.text))
    machine.refuse("isinstance does not know this type; test the value instead");
  return boolean(type_name(value) == builtin_types().at(type.text));
}

Value isinstance_builtin(const Call& call) {
  return call.machine.dispatch(call[0],
                               [&](const Value& x) { return is_instance(call.machine, x, call[1]); });
}

Value super_builtin(const Call& call) {
  Value proxy(Kind::super, {call[1]});
  proxy.node = call[0].node;
  if (call[0].kind != Kind::class_ || call[1].node == nullptr)
    call.machine.refuse("super() needs a class and an instance");
  return proxy;
}

Value dict_builtin(const Call& call) {
  if (!call.has(0)) return make_dict(call.machine, {});
  const bool is_dict = alternatives(call[0])[0].kind == Kind::dict;
  std::vector<Value> entries;
  for (const Value& item : call.machine.elements(call[0])) {
    const std::vector<Value> pair =
        is_dict ? std::vector{item, get_item(call.machine, call[0], item)} : all_items(call.machine, item);
    if (pair.size() != 2) call.machine.refuse("dict() takes a dict, pairs or keywords");
    entries.insert(entries.end(), pair.begin(), pair.end());
  }
  return make_dict(call.machine, entries);
}

void require_kind(const Call& call, bool is_right, const char* kind) {
  if (!is_right)
    call.machine.refuse(concat("this method needs ", kind, ", but this is ", type_name(call[0])));
}

Value extend_list(const Call& call, const std::vector<Value>& more) {
  require_kind(call, type_name(call[0]) == "a list", "a list");
  for (const Value& item : more) edit_items(call.machine, call[0]).push_back(item);
  return none();
}

std::int64_t constant_position(const Call& call, const Value& index) {
  require_kind(call, type_name(call[0]) == "a list", "a list");
  const Scalar position = call.machine.settle(as_integer(call.machine, index));
  if (!position.is_constant())
    call.machine.refuse("this position must be a constant; assign the items in a loop");
  const auto i = static_cast<std::int64_t>(position.constant);
  return i < 0 ? i + static_cast<std::int64_t>(count(call.machine, call[0]).constant) : i;
}

Value pop_method(const Call& call) {
  const std::int64_t position = constant_position(call, call.get(1, integer(-1)));
  Value item = get_item(call.machine, call[0],
                        call.machine.settle(as_integer(call.machine, call.get(1, integer(-1)))));
  std::vector<Value>& items = edit_items(call.machine, call[0]);
  items.erase(items.begin() + position);
  return item;
}

Value insert_method(const Call& call) {
  const std::int64_t position = constant_position(call, call[1]);
  std::vector<Value>& items = edit_items(call.machine, call[0]);
  items.insert(items.begin() + std::clamp<std::int64_t>(position, 0, std::ssize(items)), call[2]);
  return none();
}

Value copy_method(const Call& call) {
  if (call[0].kind == Kind::dict) return dict_builtin(call);
  if (is_array(call[0])) return make_array(call.machine, call[0]);
  return make_list(call.machine, call.machine.elements(call[0]));
}

Value index_method(const Call& call) {
  Interpreter& machine = call.machine;
  const std::vector<Value> items = all_items(machine, call[0]);
  Scalar position = integer(-1);
  for (std::int64_t i = std::ssize(items); i-- > 0;) {
    position = machine.select(equals(machine, items[i], call[1]), integer(i), position);
  }
  machine.check(machine.compare(">=", position, integer(0)), ErrorKind::invalid_argument,
                "the value is not in the list");
  return position;
}

Value get_method(const Call& call) {
  require_kind(call, call[0].kind == Kind::dict, "a dict");
  return call.machine.branch(
      contains(call.machine, call[0], call[1]), [&] { return get_item(call.machine, call[0], call[1]); },
      [&] { return call.get(2, none()); });
}

/// A view, so that it shows what is stored later.
Value view_of_dict(const Call& call, const char* part) {
  require_kind(call, call[0].kind == Kind::dict, "a dict");
  return Value(Kind::lazy, {call[0]}, part);
}

/// A ufunc that is written in the subset: call[0], on the rest.
Value ufunc_builtin(const Call& call) {
  const auto of_numbers = [&](const std::vector<Value>& x) {
    return as_numpy(call.machine.call(call[0], {mapped(x, as_ufunc_operand)}));
  };
  return item_by_item(call.machine, {call.values.begin() + 1, call.values.end()}, of_numbers);
}

// clang-format off
constexpr auto of_sequences = std::to_array<Builtin>({
    {"len", 1, 1, len_builtin},
    {"range", 1, 3, range_builtin},
    {"zip", 1, Builtin::any_number, zip_builtin, "strict"},
    {"enumerate", 1, 2, [](const Call& c) { return lazy_iterator(c, {indexable(c, c[0]), c.get(1, integer(0))}); }, "start"},
    {"reversed", 1, 1, [](const Call& c) { return lazy_iterator(c, {c[0], count(c.machine, c[0])}); }},
    {"iter", 1, 1, [](const Call& c) { return c[0].kind == Kind::iterator ? c[0] : make_iterator(c.machine, c[0]); }},
    {"list", 0, 1, [](const Call& c) { return make_list(c.machine, c.machine.elements(c.get(0, tuple({})))); }},
    {"tuple", 0, 1, [](const Call& c) { return tuple(c.machine.elements(c.get(0, tuple({})))); }},
    {"dict", 0, 1, dict_builtin},
    {"numpy.array", 1, 1, [](const Call& c) { return make_array(c.machine, c[0]); }},
    {"min", 1, Builtin::any_number, [](const Call& c) { return extreme(c, "<"); }, "key default"},
    {"max", 1, Builtin::any_number, [](const Call& c) { return extreme(c, ">"); }, "key default"},
    {"sum", 1, 2, sum_builtin, "start"},
    {"sum_3_12 sum_3_14", 1, 2, compensated_sum, "start"},
    {"numpy.sum .sum", 1, 1, [](const Call& c) {
       return sum_of_all(c.machine, c.machine.reduced(c[0]), integer(0).with(numpy_origin(DType::int64))); }},
    {"numpy.matmul numpy.dot .dot", 2, 2, [](const Call& c) { return array_arithmetic(c.machine, "@", c[0], c[1]); }},
    {"any", 1, 1, [](const Call& c) -> Value { return finds(c, true); }},
    {"all", 1, 1, [](const Call& c) -> Value { return c.machine.negation(finds(c, false)); }},
    {"isinstance", 2, 2, isinstance_builtin},
    {"type", 1, 1, [](const Call& c) {
       return c.machine.dispatch(c[0], [&](const Value& x) { return class_of(c.machine, x); }); }},
    {"super", 2, 2, super_builtin},
    {"object.__init__", 0, 0, [](const Call&) { return none(); }},
    {"types.MethodType", 2, 2, [](const Call& c) { return Value(Kind::method, c.values); }},
    {".append", 2, 2, [](const Call& c) { return extend_list(c, {c[1]}); }},
    {".extend", 2, 2, [](const Call& c) { return extend_list(c, c.machine.elements(c[1])); }},
    {".pop", 1, 2, pop_method},
    {".insert", 3, 3, insert_method},
    {".copy", 1, 1, copy_method},
    {".index", 2, 2, index_method},
    {".get", 2, 3, get_method},
    {".keys", 1, 1, [](const Call& c) { return view_of_dict(c, "keys"); }},
    {".values", 1, 1, [](const Call& c) { return view_of_dict(c, "values"); }},
    {".items", 1, 1, [](const Call& c) {
       return Value(Kind::lazy, {view_of_dict(c, "keys"), view_of_dict(c, "values")}, "zip"); }},
    // For the library functions that are written in the subset.
    {"hotloop.ufunc", 2, Builtin::any_number, ufunc_builtin},
    {"hotloop.as_numpy", 1, 1, [](const Call& c) { return as_numpy(c[0]); }},
    {"hotloop.reduced", 1, 1, [](const Call& c) { return c.machine.reduced(c[0]); }},
});
// clang-format on

}  // namespace

std::span<const Builtin> sequence_builtins() { return of_sequences; }

}  // namespace hotloop::formula::detail
