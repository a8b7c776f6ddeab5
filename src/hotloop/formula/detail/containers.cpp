#include "hotloop/formula/detail/containers.hpp"

#include <algorithm>
#include <cstring>

#include "hotloop/formula/detail/arrays.hpp"
#include "hotloop/formula/detail/comparisons.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t longest_list_in_registers = 8;

std::int64_t constant_of(const Value& number) { return static_cast<std::int64_t>(number.scalar.constant); }

/// For positions and offsets, which cannot overflow.
Scalar scale_and_shift(Interpreter& machine, const Scalar& position, const Scalar& scale,
                       const Scalar& shift) {
  const Scalar scaled =
      scale.is(1) ? position : machine.compute("wrapping_multiply", Type::integer, {position, scale});
  const Scalar result =
      shift.is(0) ? scaled : machine.compute("wrapping_add", Type::integer, {scaled, shift});
  const bool nonnegative =
      machine.is_nonnegative(position) && machine.is_nonnegative(scale) && machine.is_nonnegative(shift);
  return nonnegative ? machine.known_nonnegative(result) : result;
}

Scalar range_count(Interpreter& machine, const Value& range) {
  // Rounding (start - stop) / step down rounds (stop - start) / step up.
  const Value steps =
      range[2].scalar.is(1)
          ? arithmetic(machine, "-", range[1], range[0])
          : negative(machine,
                     arithmetic(machine, "//", arithmetic(machine, "-", range[0], range[1]), range[2]));
  return machine.select(machine.compare(">", steps.scalar, integer(0)), steps.scalar, integer(0));
}

Scalar product_of(Interpreter& machine, std::span<const Value> extents) {
  Scalar product = integer(1);
  for (const Value& extent : extents) product = scale_and_shift(machine, extent.scalar, product, integer(0));
  return product;
}

Value table_item(Interpreter& machine, const Value& table, const Scalar& position) {
  std::vector<Value> parts = table.items();
  parts.erase(parts.begin() + 2);
  const Scalar offset =
      scale_and_shift(machine, position, product_of(machine, std::span(parts).subspan(2)), table[0].scalar);
  if (parts.size() == 2)
    return machine.look_up(table.id, offset, table[1].scalar).with(element_kind((*table.node)[0]).origin);
  parts[0] = offset;
  return table.with_items(std::move(parts));
}

Scalar position_in_base(Interpreter& machine, const Value& view, const Scalar& position) {
  return scale_and_shift(machine, position, view[3].scalar, view[2].scalar);
}

bool belongs_in_arrays(const Object& list, const Scalar& position) {
  return !position.is_constant() && std::ssize(list.items) > longest_list_in_registers &&
         std::all_of(list.items.begin(), list.items.end(), std::mem_fn(&Value::fits_variable));
}

Value list_item(Interpreter& machine, int id, const Scalar& position) {
  const Object& list = machine.object(id);
  if (belongs_in_arrays(list, position) && tuple(list.items).newest_variable() >= 0)
    machine.move_to_arrays(id);
  const Object& current = machine.object(id);
  return current.arrays.empty() ? machine.choose(position, current.items)
                                : machine.load_item(current.arrays, position);
}

Scalar checked_position(Interpreter& machine, const Value& sequence, const Value& index) {
  const Scalar length = count(machine, sequence);
  Scalar position = as_integer(machine, index).with({});
  if (!machine.is_nonnegative(position)) {
    const Scalar from_end = machine.compute("wrapping_add", Type::integer, {position, length});
    position = machine.select(machine.compare("<", position, integer(0)), from_end, position);
  }
  const Scalar is_inside = machine.compute("is_below", Type::boolean, {position, length});
  const std::string size = length.is_constant() ? concat(" of length ", constant_of(length)) : "";
  machine.check(length.is(0) ? boolean(false) : is_inside, ErrorKind::out_of_range,
                "index out of range for " + type_name(sequence) + size);
  return position;
}

Scalar key_position(Interpreter& machine, const Value& dict, const Value& key) {
  const std::vector<Value> keys = machine.object(dict.id).keys;
  Scalar position = integer(-1);
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    position = machine.select(equals(machine, keys[i], key), integer(i), position);
  }
  machine.check(machine.compare(">=", position, integer(0)), ErrorKind::out_of_range,
                "the dict has no such key");
  return position;
}

Value entry_of(Interpreter& machine, const Value& dict, const Value& key) {
  const Scalar position = key_position(machine, dict, key);
  Object entries = machine.object(dict.id);
  // An entry whose key is of another kind cannot be the one, and must not widen the result.
  const auto is_possible = [&](const Value& other) {
    return std::ranges::any_of(alternatives(key), [&](const Value& option) {
      return alike(option, other) || option.kind == Kind::instance || option.kind == Kind::tuple;
    });
  };
  const auto some = std::ranges::find_if(entries.keys, is_possible);
  for (std::size_t i = 0; some != entries.keys.end() && i < entries.keys.size(); ++i) {
    if (!is_possible(entries.keys[i])) entries.items[i] = entries.items[some - entries.keys.begin()];
  }
  return machine.choose(position, entries.items);
}

/// If the choice is among sequences that all have the position, their items there can be chosen directly.
std::optional<Value> item_of_each(Interpreter& machine, const Value& choice, const Value& index) {
  if (!index.is(Type::integer) || !index.scalar.is_constant()) return std::nullopt;
  std::vector<Value> column;
  for (const Value& option : choice.items()) {
    if ((option.kind != Kind::tuple && option.kind != Kind::list) || is_set(option)) return std::nullopt;
    const std::int64_t length = constant_of(count(machine, option));
    if (constant_of(index) >= length || constant_of(index) < -length) return std::nullopt;
    column.push_back(get_item(machine, option, index));
  }
  return machine.choose(choice.scalar, column);
}

void replace_item(Interpreter& machine, int id, const Scalar& position, const Value& value) {
  std::vector<Value>& items = machine.edit(id).items;
  if (position.is_constant()) {
    items[constant_of(position)] = value;
    return;
  }
  for (std::int64_t i = 0; i < std::ssize(items); ++i) {
    items[i] = machine.prefer(machine.compare("==", position, integer(i)), value, items[i]);
  }
}

void require_own(Interpreter& machine, const Value& container) {
  const bool is_own = container.kind == Kind::list ||
                      (container.kind == Kind::dict && !machine.object(container.id).captured);
  if (is_own) return;
  if (container.kind == Kind::tuple && container.text.empty())
    machine.refuse("a tuple cannot be changed; use a list");
  machine.refuse("cannot change " + type_name(container) +
                 " that all elements share or that is constant; change a copy, as in list(values)");
}

void set_entry(Interpreter& machine, const Value& dict, const Value& key, const Value& value) {
  if (key.newest_variable() >= 0)
    return replace_item(machine, dict.id, key_position(machine, dict, key), value);
  const std::vector<Value> keys = machine.object(dict.id).keys;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Scalar is_it = equals(machine, keys[i], key);
    if (!is_it.is_constant()) machine.refuse("the keys of a dict must be constants");
    if (is_it.is(0)) continue;
    machine.edit(dict.id).items[i] = value;
    return;
  }
  Object& entries = machine.edit(dict.id);
  entries.keys.push_back(key);
  entries.items.push_back(value);
}

}  // namespace

bool is_sequence(const Value& value) {
  return value.kind == Kind::tuple || value.kind == Kind::list || value.kind == Kind::table ||
         value.kind == Kind::range || value.kind == Kind::view;
}

bool is_list_like(const Value& value) { return is_sequence(value) && type_name(value) == "a list"; }
bool is_plain_tuple(const Value& value) { return value.kind == Kind::tuple && value.text.empty(); }

bool are_comparable_sequences(const Value& a, const Value& b) {
  return (is_list_like(a) && is_list_like(b)) || (is_plain_tuple(a) && is_plain_tuple(b));
}

Value make_list(Interpreter& machine, std::vector<Value> items) {
  Object object;
  object.items = std::move(items);
  object.is_list = true;
  Value list(Kind::list);
  list.id = machine.allocate(std::move(object));
  return list;
}

Value make_dict(Interpreter& machine, const std::vector<Value>& keys_and_values, bool captured) {
  Object object;
  object.has_fixed_keys = true;
  object.captured = captured;
  Value dict(Kind::dict);
  dict.id = machine.allocate(std::move(object));
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
    if (keys_and_values[i].newest_variable() >= 0) machine.refuse("the keys of a dict must be constants");
    set_entry(machine, dict, keys_and_values[i], keys_and_values[i + 1]);
  }
  return dict;
}

Scalar element_kind(const Node& element) {
  const DType widest = element.kind == Syntax::real      ? DType::float64
                       : element.kind == Syntax::integer ? DType::int64
                                                         : DType::boolean;
  const DType dtype = dtype_named(element.text).value_or(widest);
  return Scalar{type_of(dtype), any_variable}.with(element.text == "list" ? Origin() : numpy_origin(dtype));
}

Value make_table(Interpreter& machine, const Node& node) {
  Table data{element_kind(node[0]).type, {}};
  if (node.kind == Syntax::loan) {
    data.loan = std::stoi(node.text);
  } else if (const std::size_t length = node.text.size() / sizeof(std::int64_t); length > 0) {
    data.bits.resize(length);
    std::memcpy(data.bits.data(), node.text.data(), length * sizeof(std::int64_t));
  }
  std::vector<Value> extents;
  for (std::int64_t axis = 0; axis + 1 < std::ssize(node.children); ++axis) {
    const Known lent{.source = Known::Source::extent,
                     .type = Type::integer,
                     .position = data.loan,
                     .operands = {integer(axis)}};
    extents.emplace_back(data.loan >= 0 ? machine.known(lent).value()
                                        : integer(std::stoll(node[axis + 1].text)));
  }
  std::vector<Value> parts{integer(0), product_of(machine, extents)};
  parts.insert(parts.end(), extents.begin(), extents.end());
  Value table(Kind::table, std::move(parts), node[0].text == "list" ? "list" : "");
  table.id = machine.table(std::move(data));
  table.node = &node;
  return table;
}

Value make_iterator(Interpreter& machine, const Value& source) {
  return Value(Kind::iterator, {source, make_list(machine, {boolean(false)})});
}

Value consume(Interpreter& machine, const Value& value) {
  if (value.kind != Kind::iterator) return value;
  Value& is_used = machine.edit(value[1].id).items[0];
  if (!is_used.scalar.is(0))
    machine.refuse("an iterator is used up by its first use; wrap it in list() to use it again");
  is_used = boolean(true);
  return machine.hold(value[0]);
}

Scalar count(Interpreter& machine, const Value& iterable) {
  switch (iterable.kind) {
    case Kind::tuple: return integer(std::ssize(iterable.items()));
    case Kind::list:
    case Kind::dict: return integer(machine.length(machine.object(iterable.id)));
    case Kind::table: return iterable[2].scalar;
    case Kind::view: return iterable[1].scalar;
    case Kind::range: return range_count(machine, iterable);
    case Kind::choice:
      return machine.dispatch(iterable, [&](const Value& x) { return count(machine, x); }).scalar;
    case Kind::none: machine.fault(ErrorKind::wrong_type, "expected a sequence, but this is None");
    case Kind::lazy: break;
    default:
      throw Refusal{describe(machine.place, "expected a sequence, but this is " + type_name(iterable)),
                    iterable.scalar.variable};
  }
  if (iterable.text == "reversed") return iterable[1].scalar;
  Scalar fewest = count(machine, iterable[0]);
  for (std::size_t i = 1; iterable.text == "zip" && i < iterable.items().size(); ++i) {
    const Scalar other = count(machine, iterable[i]);
    fewest = machine.select(machine.compare("<", other, fewest), other, fewest);
  }
  return fewest;
}

Value item_at(Interpreter& machine, const Value& iterable, const Scalar& position) {
  switch (iterable.kind) {
    case Kind::tuple: return machine.choose(position, iterable.items());
    case Kind::list: return list_item(machine, iterable.id, position);
    case Kind::dict: return machine.choose(position, machine.object(iterable.id).keys);
    case Kind::table: return table_item(machine, iterable, position);
    case Kind::view: return item_at(machine, iterable[0], position_in_base(machine, iterable, position));
    case Kind::range:
      return scale_and_shift(machine, position, iterable[2].scalar, iterable[0].scalar)
          .with(is_array(iterable) ? numpy_origin(DType::int64) : Origin());
    case Kind::choice:
      if (auto item = item_of_each(machine, iterable, position)) return *item;
      return machine.dispatch(iterable,
                              [&](const Value& option) { return get_item(machine, option, position); });
    default: break;
  }
  if (iterable.text == "keys") return item_at(machine, iterable[0], position);
  if (iterable.text == "values") return machine.choose(position, machine.object(iterable[0].id).items);
  if (iterable.text == "enumerate") {
    return tuple({arithmetic(machine, "+", position, iterable[1]), item_at(machine, iterable[0], position)});
  }
  if (iterable.text == "reversed") {
    const Scalar last = scale_and_shift(machine, iterable[1].scalar, integer(1), integer(-1));
    return item_at(machine, iterable[0], scale_and_shift(machine, position, integer(-1), last));
  }
  std::vector<Value> items;
  for (const Value& zipped : iterable.items()) items.push_back(item_at(machine, zipped, position));
  return tuple(std::move(items));
}

std::vector<Value> all_items(Interpreter& machine, const Value& iterable) {
  const Scalar length = machine.settle(count(machine, iterable));
  if (!length.is_constant())
    machine.refuse("the length of this must not depend on the data; loop over it instead");
  if (length.constant > most_items)
    machine.refuse(concat("a list or tuple here may have at most ", most_items, " items"));
  std::vector<Value> items;
  for (std::int64_t i = 0; i < constant_of(length); ++i)
    items.push_back(item_at(machine, iterable, integer(i)));
  return items;
}

Value get_item(Interpreter& machine, const Value& container, const Value& index) {
  if (container.kind == Kind::choice) {
    if (auto item = item_of_each(machine, container, index)) return *item;
    return machine.dispatch(container, [&](const Value& option) { return get_item(machine, option, index); });
  }
  if (container.kind == Kind::dict) return entry_of(machine, container, index);
  if (is_plain_tuple(index) && is_array(container)) {
    Value part = container;
    for (const Value& along_axis : index.items()) part = get_item(machine, part, along_axis);
    return part;
  }
  if (container.kind == Kind::iterator || container.kind == Kind::lazy || is_set(container))
    machine.refuse(type_name(container) + " has no index; wrap it in list()");
  return item_at(machine, container, checked_position(machine, container, index));
}

Value get_slice(Interpreter& machine, const Value& container, const std::vector<Value>& start_stop_step) {
  if (container.kind == Kind::choice) {
    return machine.dispatch(container,
                            [&](const Value& x) { return get_slice(machine, x, start_stop_step); });
  }
  const auto given = [&](std::size_t which) {
    const Value& bound = start_stop_step[which];
    return bound.kind == Kind::none ? std::nullopt : std::optional(as_integer(machine, bound).with({}));
  };
  const Scalar step = machine.settle(given(2).value_or(integer(1)));
  if (!step.is_constant() || step.is(0))
    machine.refuse("the step of a slice must be a constant other than zero");
  const Scalar length = count(machine, container);
  const Scalar first = integer(step.constant > 0 ? 0 : -1);
  const Scalar last = scale_and_shift(machine, length, integer(1), first);
  const auto clamped = [&](const std::optional<Scalar>& bound, const Scalar& otherwise) {
    if (!bound) return otherwise;
    const Scalar from_end = machine.compute("wrapping_add", Type::integer, {*bound, length});
    return machine.select(machine.compare("<", *bound, integer(0)),
                          machine.select(machine.compare("<", from_end, first), first, from_end),
                          machine.select(machine.compare(">", *bound, last), last, *bound));
  };
  const Scalar start = clamped(given(0), step.constant > 0 ? first : last);
  const Scalar stop = clamped(given(1), step.constant > 0 ? last : first);
  Value view(Kind::view,
             {container, range_count(machine, Value(Kind::range, {start, stop, step})), start, step});
  if (is_array(container) && container.kind != Kind::tuple) return view;
  if (is_set(container) || !is_sequence(container))
    machine.refuse(type_name(container) + " has no slices; wrap it in list()");
  if (view[1].scalar.is_variable())
    machine.refuse("a slice needs constant bounds; loop over a range of indices instead");
  std::vector<Value> part = all_items(machine, view);
  if (is_list_like(container)) return make_list(machine, std::move(part));
  return Value(Kind::tuple, std::move(part), is_array(container) ? "array" : "");
}

void set_item(Interpreter& machine, const Value& container, const Value& index, const Value& value) {
  if (container.kind == Kind::choice) {
    machine.dispatch(container,
                     [&](const Value& option) { return set_item(machine, option, index, value), none(); });
    return;
  }
  if (container.kind == Kind::none) machine.fault(ErrorKind::wrong_type, "expected a list, but this is None");
  if (is_plain_tuple(index) && is_array(container) && index.items().size() == 2) {
    return set_item(machine, get_item(machine, container, index[0]), index[1], value);
  }
  if (is_array(container) && rank_of(machine, container) > 1)
    return fill(machine, get_item(machine, container, index), value);
  if (container.kind == Kind::view) {
    const Scalar position = checked_position(machine, container, index);
    return set_item(machine, container[0], position_in_base(machine, container, position), value);
  }
  require_own(machine, container);
  if (container.kind == Kind::dict) return set_entry(machine, container, index, value);

  const Value item = container.text == "array" ? cast(machine, value, DType::float64) : value;
  const Scalar position = checked_position(machine, container, index);
  if (item.fits_variable() && belongs_in_arrays(machine.object(container.id), position))
    machine.move_to_arrays(container.id);
  if (machine.object(container.id).arrays.empty()) return replace_item(machine, container.id, position, item);
  machine.store_item(container.id, position, as_number(machine, item));
}

std::vector<Value>& edit_items(Interpreter& machine, const Value& list) {
  require_own(machine, list);
  if (!machine.object(list.id).arrays.empty()) {
    std::vector<Value> items = all_items(machine, list);
    machine.edit(list.id).items = std::move(items);
    machine.edit(list.id).arrays.clear();
  }
  std::vector<Value>& items = machine.edit(list.id).items;
  if (std::ssize(items) >= most_items)
    machine.refuse(concat("a local list may have at most ", most_items, " items"));
  return items;
}

Value sequence_arithmetic(Interpreter& machine, std::string_view operation, const Value& left,
                          const Value& right) {
  if (operation == "*" && left.is_number()) return sequence_arithmetic(machine, operation, right, left);
  const bool joins = operation == "+" && are_comparable_sequences(left, right);
  const bool repeats = operation == "*" && (is_list_like(left) || is_plain_tuple(left));
  if (!joins && !repeats) {
    machine.refuse(concat(operation, " is not supported between ", type_name(left), " and ", type_name(right),
                          "; work on one element at a time, in a loop"));
  }
  const Scalar times = joins ? integer(1) : machine.settle(as_integer(machine, right));
  if (!times.is_constant())
    machine.refuse("a local list needs a constant length; make it as long as it can ever be");
  const std::vector<Value> part = all_items(machine, left);
  if (times.constant * part.size() > most_items) {
    machine.refuse(concat("a local list may have at most ", most_items, " items"));
  }
  std::vector<Value> items;
  for (std::int64_t i = 0; !part.empty() && i < constant_of(times); ++i)
    items.insert(items.end(), part.begin(), part.end());
  if (joins) std::ranges::copy(all_items(machine, right), std::back_inserter(items));
  return is_list_like(left) ? make_list(machine, std::move(items)) : tuple(std::move(items));
}

}  // namespace hotloop::formula::detail
