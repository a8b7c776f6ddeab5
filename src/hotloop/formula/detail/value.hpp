#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::formula::detail {

enum class Kind : std::uint8_t {
  unbound,    // a variable that has not been set
  none,       //
  scalar,     // a bool, int or float
  mixed,      // an int on some paths and a float on others: (is an int, as int, as float)
  string,     // `text`
  tuple,      // the items; `text` is "list", "array" or "set" if it is a read-only one of those, and `node`
              // the class of a named tuple
  table,      // a lookup array or a part of it: table `id` from its `node`, (offset, size of the whole,
              // extent...); `text` may be "list"
  view,       // a slice of an array: (the array, length, start, step)
  range,      // (start, stop, step); `text` is "array" for a NumPy array of it
  lazy,       // `text` is "enumerate", "zip", "reversed", "keys" or "values", over the items
  generator,  // comprehension `node` in frame `id`, and (its first iterable)
  iterator,   // (something to iterate over, a list of one bool: whether that has been done)
  list,       // object `id`; `text` is "array" for a NumPy array of floats
  dict,       // object `id`
  instance,   // object `id`, of class `node`
  function,   // `node`, defined in frame `id` of closure `scope`, with the items as its defaults
  builtin,    // `text`
  method,     // (function, self)
  class_,     // `node`
  super,      // (self), seen past class `node`
  module_,    // `node`
  opaque,     // a captured item that may be passed along but not used; `text` says why
  // Only in whole functions (jit/):
  ndarray,     // as View in jit/views.hpp has it
  expression,  // an operation on arrays that has not been computed (jit/fusion.cpp)
  dtype,       // element `id`, (size of an item)
  slice,       // (start, stop, step)
  text,        // a string that is known only at run time: (its number); `text` may be "numpy"
  stored,      // a container in memory from site `id`, which `text` names: (its block); `node` is a class.
               // A defaultdict whose factory is a nested function has that as a second item
  choice,      // the item at position `scalar`; no two items are alike
};

/// What the compiler knows of a Python value: its structure, with scalars at the leaves.
class Value {
 public:
  Kind kind = Kind::unbound;
  Scalar scalar;
  int id = -1;
  std::string text;
  const Node* node = nullptr;
  const Node* scope = nullptr;

  Value() = default;
  Value(const Scalar& number) : kind(Kind::scalar), scalar(number) {}  // NOLINT(*-explicit-*)
  explicit Value(Kind of_kind, std::vector<Value> items = {}, std::string with_text = {});

  const std::vector<Value>& items() const;
  const Value& operator[](std::size_t item) const { return items().at(item); }
  Value with_items(std::vector<Value> items) const;

  bool is_number() const { return kind == Kind::scalar || kind == Kind::mixed; }
  bool fits_variable() const { return is_number() && !scalar.is_huge(); }
  bool is(Type type) const { return kind == Kind::scalar && scalar.type == type; }
  bool is_float() const { return kind == Kind::scalar && detail::is_float(scalar.type); }
  bool is_object() const { return kind == Kind::list || kind == Kind::dict || kind == Kind::instance; }

  /// The highest variable inside, or -1 for a constant.
  int newest_variable() const { return std::max(scalar.variable, newest_in_items_); }

 private:
  std::shared_ptr<const std::vector<Value>> items_;
  int newest_in_items_ = -1;
};

/// The `text` of a choice whose ints are one variable. So are its float64s, and that variable also has the
/// value of any other number. A sum that starts as the int 0 thus needs no branch.
inline constexpr std::string_view shared_numbers = "shared";

/// Whether two values differ at most in their items or scalars, so that one can stand for both.
bool alike(const Value& a, const Value& b);
bool same(const Value& a, const Value& b);

/// Scalars with the types and origins that the parts of the number would have as a mixed one.
std::array<Scalar, 3> mixed_kinds(const Value& number);

/// A choice's items, or else the value itself.
std::span<const Value> alternatives(const Value& value);

/// Whether it is an instance or a named tuple on any path.
bool has_class(const Value& value);
bool is_array(const Value& value);
inline bool is_set(const Value& value) { return value.kind == Kind::tuple && value.text == "set"; }

/// "an int", "a list" and so on.
std::string type_name(const Value& value);

/// Something that can change: a list, dict or instance, or the variables of a call.
struct Object {
  std::vector<Value> items;
  std::vector<Value> keys;  // constants, one for each item; a list has none
  bool is_list = false;
  bool has_fixed_keys = false;  // a dict, whose keys must not depend on the path taken
  bool captured = false;        // it outlives the call, and is shared by all elements
  bool conflicted = false;      // paths disagree on its length or keys

  // A long list that meets a computed index moves into local arrays: one, or three for mixed numbers.
  std::vector<int> arrays;

  bool is_running = false;      // a frame whose call has not returned
  int parent = -1;              // a frame's enclosing frame
  const Node* scope = nullptr;  // a frame's closure

  std::optional<std::size_t> find(const Value& key) const;
  Value get(const Value& key) const;  // unbound if there is none
  bool has_keys_of(const Object& other) const;
  void set(const Value& key, Value value);
};

/// The objects at one point of the program. Copies share those that have not changed.
using State = std::map<int, std::shared_ptr<Object>>;

inline Value string(std::string text) { return Value(Kind::string, {}, std::move(text)); }
inline Value tuple(std::vector<Value> items) { return Value(Kind::tuple, std::move(items)); }
inline Value none() { return Value(Kind::none); }

}  // namespace hotloop::formula::detail
