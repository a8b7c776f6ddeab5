#include "hotloop/formula/detail/comparisons.hpp"

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

Scalar for_each_pair(Interpreter& machine, const Value& a, const Value& b,
                     const std::function<Scalar(const Value&, const Value&)>& test) {
  const auto with_first = [&](const Value& x) {
    return machine.dispatch(b, [&](const Value& y) { return test(x, y); });
  };
  return machine.dispatch(a, with_first).scalar;
}

Scalar is_subset(Interpreter& machine, const Value& a, const Value& b) {
  Scalar all = boolean(true);
  for (const Value& item : a.items()) all = machine.both(all, contains(machine, b, item));
  return all;
}

}  // namespace

Scalar equals(Interpreter& machine, const Value& a, const Value& b) {
  return for_each_pair(machine, a, b, [&](const Value& x, const Value& y) {
    if (x.is_number() && y.is_number()) return compare_numbers(machine, "==", x, y);
    if (x.kind == Kind::instance && same(x, y)) return boolean(true);
    if (auto result = machine.call_special(x, "__eq__", {y})) return machine.truth(*result);
    if (auto result = machine.call_special(y, "__eq__", {x})) return machine.truth(*result);
    if (are_comparable_sequences(x, y)) {
      const std::vector<Value> left = all_items(machine, x);
      const std::vector<Value> right = all_items(machine, y);
      if (left.size() != right.size()) return boolean(false);
      Scalar all = boolean(true);
      for (std::size_t i = 0; i < left.size(); ++i)
        all = machine.both(all, equals(machine, left[i], right[i]));
      return all.with({});
    }
    if (is_set(x) && is_set(y)) return machine.both(is_subset(machine, x, y), is_subset(machine, y, x));
    for (const Value* side : {&x, &y}) {
      if (side->kind == Kind::dict || side->kind == Kind::opaque || side->kind == Kind::range ||
          side->kind == Kind::lazy || is_array(*side)) {
        machine.refuse("cannot compare " + type_name(*side) + "; compare its items in a loop");
      }
    }
    return boolean(same(x, y));
  });
}

Scalar is_identical(Interpreter& machine, const Value& a, const Value& b) {
  return for_each_pair(machine, a, b, [&](const Value& x, const Value& y) {
    if (!x.is_number() || !y.is_number()) return boolean(same(x, y));
    // NumPy has a True and a False of its own.
    const Origin p = mixed_kinds(x)[1].origin;
    const Origin q = mixed_kinds(y)[1].origin;
    const auto is_unsure = [](const Value& number, const Origin& origin) {
      return number.is(Type::boolean) ? origin.may_be_python == origin.may_be_numpy : origin.may_be_bool;
    };
    if ((!x.is(Type::boolean) && !y.is(Type::boolean)) || is_unsure(x, p) || is_unsure(y, q))
      machine.refuse("compare numbers with ==, not with 'is'");
    const bool are_alike = x.is(Type::boolean) && y.is(Type::boolean) && p.is_numpy() == q.is_numpy();
    return are_alike ? compare_numbers(machine, "==", x, y).with({}) : boolean(false);
  });
}

Scalar contains(Interpreter& machine, const Value& container, const Value& item) {
  if (container.kind == Kind::range && container[2].scalar.is(1) && item.is(Type::integer)) {
    return machine
        .both(machine.compare(">=", item.scalar, container[0].scalar),
              machine.compare("<", item.scalar, container[1].scalar))
        .with({});
  }
  if (container.kind == Kind::string) {
    return for_each_pair(machine, container, item, [](const Value& text, const Value& part) {
      return boolean(text.text.find(part.text) != std::string::npos);
    });
  }
  Scalar found = boolean(false);
  for (const Value& member : machine.elements(container))
    found = machine.either(found, equals(machine, member, item));
  return found.with({});
}

Scalar is_ordered(Interpreter& machine, std::string_view relation, const Value& a, const Value& b) {
  return for_each_pair(machine, a, b, [&](const Value& x, const Value& y) {
    if (x.kind == Kind::string && y.kind == Kind::string) {
      return machine.compare(relation, integer(x.text.compare(y.text)), integer(0));
    }
    if (is_set(x) && is_set(y)) {
      const Scalar holds = relation[0] == '<' ? is_subset(machine, x, y) : is_subset(machine, y, x);
      return relation.size() == 2 ? holds : machine.both(holds, machine.negation(equals(machine, x, y)));
    }
    if (!are_comparable_sequences(x, y)) return compare_numbers(machine, relation, x, y);
    const std::vector<Value> left = all_items(machine, x);
    const std::vector<Value> right = all_items(machine, y);
    Scalar result = machine.compare(relation, integer(std::ssize(left)), integer(std::ssize(right)));
    for (std::size_t i = std::min(left.size(), right.size()); i-- > 0;) {
      result = machine.select(equals(machine, left[i], right[i]), result,
                              is_ordered(machine, relation, left[i], right[i]));
    }
    return result;
  });
}

}  // namespace hotloop::formula::detail
