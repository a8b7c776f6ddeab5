#include "hotloop/formula/detail/containers.hpp"

#include <algorithm>
#include <cstring>

#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t longest_list_in_registers = 8;

std::int64_t constant_of(const Value& number) { return static_cast<std::int64_t>(number.scalar.constant); }

/// For positions and offsets, which cannot overflow.
Scalar scale_and_shift(Flow& flow, const Scalar& position, const Scalar& scale, const Scalar& shift) {
  const Scalar scaled =
      scale.is(1) ? position : flow.compute("wrapping_multiply", Type::integer, {position, scale});
  const Scalar result = shift.is(0) ? scaled : flow.compute("wrapping_add", Type::integer, {scaled, shift});
  const bool nonnegative =
      flow.is_nonnegative(position) && flow.is_nonnegative(scale) && flow.is_nonnegative(shift);
  return nonnegative ? flow.known_nonnegative(result) : result;
}

Scalar range_count(Flow& flow, const Value& range) {
  // Rounding (start - stop) / step down rounds (stop - start) / step up.
  const Value steps =
      range[2].scalar.is(1)
          ? arithmetic(flow, "-", range[1], range[0])
          : negative(flow, arithmetic(flow, "//", arithmetic(flow, "-", range[0], range[1]), range[2]));
  return flow.select(flow.compare(">", steps.scalar, integer(0)), steps.scalar, integer(0));
}

Value table_item(Flow& flow, const Value& table, const Scalar& position) {
  std::vector<Value> rest(table.items().begin() + 1, table.items().end());
  std::int64_t stride = 1;
  for (std::size_t axis = 1; axis < rest.size(); ++axis) stride *= constant_of(rest[axis]);
  const Scalar offset = scale_and_shift(flow, position, integer(stride), table[0].scalar);
  if (rest.size() == 1) return flow.look_up(table.id, offset);
  rest[0] = offset;
  return table.with_items(std::move(rest));
}

bool belongs_in_arrays(const Object& list, const Scalar& position) {
  return !position.is_constant() && std::ssize(list.items) > longest_list_in_registers &&
         std::all_of(list.items.begin(), list.items.end(), std::mem_fn(&Value::fits_variable));
}

Value list_item(Flow& flow, int id, const Scalar& position) {
  const Object& list = flow.object(id);
  if (belongs_in_arrays(list, position) && tuple(list.items).newest_variable() >= 0) flow.move_to_arrays(id);
  const Object& current = flow.object(id);
  return current.arrays.empty() ? flow.choose(position, current.items)
                                : flow.load_item(current.arrays, position);
}

Scalar checked_position(Flow& flow, const Value& sequence, const Value& index) {
  const Scalar length = count(flow, sequence);
  Scalar position = as_integer(flow, index);
  Scalar is_inside = boolean(true);
  if (!flow.is_nonnegative(position)) {
    const Scalar from_end = flow.compute("wrapping_add", Type::integer, {position, length});
    position = flow.select(flow.compare("<", position, integer(0)), from_end, position);
    is_inside = flow.compare(">=", position, integer(0));
  }
  is_inside = flow.both(is_inside, flow.compare("<", position, length));
  const std::string size = length.is_constant() ? concat(" of length ", constant_of(length)) : "";
  flow.check(length.is(0) ? boolean(false) : is_inside, ErrorKind::out_of_range,
             "index out of range for " + type_name(sequence) + size);
  return position;
}

Scalar key_position(Flow& flow, const Value& dict, const Value& key) {
  const std::vector<Value> keys = flow.object(dict.id).keys;
  Scalar position = integer(-1);
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    position = flow.select(equals(flow, keys[i], key), integer(i), position);
  }
  flow.check(flow.compare(">=", position, integer(0)), ErrorKind::out_of_range, "the dict has no such key");
  return position;
}

Value entry_of(Flow& flow, const Value& dict, const Value& key) {
  const Scalar position = key_position(flow, dict, key);
  Object entries = flow.object(dict.id);
  // An entry whose key is of another kind cannot be the one, and must not widen the result.
  const auto is_possible = [&](const Value& other) {
    return std::ranges::any_of(alternatives(key), [&](const Value& option) { return alike(option, other); });
  };
  const auto some = std::ranges::find_if(entries.keys, is_possible);
  for (std::size_t i = 0; some != entries.keys.end() && i < entries.keys.size(); ++i) {
    if (!is_possible(entries.keys[i])) entries.items[i] = entries.items[some - entries.keys.begin()];
  }
  return flow.choose(position, entries.items);
}

/// If the choice is among sequences that all have the position, their items there can be chosen directly.
std::optional<Value> item_of_each(Flow& flow, const Value& choice, const Value& index) {
  if (!index.is(Type::integer) || !index.scalar.is_constant()) return std::nullopt;
  std::vector<Value> column;
  for (const Value& option : choice.items()) {
    if (option.kind != Kind::tuple && option.kind != Kind::list) return std::nullopt;
    const std::int64_t length = constant_of(count(flow, option));
    if (constant_of(index) >= length || constant_of(index) < -length) return std::nullopt;
    column.push_back(get_item(flow, option, index));
  }
  return flow.choose(choice.scalar, column);
}

void replace_item(Flow& flow, int id, const Scalar& position, const Value& value) {
  std::vector<Value>& items = flow.edit(id).items;
  if (position.is_constant()) {
    items[constant_of(position)] = value;
    return;
  }
  for (std::int64_t i = 0; i < std::ssize(items); ++i) {
    items[i] = flow.prefer(flow.compare("==", position, integer(i)), value, items[i]);
  }
}

void require_own(Flow& flow, const Value& container) {
  const bool is_own =
      container.kind == Kind::list || (container.kind == Kind::dict && !flow.object(container.id).captured);
  if (is_own) return;
  if (container.kind == Kind::tuple && container.text.empty())
    flow.refuse("a tuple cannot be changed; use a list");
  flow.refuse("cannot change " + type_name(container) +
              " that all elements share or that is constant; change a copy, as in list(values)");
}

void set_entry(Flow& flow, const Value& dict, const Value& key, const Value& value) {
  if (key.newest_variable() >= 0) return replace_item(flow, dict.id, key_position(flow, dict, key), value);
  Object& entries = flow.edit(dict.id);
  for (std::size_t i = 0; i < entries.keys.size(); ++i) {
    if (!equals(flow, entries.keys[i], key).is(1)) continue;
    entries.items[i] = value;
    return;
  }
  entries.keys.push_back(key);
  entries.items.push_back(value);
}

bool is_list_like(const Value& value) { return is_sequence(value) && type_name(value) == "a list"; }
bool is_plain_tuple(const Value& value) { return value.kind == Kind::tuple && value.text.empty(); }

bool are_comparable_sequences(const Value& a, const Value& b) {
  return (is_list_like(a) && is_list_like(b)) || (is_plain_tuple(a) && is_plain_tuple(b));
}

Scalar for_each_pair(Flow& flow, const Value& a, const Value& b,
                     const std::function<Scalar(const Value&, const Value&)>& test) {
  const auto with_first = [&](const Value& x) {
    return flow.dispatch(b, [&](const Value& y) { return test(x, y); });
  };
  return flow.dispatch(a, with_first).scalar;
}

}  // namespace

bool is_sequence(const Value& value) {
  return value.kind == Kind::tuple || value.kind == Kind::list || value.kind == Kind::table ||
         value.kind == Kind::range;
}

Value make_list(Flow& flow, std::vector<Value> items) {
  Object object;
  object.items = std::move(items);
  object.is_list = true;
  Value list(Kind::list);
  list.id = flow.allocate(std::move(object));
  return list;
}

Value make_dict(Flow& flow, const std::vector<Value>& keys_and_values, bool captured) {
  Object object;
  object.has_fixed_keys = true;
  object.captured = captured;
  Value dict(Kind::dict);
  dict.id = flow.allocate(std::move(object));
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
    if (keys_and_values[i].newest_variable() >= 0) flow.refuse("the keys of a dict must be constants");
    set_entry(flow, dict, keys_and_values[i], keys_and_values[i + 1]);
  }
  return dict;
}

Value make_table(Flow& flow, const Node& node) {
  const Syntax element = node[0].kind;
  Table data{element == Syntax::real      ? Type::real
             : element == Syntax::integer ? Type::integer
                                          : Type::boolean,
             {}};
  data.bits.resize(node.text.size() / sizeof(std::int64_t));
  if (!data.bits.empty())
    std::memcpy(data.bits.data(), node.text.data(), data.bits.size() * sizeof(std::int64_t));
  std::vector<Value> parts{integer(0)};
  for (std::size_t axis = 1; axis < node.children.size(); ++axis)
    parts.emplace_back(integer(std::stoll(node[axis].text)));
  Value table(Kind::table, std::move(parts));
  table.id = flow.table(std::move(data));
  return table;
}

Scalar count(Flow& flow, const Value& iterable) {
  switch (iterable.kind) {
    case Kind::tuple: return integer(std::ssize(iterable.items()));
    case Kind::list:
    case Kind::dict: return integer(flow.length(flow.object(iterable.id)));
    case Kind::table: return iterable[1].scalar;
    case Kind::range: return range_count(flow, iterable);
    case Kind::choice: return flow.dispatch(iterable, [&](const Value& x) { return count(flow, x); }).scalar;
    case Kind::none: flow.fault(ErrorKind::wrong_type, "expected a sequence, but this is None");
    case Kind::iterator: break;
    default:
      throw Refusal{describe(flow.place, "expected a sequence, but this is " + type_name(iterable)),
                    iterable.scalar.variable};
  }
  Scalar fewest = count(flow, iterable[0]);
  for (std::size_t i = 1; iterable.text == "zip" && i < iterable.items().size(); ++i) {
    const Scalar other = count(flow, iterable[i]);
    fewest = flow.select(flow.compare("<", other, fewest), other, fewest);
  }
  return fewest;
}

Value item_at(Flow& flow, const Value& iterable, const Scalar& position) {
  switch (iterable.kind) {
    case Kind::tuple: return flow.choose(position, iterable.items());
    case Kind::list: return list_item(flow, iterable.id, position);
    case Kind::dict: return flow.choose(position, flow.object(iterable.id).keys);
    case Kind::table: return table_item(flow, iterable, position);
    case Kind::range: return scale_and_shift(flow, position, iterable[2].scalar, iterable[0].scalar);
    case Kind::choice:
      if (auto item = item_of_each(flow, iterable, position)) return *item;
      return flow.dispatch(iterable, [&](const Value& option) { return get_item(flow, option, position); });
    default: break;
  }
  if (iterable.text == "enumerate") {
    return tuple({arithmetic(flow, "+", position, iterable[1]), item_at(flow, iterable[0], position)});
  }
  if (iterable.text == "reversed") {
    const Scalar last = scale_and_shift(flow, count(flow, iterable[0]), integer(1), integer(-1));
    return item_at(flow, iterable[0], scale_and_shift(flow, position, integer(-1), last));
  }
  std::vector<Value> items;
  for (const Value& zipped : iterable.items()) items.push_back(item_at(flow, zipped, position));
  return tuple(std::move(items));
}

std::vector<Value> all_items(Flow& flow, const Value& iterable) {
  const Scalar length = count(flow, iterable);
  if (!length.is_constant())
    flow.refuse("the length of this must not depend on the data; loop over it instead");
  if (length.constant > most_items)
    flow.refuse(concat("a list or tuple here may have at most ", most_items, " items"));
  std::vector<Value> items;
  for (std::int64_t i = 0; i < constant_of(length); ++i) items.push_back(item_at(flow, iterable, integer(i)));
  return items;
}

Value get_item(Flow& flow, const Value& container, const Value& index) {
  if (container.kind == Kind::choice) {
    if (auto item = item_of_each(flow, container, index)) return *item;
    return flow.dispatch(container, [&](const Value& option) { return get_item(flow, option, index); });
  }
  if (container.kind == Kind::dict) {
    return entry_of(flow, container, index);
  }
  if (index.kind == Kind::tuple && type_name(container) == "an array") {
    Value part = container;
    for (const Value& along_axis : index.items()) part = get_item(flow, part, along_axis);
    return part;
  }
  if (container.kind == Kind::iterator) flow.refuse("an iterator has no index; wrap it in list()");
  return item_at(flow, container, checked_position(flow, container, index));
}

Value get_slice(Flow& flow, const Value& container, const std::vector<Value>& start_stop_step) {
  if (container.kind == Kind::choice) {
    return flow.dispatch(container, [&](const Value& x) { return get_slice(flow, x, start_stop_step); });
  }
  if (container.kind == Kind::list && container.text == "array") {
    flow.refuse("a slice of a local NumPy array is not supported; use a list");
  }
  const auto bound = [&](std::size_t which, std::int64_t otherwise) {
    if (start_stop_step[which].kind == Kind::none) return otherwise;
    const Scalar value = as_integer(flow, start_stop_step[which]);
    if (!value.is_constant())
      flow.refuse("a slice needs constant bounds; loop over a range of indices instead");
    return constant_of(value);
  };
  const std::vector<Value> items = all_items(flow, container);
  const std::int64_t length = std::ssize(items);
  const std::int64_t step = bound(2, 1);
  if (step == 0) flow.refuse("the step of a slice cannot be zero");
  const auto clamped = [&](std::int64_t i) {
    return step > 0 ? std::clamp<std::int64_t>(i < 0 ? i + length : i, 0, length)
                    : std::clamp<std::int64_t>(i < 0 ? i + length : i, -1, length - 1);
  };
  const std::int64_t stop = clamped(bound(1, step > 0 ? length : -length - 1));
  std::vector<Value> part;
  for (auto i = clamped(bound(0, step > 0 ? 0 : length)); step > 0 ? i < stop : i > stop; i += step) {
    part.push_back(items[i]);
  }
  if (is_list_like(container)) return make_list(flow, std::move(part));
  return Value(Kind::tuple, std::move(part), type_name(container) == "an array" ? "array" : "");
}

void set_item(Flow& flow, const Value& container, const Value& index, const Value& value) {
  if (container.kind == Kind::choice) {
    flow.dispatch(container,
                  [&](const Value& option) { return set_item(flow, option, index, value), none(); });
    return;
  }
  if (container.kind == Kind::none) flow.fault(ErrorKind::wrong_type, "expected a list, but this is None");
  if (index.kind == Kind::tuple && container.text == "array" && index.items().size() == 2) {
    return set_item(flow, get_item(flow, container, index[0]), index[1], value);
  }
  require_own(flow, container);
  if (container.kind == Kind::dict) return set_entry(flow, container, index, value);

  const Value item = container.text == "array" ? as_real(flow, value) : value;
  const Scalar position = checked_position(flow, container, index);
  if (item.fits_variable() && belongs_in_arrays(flow.object(container.id), position))
    flow.move_to_arrays(container.id);
  if (flow.object(container.id).arrays.empty()) return replace_item(flow, container.id, position, item);
  flow.store_item(container.id, position, as_number(flow, item));
}

std::vector<Value>& edit_items(Flow& flow, const Value& list) {
  require_own(flow, list);
  if (!flow.object(list.id).arrays.empty()) {
    std::vector<Value> items = all_items(flow, list);
    flow.edit(list.id).items = std::move(items);
    flow.edit(list.id).arrays.clear();
  }
  std::vector<Value>& items = flow.edit(list.id).items;
  if (std::ssize(items) >= most_items)
    flow.refuse(concat("a local list may have at most ", most_items, " items"));
  return items;
}

Value sequence_arithmetic(Flow& flow, std::string_view operation, const Value& left, const Value& right) {
  if (operation == "*" && left.is_number()) return sequence_arithmetic(flow, operation, right, left);
  const bool joins = operation == "+" && are_comparable_sequences(left, right);
  const bool repeats = operation == "*" && (is_list_like(left) || is_plain_tuple(left));
  if (!joins && !repeats) {
    flow.refuse(concat(operation, " is not supported between ", type_name(left), " and ", type_name(right),
                       "; work on one element at a time, in a loop"));
  }
  const Scalar times = joins ? integer(1) : as_integer(flow, right);
  if (!times.is_constant())
    flow.refuse("a local list needs a constant length; make it as long as it can ever be");
  const std::vector<Value> part = all_items(flow, left);
  if (times.constant * part.size() > most_items) {
    flow.refuse(concat("a local list may have at most ", most_items, " items"));
  }
  std::vector<Value> items;
  for (std::int64_t i = 0; !part.empty() && i < constant_of(times); ++i)
    items.insert(items.end(), part.begin(), part.end());
  if (joins) std::ranges::copy(all_items(flow, right), std::back_inserter(items));
  return is_list_like(left) ? make_list(flow, std::move(items)) : tuple(std::move(items));
}

Scalar equals(Flow& flow, const Value& a, const Value& b) {
  return for_each_pair(flow, a, b, [&](const Value& x, const Value& y) {
    if (x.is_number() && y.is_number()) return compare_numbers(flow, "==", x, y);
    if (are_comparable_sequences(x, y)) {
      const std::vector<Value> left = all_items(flow, x);
      const std::vector<Value> right = all_items(flow, y);
      if (left.size() != right.size()) return boolean(false);
      Scalar all = boolean(true);
      for (std::size_t i = 0; i < left.size(); ++i) all = flow.both(all, equals(flow, left[i], right[i]));
      return all;
    }
    for (const Value* side : {&x, &y}) {
      if (side->kind == Kind::dict || side->kind == Kind::opaque || side->kind == Kind::range ||
          type_name(*side) == "an array") {
        flow.refuse("cannot compare " + type_name(*side) + "; compare its items in a loop");
      }
    }
    return boolean(same(x, y));
  });
}

Scalar is_identical(Flow& flow, const Value& a, const Value& b) {
  return for_each_pair(flow, a, b, [&](const Value& x, const Value& y) {
    if (!x.is_number() || !y.is_number()) return boolean(same(x, y));
    if (!x.is(Type::boolean) && !y.is(Type::boolean)) flow.refuse("compare numbers with ==, not with 'is'");
    return x.is(Type::boolean) && y.is(Type::boolean) ? compare_numbers(flow, "==", x, y) : boolean(false);
  });
}

Scalar contains(Flow& flow, const Value& container, const Value& item) {
  if (container.kind == Kind::range && container[2].scalar.is(1) && item.is(Type::integer)) {
    return flow.both(flow.compare(">=", item.scalar, container[0].scalar),
                     flow.compare("<", item.scalar, container[1].scalar));
  }
  if (container.kind == Kind::string) {
    return for_each_pair(flow, container, item, [](const Value& text, const Value& part) {
      return boolean(text.text.find(part.text) != std::string::npos);
    });
  }
  Scalar found = boolean(false);
  for (const Value& member : all_items(flow, container))
    found = flow.either(found, equals(flow, member, item));
  return found;
}

Scalar is_ordered(Flow& flow, std::string_view relation, const Value& a, const Value& b) {
  return for_each_pair(flow, a, b, [&](const Value& x, const Value& y) {
    if (x.kind == Kind::string && y.kind == Kind::string) {
      return flow.compare(relation, integer(x.text.compare(y.text)), integer(0));
    }
    if (!are_comparable_sequences(x, y)) return compare_numbers(flow, relation, x, y);
    const std::vector<Value> left = all_items(flow, x);
    const std::vector<Value> right = all_items(flow, y);
    Scalar result = flow.compare(relation, integer(std::ssize(left)), integer(std::ssize(right)));
    for (std::size_t i = std::min(left.size(), right.size()); i-- > 0;) {
      result =
          flow.select(equals(flow, left[i], right[i]), result, is_ordered(flow, relation, left[i], right[i]));
    }
    return result;
  });
}

}  // namespace hotloop::formula::detail
