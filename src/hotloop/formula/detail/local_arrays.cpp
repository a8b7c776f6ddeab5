// Long local lists of numbers, kept in arrays so that a computed index costs one load or store.
#include <algorithm>

#include "hotloop/formula/detail/flow.hpp"

namespace hotloop::formula::detail {
namespace {

/// The type and origin of each of the arrays that could hold these numbers. Such a list usually lives through
/// a loop, so its floats are as a loop carries them.
std::vector<Scalar> array_kinds(const std::vector<Value>& numbers) {
  const bool is_mixed = std::ranges::any_of(numbers, [&](const Value& x) {
    return x.kind == Kind::mixed || x.is_float() != numbers[0].is_float();
  });
  std::vector<Scalar> kinds;
  for (const Value& number : numbers) {
    const std::array parts = mixed_kinds(number);
    const std::vector<Scalar> own =
        is_mixed ? std::vector(parts.begin(), parts.end()) : std::vector{number.scalar};
    if (kinds.empty()) kinds = own;
    for (std::size_t i = 0; i < own.size(); ++i) kinds[i] = carried_kind(common_kind(kinds[i], own[i]));
  }
  return kinds;
}

}  // namespace

std::int64_t Flow::length(const Object& list) const {
  return list.arrays.empty() ? std::ssize(list.items) : code.arrays[list.arrays[0]].length;
}

/// Values that between them have every type that the list holds.
std::vector<Value> Flow::item_kinds(const Object& list) const {
  if (list.arrays.empty()) return list.items;
  const auto kinds = mapped(list.arrays, [&](int array) -> Value {
    return Scalar{code.arrays[array].type, any_variable}.with(code.arrays[array].origin);
  });
  return {kinds.size() == 1 ? kinds[0] : Value(Kind::mixed, kinds)};
}

bool Flow::fits(const std::vector<int>& arrays, const Value& number) const {
  if (!number.fits_variable()) return false;
  Object list;
  list.arrays = arrays;
  const Value held = item_kinds(list)[0];
  const auto is_same_kind = [](const Scalar& a, const Scalar& b) {
    return a.type == b.type && a.origin == b.origin;
  };
  return std::ranges::equal(array_kinds({held}), array_kinds({held, number}), is_same_kind);
}

std::vector<int> Flow::arrays_for(const std::vector<Value>& numbers, std::int64_t length) {
  return mapped(array_kinds(numbers), [&](const Scalar& kind) { return local_array(kind, length); });
}

Value Flow::load_item(const std::vector<int>& arrays, const Scalar& index) {
  if (arrays.size() == 1) return load(arrays[0], index);
  return Value(Kind::mixed, {load(arrays[0], index), load(arrays[1], index), load(arrays[2], index)});
}

void Flow::write_item(const std::vector<int>& arrays, const Scalar& index, const Value& number) {
  if (arrays.size() == 1) return store(arrays[0], index, number.scalar);
  const Value parts = as_mixed(number);
  for (std::size_t i = 0; i < arrays.size(); ++i) store(arrays[i], index, parts[i].scalar);
}

void Flow::copy_items(const Object& list, const std::vector<int>& arrays) {
  if (!list.arrays.empty()) {
    return repeat(length(list), [&](const Scalar& i) { write_item(arrays, i, load_item(list.arrays, i)); });
  }
  // Constants and repeats go in by a loop, and only the rest one by one.
  const Value& filler = list.items[list.items.size() / 2];
  const bool constant_filler = filler.newest_variable() < 0;
  const auto is_in_bulk = [&](const Value& x) {
    return constant_filler ? x.newest_variable() < 0 : same(x, filler);
  };
  const auto bulk = mapped(list.items, [&](const Value& x) { return is_in_bulk(x) ? x : filler; });
  repeat(length(list),
         [&](const Scalar& i) { write_item(arrays, i, constant_filler ? choose(i, bulk) : filler); });
  for (std::int64_t i = 0; i < length(list); ++i) {
    if (!is_in_bulk(list.items[i])) write_item(arrays, integer(i), list.items[i]);
  }
}

void Flow::move_to_arrays(int id) {
  Object& list = edit(id);
  std::vector<int> arrays = arrays_for(list.items, length(list));
  copy_items(list, arrays);
  list.arrays = std::move(arrays);
  list.items.clear();
}

void Flow::store_item(int id, const Scalar& index, const Value& number) {
  if (!fits(object(id).arrays, number)) {
    Object& list = edit(id);
    std::vector<int> wider = arrays_for({item_kinds(list)[0], number}, length(list));
    copy_items(list, wider);
    list.arrays = std::move(wider);
  }
  write_item(object(id).arrays, index, number);
}

}  // namespace hotloop::formula::detail
