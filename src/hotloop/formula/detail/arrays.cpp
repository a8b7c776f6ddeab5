#include "hotloop/formula/detail/arrays.hpp"

#include <algorithm>
#include <array>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

// Each item is code of its own, and the C++ compiler's time grows faster than the code.
constexpr std::size_t most_items_at_once = 256;

void require_broadcast(Interpreter& machine, std::size_t length, std::size_t wanted) {
  if (length == wanted || length == 1) return;
  machine.fault(ErrorKind::invalid_argument,
                concat("arrays of ", wanted, " and ", length, " items do not broadcast together"));
}

/// The parts of each operand along the first axis of the result. One that lacks that axis has itself.
std::vector<std::vector<Value>> parts_along_first_axis(Interpreter& machine,
                                                       const std::vector<Value>& operands, int rank) {
  return mapped(operands, [&](const Value& x) {
    return rank_of(machine, x) == rank ? all_items(machine, x) : std::vector{x};
  });
}

Value apply_to_items(Interpreter& machine, const std::vector<Value>& operands, const ItemRule& rule,
                     std::size_t rows) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].kind != Kind::choice || !may_be_sequence(operands[i])) continue;
    return machine.dispatch(operands[i], [&](const Value& option) {
      std::vector<Value> settled = operands;
      settled[i] = option;
      return apply_to_items(machine, settled, rule, rows);
    });
  }
  const int rank = std::ranges::max(mapped(operands, [&](const Value& x) { return rank_of(machine, x); }));
  if (rank == 0) return as_number(machine, rule(mapped(operands, as_ufunc_operand)));

  const auto parts = parts_along_first_axis(machine, operands, rank);
  std::size_t length = 1;
  for (const std::vector<Value>& part : parts) length = length == 1 ? part.size() : length;
  for (const std::vector<Value>& part : parts) require_broadcast(machine, part.size(), length);
  if (rows * length > most_items_at_once) {
    machine.refuse(concat("an operation on whole arrays may have at most ", most_items_at_once,
                          " items; loop over them instead"));
  }
  std::vector<Value> items;
  for (std::size_t i = 0; i < length; ++i) {
    const auto item = [&](const std::vector<Value>& part) { return part[part.size() == 1 ? 0 : i]; };
    items.push_back(apply_to_items(machine, mapped(parts, item), rule, rows * length));
  }
  return rank > 1 ? Value(Kind::tuple, std::move(items), "array")
                  : make_array(machine, tuple(std::move(items)));
}

/// For an array from make_array.
bool holds_floats(const Value& array) {
  return array.kind == Kind::list || (!array.items().empty() && holds_floats(array[0]));
}

Value matrix_product(Interpreter& machine, const Value& left, const Value& right) {
  // A number is refused as a missing sequence, so that an argument is then passed whole.
  if (left.is_number() && right.is_number() && machine.reduced_shape(left) != nullptr)
    return arithmetic(machine, "*", left, right);
  const std::array lengths{count(machine, left), count(machine, right)};
  if (rank_of(machine, left) > 2 || rank_of(machine, right) > 2)
    machine.refuse("a product takes vectors and matrices");
  if (rank_of(machine, left) == 2) {
    const auto times_right = [&](const Value& row) {
      return machine.hold(matrix_product(machine, row, right));
    };
    return make_array(machine, tuple(mapped(all_items(machine, left), times_right)));
  }
  machine.check(machine.compare("==", lengths[0], lengths[1]), ErrorKind::invalid_argument,
                "the lengths in this product do not match");
  const auto add_product = [&](const Value& total, const Value& pair) {
    return item_by_item(machine, {total, as_numpy(pair[0]), as_numpy(pair[1])},
                        [&](const std::vector<Value>& x) {
                          return arithmetic(machine, "+", x[0], arithmetic(machine, "*", x[1], x[2]));
                        });
  };
  return machine.reduce(Value(Kind::lazy, {left, right}, "zip"), boolean(false), add_product);
}

}  // namespace

bool may_be_array(const Value& value) { return std::ranges::any_of(alternatives(value), is_array); }
bool may_be_sequence(const Value& value) { return std::ranges::any_of(alternatives(value), is_sequence); }

Value make_array(Interpreter& machine, const Value& sequence) {
  // It stays a range, so that a loop over it may have any length.
  if (sequence.kind == Kind::range) return Value(Kind::range, sequence.items(), "array");
  std::vector<Value> items = machine.elements(sequence);
  if (!items.empty() && !items[0].is_number()) {
    for (Value& row : items) row = make_array(machine, row);
    const bool has_floats = std::ranges::any_of(items, holds_floats);
    for (Value& row : items) {
      if (has_floats && !holds_floats(row)) row = array_arithmetic(machine, "*", row, real(1));
    }
    return Value(Kind::tuple, std::move(items), "array");
  }
  // In an array a Python number is not weak.
  for (Value& item : items) item = as_numpy(as_number(machine, item));
  const bool has_floats =
      std::ranges::any_of(items, [](const Value& x) { return x.is_float() || x.kind == Kind::mixed; });
  const auto operands =
      mapped(items, [](const Value& x) { return x.kind == Kind::mixed ? x[2].scalar : x.scalar; });
  const bool has_integers = std::ranges::count(operands, Type::integer, &Scalar::type) > 0;
  const Type type = has_floats ? float_type(operands) : has_integers ? Type::integer : Type::boolean;
  const Origin origin = result_origin(type, operands);
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = machine.convert(operands[i], type).with(origin);
  if (!has_floats) return Value(Kind::tuple, std::move(items), "array");
  Value floats = make_list(machine, std::move(items));
  floats.text = "array";
  return floats;
}

int rank_of(Interpreter& machine, const Value& value) {
  const Value& first = alternatives(value)[0];
  if (!is_sequence(first)) return 0;
  return count(machine, first).is(0) ? 1 : 1 + rank_of(machine, item_at(machine, first, integer(0)));
}

Value item_by_item(Interpreter& machine, const std::vector<Value>& operands, const ItemRule& rule) {
  return std::ranges::any_of(operands, may_be_sequence) ? apply_to_items(machine, operands, rule, 1)
                                                        : rule(operands);
}

Value array_arithmetic(Interpreter& machine, const std::string& operation, const Value& left,
                       const Value& right) {
  if (operation == "@") return matrix_product(machine, left, right);
  return item_by_item(machine, {left, right}, [&](const std::vector<Value>& x) {
    return arithmetic(machine, operation, x[0], x[1]);
  });
}

void fill(Interpreter& machine, const Value& array, const Value& value) {
  const int rank = rank_of(machine, array);
  // A copy, as the two may overlap.
  const Value source = may_be_sequence(value) ? machine.hold(make_array(machine, value)) : value;
  const std::vector<Value> parts = parts_along_first_axis(machine, {source}, rank)[0];
  const std::size_t length = all_items(machine, array).size();
  require_broadcast(machine, parts.size(), length);
  for (std::size_t i = 0; i < length; ++i)
    set_item(machine, array, integer(static_cast<std::int64_t>(i)), parts[parts.size() == 1 ? 0 : i]);
}

}  // namespace hotloop::formula::detail
