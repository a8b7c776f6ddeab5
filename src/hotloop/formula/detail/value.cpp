#include "hotloop/formula/detail/value.hpp"

#include <algorithm>

#include "hotloop/formula/detail/promotion.hpp"

namespace hotloop::formula::detail {

Value::Value(Kind of_kind, std::vector<Value> items, std::string with_text)
    : kind(of_kind), text(std::move(with_text)) {
  for (const Value& item : items) newest_in_items_ = std::max(newest_in_items_, item.newest_variable());
  if (!items.empty()) items_ = std::make_shared<const std::vector<Value>>(std::move(items));
}

const std::vector<Value>& Value::items() const {
  static const std::vector<Value> nothing;
  return items_ ? *items_ : nothing;
}

Value Value::with_items(std::vector<Value> items) const {
  Value result(kind, std::move(items), text);
  result.scalar = scalar;
  result.id = id;
  result.node = node;
  result.scope = scope;
  return result;
}

bool alike(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number())
    return (a.fits_variable() && b.fits_variable()) || same(a.scalar, b.scalar);
  if (a.kind != b.kind || a.id != b.id || a.node != b.node || a.scope != b.scope || a.text != b.text ||
      a.items().size() != b.items().size()) {
    return false;
  }
  // Extents and methods must not depend on the path.
  if (a.kind == Kind::table) {
    return std::equal(a.items().begin() + 1, a.items().end(), b.items().begin() + 1,
                      [](const Value& x, const Value& y) { return same(x, y); });
  }
  return a.kind != Kind::method || alike(a[0], b[0]);
}

bool same(const Value& a, const Value& b) {
  if (a.kind != b.kind || !alike(a, b) || !same(a.scalar, b.scalar) || a.scalar.origin != b.scalar.origin)
    return false;
  return &a.items() == &b.items() || std::equal(a.items().begin(), a.items().end(), b.items().begin(),
                                                [](const Value& x, const Value& y) { return same(x, y); });
}

std::array<Scalar, 3> mixed_kinds(const Value& number) {
  if (number.kind == Kind::mixed) return {number[0].scalar, number[1].scalar, number[2].scalar};
  const Scalar& x = number.scalar;
  if (number.is_float()) {
    const Origin whole{.may_be_python = x.origin.may_be_python, .may_be_numpy = x.origin.may_be_numpy};
    return {boolean(false), integer(0).with(whole), x};
  }
  Scalar as_float = x.with(result_origin(Type::real, {&x, 1}));
  as_float.type = Type::real;
  as_float.origin.is_short = is_short(x);
  return {boolean(true), common_kind(x, integer(0).with(x.origin)), as_float};
}

std::span<const Value> alternatives(const Value& value) {
  return value.kind == Kind::choice ? std::span(value.items()) : std::span(&value, 1);
}

bool has_class(const Value& value) {
  return std::ranges::any_of(alternatives(value), [](const Value& x) {
    return x.kind == Kind::instance ||
           ((x.kind == Kind::tuple || x.kind == Kind::stored) && x.node != nullptr);
  });
}

bool is_array(const Value& value) {
  const bool is_marked =
      (value.kind == Kind::tuple || value.kind == Kind::list || value.kind == Kind::range) &&
      value.text == "array";
  return is_marked || (value.kind == Kind::table && value.text.empty()) || value.kind == Kind::view;
}

std::string type_name(const Value& value) {
  switch (value.kind) {
    case Kind::unbound: return "a variable without a value";
    case Kind::none: return "None";
    case Kind::scalar: return value.is_float() ? "a float" : value.is(Type::integer) ? "an int" : "a bool";
    case Kind::mixed: return "a number";
    case Kind::string: return "a string";
    case Kind::tuple:
      if (value.node != nullptr) return "a " + value.node->text;
      return value.text.empty() ? "a tuple" : value.text == "array" ? "an array" : "a " + value.text;
    case Kind::table: return value.text.empty() ? "an array" : "a list";
    case Kind::view: return "an array";
    case Kind::range: return value.text.empty() ? "a range" : "an array";
    case Kind::lazy: return "a view of a dict";
    case Kind::iterator:
    case Kind::generator: return value.text == "view" ? "a view of a dict" : "an iterator";
    case Kind::list: return value.text.empty() ? "a list" : "an array";
    case Kind::dict: return "a dict";
    case Kind::instance:
    case Kind::super: return "an instance of " + value.node->text;
    case Kind::function:
    case Kind::builtin:
    case Kind::method: return "a function";
    case Kind::class_: return "the class " + value.node->text;
    case Kind::module_: return "the module " + value.node->text;
    case Kind::opaque: return "a value that cannot be used (" + value.text + ")";
    case Kind::ndarray:
    case Kind::expression: return "an array";
    case Kind::dtype: return "a dtype";
    case Kind::slice: return "a slice";
    case Kind::text: return "a string";
    case Kind::stored:
      if (value.node != nullptr) return "an instance of " + value.node->text;
      return value.text == "object" ? "an object of a type that is not supported"
                                    : "a " + value.text.substr(0, value.text.find(' '));
    case Kind::choice: return type_name(value[0]) + " on one path and " + type_name(value[1]) + " on another";
  }
  return "a value";
}

std::optional<std::size_t> Object::find(const Value& key) const {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].text == key.text && same(keys[i], key)) return i;
  }
  return std::nullopt;
}

Value Object::get(const Value& key) const {
  const auto position = find(key);
  return position ? items[*position] : Value();
}

bool Object::has_keys_of(const Object& other) const {
  return std::ranges::equal(keys, other.keys, [](const Value& x, const Value& y) { return same(x, y); });
}

void Object::set(const Value& key, Value value) {
  if (const auto position = find(key)) {
    items[*position] = std::move(value);
  } else {
    keys.push_back(key);
    items.push_back(std::move(value));
  }
}

}  // namespace hotloop::formula::detail
