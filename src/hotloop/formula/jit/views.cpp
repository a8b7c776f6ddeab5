#include "hotloop/formula/jit/views.hpp"

#include <algorithm>
#include <charconv>

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t character_bytes = 4;

bool is_ellipsis(const Value& value) { return value.kind == Kind::builtin && value.text == "Ellipsis"; }

std::vector<Value> parts_of_index(const Value& index) {
  return index.kind == Kind::tuple ? index.items() : std::vector{index};
}

Scalar address_of(Whole& machine, const View& view, const std::vector<Scalar>& positions) {
  Scalar address = view.address;
  for (std::size_t i = 0; i < positions.size(); ++i)
    address = offset(machine, address, times(machine, positions[i], view.axes[i].step), view.axes[i].stride);
  return address;
}

Scalar at_least(Whole& machine, const Scalar& x, const Scalar& low) {
  if (low.is_constant() && low.constant <= 0 && machine.is_nonnegative(x)) return x;
  return machine.select(machine.compare(">", x, low), x, low);
}

}  // namespace

View View::of(const Value& array) {
  View view{array.id, !array.text.empty(), array[0].scalar, array[1].scalar, array[2].scalar, {}};
  view.is_immutable = array.text == "immutable";
  for (std::size_t i = jit::array_head_words; i < array.items().size(); i += 3)
    view.axes.push_back({array[i].scalar, array[i + 1].scalar, array[i + 2].scalar});
  return view;
}

Value View::value() const {
  std::vector<Value> items{block, address, item_size};
  for (const Axis& axis : axes) items.insert(items.end(), {axis.extent, axis.stride, axis.step});
  Value array(Kind::ndarray, std::move(items), is_immutable ? "immutable" : is_read_only ? "read-only" : "");
  array.id = element;
  return array;
}

std::vector<Scalar> View::shape() const {
  return mapped(axes, [](const Axis& axis) { return axis.extent; });
}

void require_writable(Whole& machine, const View& view) {
  if (view.is_immutable) machine.raise("TypeError", "JAX arrays are immutable; write to a new array");
  if (view.is_read_only) machine.raise("ValueError", "assignment destination is read-only");
}

Value tuple_of(const std::vector<Scalar>& scalars) { return tuple({scalars.begin(), scalars.end()}); }

Value dtype_value(int element, const Scalar& item_size) {
  Value dtype(Kind::dtype, {item_size});
  dtype.id = element;
  return dtype;
}

Value dtype_value(DType dtype) { return dtype_value(static_cast<int>(dtype), integer(size_of(dtype))); }

std::optional<Value> as_dtype(const Value& value) {
  if (value.kind == Kind::dtype) return value;
  if (value.kind != Kind::builtin && value.kind != Kind::string) return std::nullopt;
  static const std::map<std::string_view, std::string_view> aliases{
      {"float", "float64"}, {"double", "float64"}, {"d", "float64"}, {"f8", "float64"},    {"f", "float32"},
      {"f4", "float32"},    {"int", "int64"},      {"i8", "int64"},  {"i4", "int32"},      {"i", "int32"},
      {"i2", "int16"},      {"i1", "int8"},        {"u8", "uint64"}, {"u4", "uint32"},     {"u2", "uint16"},
      {"u1", "uint8"},      {"?", "bool"},         {"b1", "bool"},   {"longlong", "int64"}};
  std::string_view name = value.text;
  for (const std::string_view prefix : {"numpy.", "<", "=", "|"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (const auto dtype = dtype_named(aliases.contains(name) ? aliases.at(name) : name))
    return dtype_value(*dtype);
  std::int64_t length = 0;
  if (!name.starts_with('U') || std::from_chars(name.begin() + 1, name.end(), length).ptr != name.end() ||
      length <= 0)
    return std::nullopt;
  return dtype_value(text_element, integer(length * character_bytes));
}

View allocate_array(Whole& machine, const std::vector<Scalar>& shape, const Value& dtype, bool zeroed,
                    bool in_fortran_order) {
  Scalar items = integer(1);
  for (const Scalar& extent : shape) {
    if (!machine.is_nonnegative(extent))
      machine.raise_unless(machine.compare(">=", extent, integer(0)), "ValueError",
                           "negative dimensions are not allowed");
    if (!items.is(1) && !extent.is(1))
      machine.raise_unless(machine.compute("product_fits", Type::boolean, {items, extent}), "ValueError",
                           "an array is too big");
    items = times(machine, items, extent);
  }
  View view{.element = dtype.id, .item_size = dtype[0].scalar};
  view.block = machine.query("new_array", Type::integer, {items, view.item_size, integer(zeroed ? 1 : 0)});
  view.address = machine.compute("data_of", Type::integer, {view.block});
  machine.new_blocks.insert(view.block.variable);
  return reshaped(machine, view, shape, in_fortran_order);
}

View reshaped(Whole& machine, View view, const std::vector<Scalar>& shape, bool in_fortran_order) {
  // A new address, since positions on the old axes say nothing of those on the new ones.
  if (!view.axes.empty())
    view.address =
        machine.compute("rebased", Type::integer, {view.address, integer(machine.next_variable())});
  view.axes.resize(shape.size());
  Scalar stride = view.item_size;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = in_fortran_order ? i : shape.size() - 1 - i;
    view.axes[axis] = {shape[axis], stride};
    stride = times(machine, stride, shape[axis]);
  }
  return view;
}

Scalar is_contiguous(Whole& machine, const View& view) {
  Scalar holds = boolean(true);
  Scalar expected = view.item_size;
  for (auto axis = view.axes.rbegin(); axis != view.axes.rend(); ++axis) {
    const Scalar stride = times(machine, axis->stride, axis->step);
    const Scalar is_dense = same(stride, expected) ? boolean(true) : machine.compare("==", stride, expected);
    holds = machine.both(holds, machine.either(is_dense, machine.compare("<=", axis->extent, integer(1))));
    expected = times(machine, expected, axis->extent);
  }
  return holds;
}

SliceBounds bounds_of(Whole& machine, const Value& slice, const Scalar& length) {
  const auto is_absent = [](const Value& x) { return x.kind == Kind::none; };
  const auto or_else = [&](const Value& part, const Scalar& otherwise,
                           const std::function<Scalar(const Scalar&)>& given) {
    if (is_numeric(part)) return given(as_index(machine, part));
    return machine
        .dispatch(part,
                  [&](const Value& x) { return is_absent(x) ? otherwise : given(as_index(machine, x)); })
        .scalar;
  };
  const Scalar step = or_else(slice[2], integer(1), [](const Scalar& x) { return x; });
  machine.raise_unless(machine.compare("!=", step, integer(0)), "ValueError", "slice step cannot be zero");
  if (step.is(1) && is_absent(slice[0]) && is_absent(slice[1])) return {integer(0), length, step};

  const Scalar is_backward = machine.compare("<", step, integer(0));
  const Scalar low = machine.select(is_backward, integer(-1), integer(0));
  const Scalar high = plus(machine, length, low);
  const auto clamped = [&](const Scalar& i) {
    if (i.is(0) && low.is(0)) return i;
    if (i.is_constant() && i.constant < 0) return at_least(machine, plus(machine, length, i), low);
    const Scalar position =
        machine.is_nonnegative(i)
            ? i
            : at_least(machine, machine.compute("from_end", Type::integer, {i, length}), low);
    return machine.select(machine.compare("<", position, high), position, high);
  };
  const Scalar start = or_else(slice[0], machine.select(is_backward, high, low), clamped);
  const Scalar stop = or_else(slice[1], machine.select(is_backward, low, high), clamped);
  const Scalar distance =
      machine.select(is_backward, minus(machine, start, stop), minus(machine, stop, start));
  const Scalar pace = machine.select(is_backward, minus(machine, integer(0), step), step);
  const Scalar count =
      pace.is(1)
          ? distance
          : plus(machine,
                 machine.compute("floor_divide", Type::integer, {minus(machine, distance, integer(1)), pace}),
                 integer(1));
  return {start, machine.known_nonnegative(at_least(machine, count, integer(0))), step};
}

bool is_basic_index(const Value& index) {
  return std::ranges::all_of(parts_of_index(index), [](const Value& part) {
    return (is_numeric(part) && !part.is(Type::boolean)) || part.kind == Kind::slice ||
           part.kind == Kind::none || is_ellipsis(part);
  });
}

View subscripted(Whole& machine, const View& view, const Value& index) {
  const std::vector<Value> parts = parts_of_index(index);
  const auto taken =
      std::ranges::count_if(parts, [](const Value& x) { return x.kind != Kind::none && !is_ellipsis(x); });
  if (taken > std::ssize(view.axes) || std::ranges::count_if(parts, is_ellipsis) > 1)
    machine.raise("IndexError", concat("too many indices for an array of ", view.axes.size(), " dimensions"));
  View result = view;
  result.axes.clear();
  auto axis = view.axes.begin();
  for (const Value& part : parts) {
    if (part.kind == Kind::none) {
      result.axes.push_back({integer(1), integer(0), integer(0)});
    } else if (is_ellipsis(part)) {
      for (auto i = taken; i < std::ssize(view.axes); ++i) result.axes.push_back(*axis++);
    } else {
      Scalar position;
      if (part.kind == Kind::slice) {
        const auto [start, count, step] = bounds_of(machine, part, axis->extent);
        result.axes.push_back({count, axis->stride, times(machine, axis->step, step)});
        position = start;
      } else {
        const bool may_be_other =
            std::ranges::any_of(alternatives(part), [](const Value& x) { return !x.is(Type::integer); });
        const auto whole = [&](const Value& x) {
          if (x.is_float())
            machine.raise("IndexError", "an index of an array must be an integer, but this is a float");
          if (x.is(Type::boolean))
            machine.raise("NotImplementedError", "a single bool as an index is not supported; use int()");
          return x;
        };
        position = checked_index(machine, may_be_other ? machine.dispatch(part, whole) : part, axis->extent,
                                 concat("an index is out of bounds for axis ", axis - view.axes.begin()));
      }
      result.address = offset(machine, result.address, times(machine, position, axis->step), axis->stride);
      ++axis;
    }
  }
  result.axes.insert(result.axes.end(), axis, view.axes.end());
  return result;
}

Value read_element(Whole& machine, const View& view, const std::vector<Scalar>& positions) {
  const Scalar address = address_of(machine, view, positions);
  if (view.element == text_element)
    return Value(Kind::text,
                 {machine.query("read_text", Type::integer, {address, view.item_size, view.block})}, "numpy");
  const Scalar value = machine.variable(type_of(view.dtype()));
  machine.append({.action = Action::read,
                  .target = value.variable,
                  .number = -1,
                  .operation = name_of(view.dtype()),
                  .operands = {view.block, address}});
  if (is_unsigned(view.dtype()) && view.dtype() != DType::uint64) machine.known_nonnegative(value);
  return typed(value, view.dtype());
}

void write_element(Whole& machine, const View& view, const std::vector<Scalar>& positions,
                   const Value& value) {
  const Scalar address = address_of(machine, view, positions);
  machine.written_blocks.push_back(view.block.variable);
  if (view.element == text_element) {
    machine.order("write_text", {}, {address, view.item_size, machine.text_number(value), view.block});
    return;
  }
  machine.append({.action = Action::write,
                  .number = -1,
                  .operation = name_of(view.dtype()),
                  .operands = {view.block, address, value.scalar}});
}

}  // namespace hotloop::formula::detail
