// Operations on whole arrays. An expression is (rule, shape, operand...), with the operands broadcast to that
// shape. It leaves no code until its elements are asked for, so that one loop does a whole statement.
#include <algorithm>

#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr const char* broadcast_message = "operands could not be broadcast together";

std::vector<Value> operands_of(const Value& expression) {
  return {expression.items().begin() + 2, expression.items().end()};
}

void collect_views(const Value& value, std::vector<View>& views) {
  if (value.kind == Kind::ndarray) views.push_back(View::of(value));
  if (value.kind != Kind::expression) return;
  for (const Value& operand : operands_of(value)) collect_views(operand, views);
}

/// If anything that it reads may have been written since it was made, the next pass computes it at once.
void require_unchanged(Whole& machine, const Value& value) {
  if (value.kind != Kind::expression) return;
  const Whole::Waiting& made = machine.waiting.at(std::stoul(value.text));
  const auto is_newer = [&](int block) {
    return block >= made.first_variable && machine.new_blocks.contains(block);
  };
  if (!std::ranges::all_of(std::span(machine.written_blocks).subspan(made.writes), is_newer))
    machine.findings.eager.insert(made.trail);
}

Value element_of(Whole& machine, const Value& value, const std::vector<Scalar>& positions) {
  if (value.kind == Kind::ndarray) return read_element(machine, View::of(value), positions);
  if (value.kind != Kind::expression) return value;
  const Whole::Waiting& made = machine.waiting.at(std::stoul(value.text));
  const Scoped there(machine.place, made.place);
  const Scoped as_there(machine.errstate, made.errstate);
  const Value result = machine.call(
      value[0],
      {mapped(operands_of(value), [&](const Value& x) { return element_of(machine, x, positions); })});
  return machine.dispatch(
      result, [&](const Value& x) { return cast_unsafely(machine, x.scalar, static_cast<DType>(value.id)); });
}

/// The dtype of the rule's results, from a trial on stand-ins. None if it can only raise.
std::optional<DType> try_rule(Whole& machine, const Value& rule, const std::vector<Value>& operands) {
  std::optional<DType> dtype;
  bool has_ended = false;
  const auto refusal = machine.attempt([&] {
    const auto stand_in = [&](const Value& x) -> Value {
      if (!is_ndarray(x)) return x;
      if (x.id == text_element) return Value(Kind::text, {machine.text_number(string(""))});
      const Type type = type_of(static_cast<DType>(x.id));
      return typed(machine.compute("copy", type, {{type, -1, 1}}), static_cast<DType>(x.id));
    };
    try {
      const Value result = machine.call(rule, {mapped(operands, stand_in)});
      if (!is_numeric(result))
        machine.refuse("an operation on each element must give a number, but gives " + type_name(result));
      for (const Value& x : alternatives(result))
        dtype = promoted(dtype.value_or(DType::boolean), dtype_of(x.scalar));
    } catch (const PathEnded&) {
      return;  // its fault stays in the code
    }
    has_ended = true;
    throw Refusal{};
  });
  if (refusal && !has_ended) throw Refusal(*refusal);
  return dtype;
}

void copy_elements(Whole& machine, const View& target, const Value& source, jit::Promise promise) {
  machine.for_each_index(target.shape(), promise, [&](const std::vector<Scalar>& positions) {
    const Value item = element_of(machine, source, positions);
    write_element(
        machine, target, positions,
        target.element == text_element ? item : cast_unsafely(machine, item.scalar, target.dtype()));
  });
}

Value copy_of(Whole& machine, const Value& value, jit::Promise promise) {
  const Value dtype = value.kind == Kind::ndarray ? dtype_value(value.id, value[2].scalar)
                                                  : dtype_value(static_cast<DType>(value.id));
  const View copy = allocate_array(machine, shape_of(value), dtype);
  copy_elements(machine, copy, value, promise);
  return copy.value();
}

Scalar may_overlap(Whole& machine, const View& a, const View& b) {
  if (same(a.value(), b.value())) return boolean(false);  // each element meets only itself
  if (same(a.block, b.block)) return boolean(true);
  const int newer = std::max(a.block.variable, b.block.variable);
  return machine.new_blocks.contains(newer) ? boolean(false)
                                            : machine.query("overlap", Type::boolean, {a.block, b.block});
}

}  // namespace

std::vector<Scalar> shape_of(const Value& value) {
  if (value.kind == Kind::ndarray) return View::of(value).shape();
  if (value.kind != Kind::expression) return {};
  return mapped(value[1].items(), [](const Value& extent) { return extent.scalar; });
}

std::vector<Scalar> common_shape(Whole& machine, const std::vector<Value>& values) {
  std::vector<Scalar> shape;
  for (const Value& value : values) {
    const std::vector<Scalar> own = shape_of(value);
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), integer(1));
    for (std::size_t i = 0; i < own.size(); ++i) {
      Scalar& extent = shape[shape.size() - own.size() + i];
      if (own[i].is(1) || same(extent, own[i])) continue;
      extent = machine.known_nonnegative(
          machine.select(machine.compare("==", extent, integer(1)), own[i], extent));
    }
  }
  return shape;
}

Value broadcast(Whole& machine, const Value& value, const std::vector<Scalar>& shape) {
  if (value.kind == Kind::expression) {
    std::vector<Value> items{value[0], tuple_of(shape)};
    for (const Value& operand : operands_of(value)) items.push_back(broadcast(machine, operand, shape));
    return value.with_items(std::move(items));
  }
  if (value.kind != Kind::ndarray) return value;
  View view = View::of(value);
  for (; view.axes.size() > shape.size(); view.axes.erase(view.axes.begin()))
    machine.raise_unless(machine.compare("==", view.axes[0].extent, integer(1)), "ValueError",
                         broadcast_message);
  view.axes.insert(view.axes.begin(), shape.size() - view.axes.size(), {integer(1), integer(0), integer(0)});
  for (std::size_t i = 0; i < shape.size(); ++i) {
    View::Axis& axis = view.axes[i];
    if (same(axis.extent, shape[i])) continue;
    const Scalar is_single = machine.compare("==", axis.extent, integer(1));
    machine.raise_unless(machine.either(is_single, machine.compare("==", axis.extent, shape[i])),
                         "ValueError", broadcast_message);
    if (!is_single.is(0) && !axis.step.is(0))
      axis.step = is_single.is(1)
                      ? integer(0)
                      : times(machine, axis.step,
                              machine.compute("same_extent", Type::integer, {axis.extent, shape[i]}));
    axis.extent = shape[i];
  }
  return view.value();
}

Value fused(Whole& machine, const Value& rule, std::vector<Value> operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::string type = type_word(operands[i]);
    if (type == "list" || type == "tuple" || type == "range")
      operands[i] = machine.hold(machine.call_helper("numpy.asarray", {operands[i]}));
    if (operands[i].kind == Kind::choice) {
      return machine.for_each_option(Value(operands[i]), [&](const Value& option) {
        operands[i] = option;
        return fused(machine, rule, operands);
      });
    }
    require_unchanged(machine, operands[i]);
  }
  const std::vector<Scalar> shape = common_shape(machine, operands);
  if (shape.empty()) {
    for (Value& x : operands) x = element_of(machine, x, {});
    const bool are_all_weak =
        std::ranges::none_of(operands, [](const Value& x) { return x.is_number() && is_numpy(x.scalar); });
    const auto as_numpys = [](const Value& x) {
      return x.is_number() ? typed(x.scalar, dtype_of(x.scalar)) : x;
    };
    return machine.dispatch(machine.call(rule, {are_all_weak ? mapped(operands, as_numpys) : operands}),
                            as_numpys);
  }
  std::vector<Value> items{rule, tuple_of(shape)};
  for (const Value& operand : operands) items.push_back(broadcast(machine, operand, shape));
  const auto dtype = try_rule(machine, rule, operands);
  if (!dtype) throw PathEnded{};
  Value expression(Kind::expression, std::move(items), std::to_string(machine.waiting.size()));
  expression.id = static_cast<int>(*dtype);
  machine.waiting.push_back({machine.trail, machine.place, machine.errstate, machine.written_blocks.size(),
                             machine.next_variable()});
  return machine.findings.eager.contains(machine.trail) ? computed(machine, expression) : expression;
}

int dense_axis_of(const Value& value) {
  std::vector<View> views;
  collect_views(value, views);
  for (const View& view : views) {
    if (std::ranges::any_of(view.axes, [](const View::Axis& x) { return x.step.is(0) && !x.extent.is(1); }))
      continue;
    const auto dense = std::ranges::find_if(
        view.axes, [&](const View::Axis& x) { return same(x.stride, view.item_size) && !x.extent.is(1); });
    if (dense != view.axes.end()) return static_cast<int>(dense - view.axes.begin());
  }
  return -1;
}

Value element_at(Whole& machine, const Value& array, const std::vector<Scalar>& positions) {
  if (is_ndarray(array) && shape_of(array).size() != positions.size())
    machine.raise("ValueError", "an array has the wrong number of dimensions for this");
  require_unchanged(machine, array);
  return element_of(machine, array, positions);
}

Value computed(Whole& machine, const Value& value) {
  if (value.kind != Kind::expression) return value;
  const Flow::Holding scope(machine);
  const Scoped there(machine.place, machine.waiting.at(std::stoul(value.text)).place);
  require_unchanged(machine, machine.hold(value));
  return copy_of(machine, value, jit::Promise::independent);
}

void assign_array(Whole& machine, const View& target, const Value& value) {
  require_writable(machine, target);
  if (value.kind == Kind::choice && !is_numeric(value) && !std::ranges::all_of(value.items(), is_text)) {
    machine.for_each_option(
        value, [&](const Value& option) { return assign_array(machine, target, option), none(); });
    return;
  }
  const std::string type = type_word(value);
  if (type == "list" || type == "tuple" || type == "range") {
    if (target.axes.empty()) machine.raise("ValueError", "setting an array element with a sequence");
    return assign_array(
        machine, target,
        machine.call_helper("numpy.array", {value, dtype_value(target.element, target.item_size)}));
  }
  if (is_complex(value)) machine.refuse("a real array cannot take complex numbers; assign their .real");
  const Flow::Holding scope(machine);
  const bool has_text = is_text(alternatives(value)[0]) || (is_ndarray(value) && value.id == text_element);
  if (has_text != (target.element == text_element))
    machine.refuse("strings and numbers are not converted into each other here; use str(), float() or int()");
  if (!is_ndarray(value)) {
    const Value item = has_text ? value : cast_for_element(machine, value, target.dtype());
    return copy_elements(machine, target, item, jit::Promise::independent);
  }
  if (target.axes.empty() && !shape_of(value).empty())
    machine.raise("ValueError", "setting an array element with a sequence");
  require_unchanged(machine, machine.hold(value));
  const Value source = broadcast(machine, value, target.shape());
  std::vector<View> views;
  collect_views(source, views);
  Scalar needs_copy = boolean(false);
  for (const View& view : views) needs_copy = machine.either(needs_copy, may_overlap(machine, target, view));
  const jit::Promise promise = needs_copy.is(1) ? jit::Promise::independent : jit::Promise::rare;
  machine.branch(
      needs_copy,
      [&] { return copy_elements(machine, target, copy_of(machine, source, promise), promise), none(); },
      [&] { return copy_elements(machine, target, source, jit::Promise::independent), none(); });
}

}  // namespace hotloop::formula::detail
