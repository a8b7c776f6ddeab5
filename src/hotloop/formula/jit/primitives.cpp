// What the library in Python stands on. hotloop/_jit/primitives.py says what each does.
#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/numbers.hpp"
#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

using jit::Layout;
using Form = Layout::Form;
using Values = std::vector<Value>;
struct Named {
  std::string_view name;
  Value (*apply)(Whole&, const Values&);
};

template <std::size_t N>
const Named* find_primitive(const std::array<Named, N>& primitives, std::string_view name) {
  const auto found = std::ranges::find(primitives, name, &Named::name);
  return found == primitives.end() ? nullptr : &*found;
}

constexpr int deepest_nesting = 32;

bool is_sequence_name(const std::string& name) {
  return name == "list" || name == "tuple" || name == "collections.deque";
}

std::vector<Scalar> indices_in(Whole& machine, const Value& items) {
  return mapped(machine.elements(items), [&](const Value& x) { return as_index(machine, x); });
}

Value dtype_in(Whole& machine, const Value& value) {
  if (const auto dtype = as_dtype(value)) return *dtype;
  machine.refuse(
      value.kind == Kind::text
          ? "a dtype must be a constant"
          : "this dtype is not supported here; use bool, an int type, float32, float64 or 'U' with a length");
}

std::int64_t constant_in(Whole& machine, const Value& value, const char* what) {
  const Scalar number = as_index(machine, value);
  if (!number.is_constant()) machine.refuse(concat(what, " must be a constant"));
  return bits_of(number);
}

/// What numpy.array may make of a value.
struct ArrayType {
  std::set<DType> dtypes;
  int rank = 0;

  /// For items that stand beside those so far.
  void promote(const ArrayType& other) {
    std::set<DType> both;
    for (const DType a : dtypes) {
      for (const DType b : other.dtypes) both.insert(promoted(a, b));
    }
    if (!other.dtypes.empty()) dtypes = dtypes.empty() ? other.dtypes : both;
    rank = std::max(rank, other.rank);
  }
};

ArrayType array_type_of(Whole& machine, const Layout& layout, int depth) {
  if (layout.name.starts_with('#') && machine.class_named(layout.name).text.starts_with("complex "))
    machine.refuse("an array of complex numbers needs dtype=complex here");
  if (layout.form == Form::number || (layout.form == Form::array && !layout.has_text))
    return {{layout.dtype}, layout.rank};
  ArrayType type;
  if (layout.form == Form::stored && is_sequence_name(layout.name) && depth < deepest_nesting) {
    type = array_type_of(machine, machine.findings.sites[layout.site].item, depth + 1);
    for (int round = 0; round < 2; ++round) type.promote(ArrayType(type));
  } else if (layout.form == Form::tuple || layout.form == Form::choice) {
    for (const Layout& part : layout.parts) {
      const ArrayType own = array_type_of(machine, part, depth);
      if (layout.form == Form::tuple) type.promote(own);
      if (layout.form == Form::choice) type.dtypes.insert(own.dtypes.begin(), own.dtypes.end());
      type.rank = std::max(type.rank, own.rank);
    }
  } else if (layout.form != Form::nothing) {
    machine.refuse("an array can only be made of numbers here; for strings, fill np.empty(n, 'U8')");
  }
  if (layout.form == Form::stored || layout.form == Form::tuple) ++type.rank;
  return type;
}

Value array_type(Whole& machine, const Values& x) {
  const ArrayType type = array_type_of(machine, machine.layout_of(x[0]), 0);
  std::vector<DType> dtypes(type.dtypes.begin(), type.dtypes.end());
  if (dtypes.empty()) dtypes.push_back(DType::float64);
  std::ranges::stable_sort(dtypes, {},
                           [](DType dtype) { return std::pair(is_floating(dtype), size_of(dtype)); });
  return tuple({tuple(mapped(dtypes, [](DType dtype) { return dtype_value(dtype); })), integer(type.rank)});
}

Value result_type(Whole& machine, const Values& x) {
  std::vector<Scalar> kinds;
  for (const Value& operand : x) {
    for (const Value& option : alternatives(operand)) {
      const int element = option.is_number()   ? -1
                          : is_ndarray(option) ? option.id
                                               : dtype_in(machine, option).id;
      if (element == text_element) machine.refuse("this is not supported for an array of strings");
      const auto dtype = static_cast<DType>(element);
      kinds.push_back(option.is_number() ? option.scalar : typed({type_of(dtype)}, dtype));
    }
  }
  return dtype_value(promoted(kinds));
}

Value transposed(Whole& machine, const Values& x) {
  const View view = View::of(machine.keep(x[0]));
  View result = view;
  result.axes.clear();
  std::set<std::int64_t> seen;
  for (const Value& axis : machine.elements(x[1])) {
    const std::int64_t position = constant_in(machine, axis, "an axis");
    if (position < 0 || position >= std::ssize(view.axes) || !seen.insert(position).second)
      machine.raise("ValueError", "axes don't match array");
    result.axes.push_back(view.axes[position]);
  }
  if (result.axes.size() != view.axes.size()) machine.raise("ValueError", "axes don't match array");
  return result.value();
}

Value sheared(Whole& machine, const Values& x) {
  const View view = View::of(machine.keep(x[0]));
  View result = reshaped(machine, view, indices_in(machine, x[1]));
  result.is_read_only = true;
  auto axis = result.axes.begin();
  for (const Value& sources : machine.elements(x[2])) {
    axis->stride = integer(0);
    for (const Value& source : machine.elements(sources)) {
      const View::Axis& old = view.axes.at(constant_in(machine, source, "an axis"));
      axis->stride = plus(machine, axis->stride, times(machine, old.stride, old.step));
    }
    ++axis;
  }
  return result.value();
}

Value codes_of(Whole& machine, const Values& x) {
  if (x[0].kind != Kind::string) machine.refuse(x[1].text + " must be a constant");
  std::vector<Scalar> codes;
  for (const char character : x[0].text) codes.push_back(integer(character));
  return tuple_of(codes);
}

Value math(Whole& machine, const Values& x) {
  const auto operands =
      mapped(Values(x.begin() + 1, x.end()), [](const Value& number) { return number.scalar; });
  const std::string_view name = x[0].text == "fused" ? "fused" : math_function(x[0].text, operands.size());
  const bool warns = name != "fused" && (is_numpy(operands[0]) || machine.is_vectorized);
  return (warns ? apply_math(machine, name, operands) : machine.compute(name, operands))
      .with(operands[0].origin);
}

Value type_of_value(Whole& machine, const Value& value) {
  if (has_class(value)) {
    Value type(Kind::class_);
    type.node = value.node;
    return type;
  }
  std::string name = value.kind == Kind::stored ? std::string(jit::class_in(value.text)) : type_word(value);
  if (value.kind == Kind::text && !value.text.empty()) name = "numpy.str_";
  if (value.is_number()) {
    const Scalar& x = value.scalar;
    name = is_numpy(x)               ? concat("numpy.", dtype_of(x))
           : is_float(x.type)        ? "float"
           : x.type == Type::integer ? "int"
                                     : "bool";
  }
  if (name == "other" || name == "object" || name == "iterator" || name == "view" ||
      value.kind == Kind::builtin)
    machine.refuse("the type of " + type_name(value) + " cannot be tested");
  return Value(Kind::builtin, {}, name == "ndarray" ? "numpy.ndarray" : name == "None" ? "NoneType" : name);
}

Value is_instance(Whole& machine, const Values& x) {
  const Value& type = x[1];
  if (type.kind == Kind::class_) {
    machine.require_testable(*type.node);
    return boolean(has_class(x[0]) && machine.is_subclass(*x[0].node, *type.node));
  }
  if (x[0].kind == Kind::tuple && type_word(x[0]) != "tuple")
    machine.refuse("the type of this " + x[0].node->text + " cannot be tested");
  const std::string own = x[0].kind == Kind::tuple ? "tuple"
                          : has_class(x[0])        ? "class " + x[0].node->text
                                                   : type_of_value(machine, x[0]).text;
  static const std::map<std::string, std::vector<std::string_view>> subtypes{
      {"int", {"int", "bool"}},
      {"float", {"float", "numpy.float64"}},
      {"numpy.integer", {"numpy.int", "numpy.uint"}},
      {"numpy.floating", {"numpy.float"}},
      {"numpy.number", {"numpy.int", "numpy.uint", "numpy.float"}},
      {"numpy.generic", {"numpy.int", "numpy.uint", "numpy.float", "numpy.bool", "numpy.str_"}},
      {"str", {"str", "numpy.str_"}},
      {"dict", {"dict", "collections.defaultdict", "collections.Counter"}},
      {"complex", {"class complex number"}}};
  if (subtypes.contains(type.text))
    return boolean(std::ranges::any_of(subtypes.at(type.text),
                                       [&](std::string_view name) { return own.starts_with(name); }));
  static const std::set<std::string> leaves{"list",
                                            "tuple",
                                            "set",
                                            "frozenset",
                                            "range",
                                            "slice",
                                            "numpy.ndarray",
                                            "numpy.str_",
                                            "collections.deque",
                                            "collections.defaultdict",
                                            "collections.Counter"};
  if (type.kind != Kind::builtin || (!leaves.contains(type.text) && !as_dtype(type)))
    machine.refuse("isinstance does not know this type; test the value instead");
  return boolean(own == type.text);
}

Value range_of(Whole& machine, const Values& x) {
  const Scalar step = as_index(machine, x[2]);
  machine.raise_unless(machine.compare("!=", step, integer(0)), "ValueError",
                       "range() arg 3 must not be zero");
  return Value(Kind::range, {as_index(machine, x[0]), as_index(machine, x[1]), step}, x[3].text);
}

Value host_array(Whole& machine, const Values& x) {
  const Layout result{.form = Form::array,
                      .dtype = static_cast<DType>(dtype_in(machine, x[1]).id),
                      .rank = static_cast<int>(constant_in(machine, x[2], "a rank"))};
  Layout dense = result;
  dense.dense_axis = result.rank - 1;
  const Value array = machine.call_host(x[0].text, dense, {x.begin() + 3, x.end()});
  machine.new_blocks.insert(array[0].scalar.variable);
  return array;
}

Layout object_layout(Whole& machine) {
  return {.form = Form::stored, .site = machine.findings.sites.of_class("object"), .name = "object"};
}

Value change(Whole& machine, std::string_view function, const Values& x, std::optional<Type> result = {}) {
  std::vector<Scalar> operands{x[0][0].scalar};
  for (std::size_t i = 1; i < x.size(); ++i)
    operands.push_back(x[i].kind == Kind::stored ? x[i][0].scalar : as_index(machine, x[i]));
  machine.findings.sites.note_change(x[0].id);
  const Scalar given =
      machine.order(function, result, std::move(operands), machine.findings.sites.find(x[0].id));
  return result ? given : none();
}

// The factory is part of the site's name, where it has a name.
Value new_defaultdict(Whole& machine, const Values& x) {
  const bool is_nested = x[0].kind == Kind::function && x[0].id >= 0;
  const Layout factory = is_nested ? Layout() : machine.layout_of(x[0]);
  if (!is_nested && factory.form != Form::constant)
    machine.refuse("the factory of a defaultdict must be a function or a class");
  const Value table = new_container(machine, machine.site_here("collections.defaultdict " + factory.name));
  return is_nested ? table.with_items({table[0], x[0]}) : table;
}

Value factory_of(Whole& machine, const Values& x) {
  if (x[0].items().size() > 1) return x[0][1];
  return machine.unpack_words({.form = Form::constant, .name = x[0].text.substr(x[0].text.find(' ') + 1)},
                              {});
}

Value call_vectorized(Whole& machine, const Values& x) {
  const Scoped inside(machine.is_vectorized, true);
  return machine.call(x[0], {{x.begin() + 1, x.end()}});
}

Value draw(Whole& machine, std::string_view function, Type type) {
  machine.manifest.draws_numbers = true;
  return machine.order(function, type, {});
}

// These take a choice as it is.
// clang-format off
constexpr auto general = std::to_array<Named>({
    {"kind", [](Whole&, const Values& x) { return string(type_word(x[0])); }},
    {"unbound", [](Whole&, const Values&) { return Value(); }},
    {"require", [](Whole& m, const Values& x) { return m.raise_unless(m.truth(x[0]), x[1].text, x[2].text), none(); }},
    {"refuse", [](Whole& m, const Values& x) -> Value { m.refuse(x[0].text); }},
    {"constant", [](Whole& m, const Values& x) -> Value { return integer(constant_in(m, x[0], x[1].text.c_str())); }},
    {"is_constant", [](Whole&, const Values& x) -> Value { return boolean(x[0].newest_variable() < 0); }},
    {"index", [](Whole& m, const Values& x) -> Value { return as_index(m, x[0]); }},
    {"to_float", [](Whole& m, const Values& x) -> Value { return python_float(m, x[0]); }},
    {"sign", [](Whole& m, const Values& x) { return m.unary(x[0].text, x[1]); }},
    {"select", [](Whole& m, const Values& x) { return m.prefer(m.truth(x[0]), x[1], x[2]); }},
    {"make_range", range_of},
    {"make_slice", [](Whole&, const Values& x) { return Value(Kind::slice, x); }},
    {"bounds", [](Whole& m, const Values& x) {
       const auto [start, count, step] = bounds_of(m, x[0], as_index(m, x[1]));
       return tuple({start, count, step}); }},
    {"static", [](Whole& m, const Values& x) { const auto items = m.static_items(x[0]); return items ? tuple(*items) : none(); }},
    {"generator", [](Whole&, const Values& x) { return Value(Kind::generator, x); }},
    {"view", [](Whole&, const Values& x) { return Value(Kind::generator, x, "view"); }},
    {"viewed", [](Whole&, const Values& x) { return tuple({x[0][1], x[0][2]}); }},
    {"call_vectorized", call_vectorized},
    {"has_gpu", [](Whole& m, const Values&) -> Value { return boolean(m.manifest.has_gpu); }},
    {"is_vectorized", [](Whole& m, const Values&) -> Value { return boolean(m.is_vectorized); }},
    {"plain_text", [](Whole& m, const Values& x) { return Value(Kind::text, {m.text_number(x[0])}); }},
    {"yield_to", [](Whole& m, const Values& x) { return m.yield(x[0], x[1]); }},
    {"keep", [](Whole& m, const Values& x) { return m.keep(x[0]); }},

    {"host", [](Whole& m, const Values& x) { return m.call_host(x[0].text, m.layout_of(x[1]), {x.begin() + 2, x.end()}); }},
    {"host_array", host_array},
    {"host_object", [](Whole& m, const Values& x) { return m.call_host(x[0].text, object_layout(m), {x.begin() + 1, x.end()}); }},
    {"uniform", [](Whole& m, const Values&) { return draw(m, "uniform", Type::real); }},
    {"random_bits", [](Whole& m, const Values&) { return draw(m, "random_bits", Type::integer); }},
    {"reseed", [](Whole& m, const Values& x) { return m.order("reseed", {}, {as_index(m, x[0])}), none(); }},

    {"new", [](Whole& m, const Values& x) { return new_container(m, m.site_here(x[0].text)); }},
    {"new_defaultdict", new_defaultdict},
    {"factory", factory_of},
    {"class_name", [](Whole&, const Values& x) { return string(std::string(jit::class_in(x[0].text))); }},
    {"filled", [](Whole& m, const Values& x) -> Value { return read_header(m, x[0], jit::filled_offset); }},
    {"limit", [](Whole& m, const Values& x) { return change(m, "limit", x); }},
    {"resize_set", [](Whole& m, const Values& x) { return change(m, "resize_set", x); }},
    {"arrange_like", [](Whole& m, const Values& x) { return change(m, "arrange_like", x); }},
    {"slot_to_pop", [](Whole& m, const Values& x) { return change(m, "slot_to_pop", x, Type::integer); }},
    {"size", [](Whole& m, const Values& x) -> Value {
       if (x[0].kind == Kind::stored) return read_header(m, x[0], jit::size_offset);
       return is_text(x[0]) ? m.known_nonnegative(m.query("text_length", Type::integer, {m.text_number(x[0])})) : count(m, x[0]); }},
    {"living", [](Whole& m, const Values& x) -> Value { return read_header(m, x[0], jit::living_offset); }},
    {"item", [](Whole& m, const Values& x) { return read_item(m, x[0], as_index(m, x[1])); }},
    {"put_item", [](Whole& m, const Values& x) { return put_item(m, x[0], as_index(m, x[1]), x[2]), none(); }},
    {"append", [](Whole& m, const Values& x) { return append_item(m, x[0], x[1]), none(); }},
    {"splice", [](Whole& m, const Values& x) { return change(m, "splice", x); }},
    {"remove", [](Whole& m, const Values& x) { return change(m, "remove", x); }},
    {"clear", [](Whole& m, const Values& x) { return change(m, "clear", x); }},
    {"find", [](Whole& m, const Values& x) -> Value { return find_key(m, x[0], m.keep(x[1])); }},
    {"insert", [](Whole& m, const Values& x) -> Value { return insert_key(m, x[0], m.keep(x[1])); }},
    {"key", [](Whole& m, const Values& x) { return load_words(m, x[0], as_index(m, x[1]), 1, Layout(m.findings.sites[x[0].id].key)); }},
    {"is_living", [](Whole& m, const Values& x) -> Value {
       return m.truth(load_words(m, x[0], as_index(m, x[1]), 0, {.form = Form::number, .dtype = DType::int64})); }},

    {"dtype", [](Whole& m, const Values& x) { return dtype_in(m, x[0]); }},
    {"result_type", result_type},
    {"array_type", array_type},
    {"allocate", [](Whole& m, const Values& x) {
       return allocate_array(m, indices_in(m, x[0]), dtype_in(m, x[1]), x[2].scalar.is(1), constant_in(m, x[3], "order") != 0).value(); }},
    {"indices", [](Whole& m, const Values& x) { return Value(Kind::generator, {tuple(m.elements(x[0]))}, "indices"); }},
    {"independent_indices", [](Whole& m, const Values& x) { return Value(Kind::generator, {tuple(m.elements(x[0]))}, "independent indices"); }},
    {"put", [](Whole& m, const Values& x) {
       const View view = View::of(x[0]);
       require_writable(m, view);
       const auto cast = [&](const Value& item) -> Value { return is_text(item) ? item : cast_unsafely(m, item.scalar, view.dtype()); };
       return write_element(m, view, indices_in(m, x[1]), m.dispatch(x[2], cast)), none(); }},
    {"fused", [](Whole& m, const Values& x) { return fused(m, x[0], {x.begin() + 1, x.end()}); }},
});

// These see one alternative at a time.
constexpr auto particular = std::to_array<Named>({
    {"type_of", [](Whole& m, const Values& x) { return type_of_value(m, x[0]); }},
    {"is_instance", is_instance},
    {"is_numpy", [](Whole&, const Values& x) -> Value { return boolean(x[0].is_number() && is_numpy(x[0].scalar)); }},
    {"holds", [](Whole&, const Values& x) -> Value {
       const auto dtype = static_cast<DType>(x[0].id);
       return boolean(promoted(x[1].is_number() ? dtype_of(x[1].scalar) : static_cast<DType>(x[1].id), dtype) == dtype); }},
    {"to_int", [](Whole& m, const Values& x) -> Value {
       return python_integer(m, x[0].scalar, math_function(x[1].text, 1)); }},
    {"cast", [](Whole& m, const Values& x) -> Value { return cast_unsafely(m, x[0].scalar, static_cast<DType>(dtype_in(m, x[1]).id)); }},
    {"math", math},
    {"rounded", [](Whole& m, const Values& x) -> Value {
       const Scalar& number = x[0].scalar;
       const Value result = round_to_digits(m, number.with({}), as_index(m, x[1]), is_numpy(number));
       return result.scalar.with(number.origin); }},

    {"dense_axis", [](Whole&, const Values& x) -> Value { return integer(dense_axis_of(x[0])); }},
    {"at", [](Whole& m, const Values& x) { return element_at(m, x[0], indices_in(m, x[1])); }},
    {"common_shape", [](Whole& m, const Values& x) { return tuple_of(common_shape(m, x)); }},
    {"broadcast", [](Whole& m, const Values& x) { return broadcast(m, x[0], indices_in(m, x[1])); }},
    {"transposed", transposed},
    {"sheared", sheared},
    {"codes_of", codes_of},
    {"reshaped", [](Whole& m, const Values& x) { return reshaped(m, View::of(x[0]), indices_in(m, x[1])).value(); }},
    {"is_contiguous", [](Whole& m, const Values& x) -> Value { return is_contiguous(m, View::of(x[0])); }},
    {"read_only", [](Whole&, const Values& x) { View view = View::of(x[0]); view.is_read_only = true; return view.value(); }},
});
// clang-format on

}  // namespace

Value call_primitive(Whole& machine, std::string_view name, const Values& arguments) {
  if (const Named* found = find_primitive(general, name)) return found->apply(machine, arguments);
  const Named* const primitive = find_primitive(particular, name);
  require(primitive != nullptr, name, " is not a primitive");
  const auto choice = std::ranges::find(arguments, Kind::choice, &Value::kind);
  if (choice == arguments.end()) return primitive->apply(machine, arguments);
  return machine.for_each_option(*choice, [&](const Value& option) {
    Values settled = arguments;
    settled[choice - arguments.begin()] = option;
    return call_primitive(machine, name, settled);
  });
}

}  // namespace hotloop::formula::detail
