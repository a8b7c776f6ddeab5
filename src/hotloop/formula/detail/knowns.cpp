#include "hotloop/formula/detail/knowns.hpp"

#include <bit>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/builder.hpp"

namespace hotloop::formula::detail {
namespace {

std::optional<long double> element_of(const Array& array, long double position) {
  if (position < 0 || position >= array.size()) return std::nullopt;
  Index offset = 0;
  auto rest = static_cast<Index>(position);
  for (int axis = array.rank() - 1; axis >= 0; rest /= array.extent(axis--))
    offset += rest % array.extent(axis) * array.stride(axis);
  return visit_dtype(array.dtype(), [&]<class T>(T) -> long double {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    return static_cast<T>(static_cast<const Stored*>(array.raw())[offset]);
  });
}

}  // namespace

std::optional<long double> value_of(const Known& known, const Captures& captures,
                                    const std::vector<long double>& earlier) {
  const auto operand = [&](std::size_t i) {
    const Scalar& x = known.operands[std::min(i, known.operands.size() - 1)];
    return x.is_known() ? earlier[x.known] : x.constant;
  };
  switch (known.source) {
    case Known::Source::number: {
      const std::int64_t word = captures.numbers.at(known.position);
      return is_float(known.type) ? std::bit_cast<double>(word) : static_cast<long double>(word);
    }
    case Known::Source::extent:
      return captures.arrays.at(known.position).extent(static_cast<int>(operand(0)));
    case Known::Source::element: return element_of(captures.arrays.at(known.position), operand(0));
    case Known::Source::operation: break;
  }
  const auto value = fold(known.operation, known.type, operand(0), operand(1), operand(2));
  return value && Scalar{known.type, -1, *value}.is_huge() ? std::nullopt : value;
}

std::optional<std::vector<long double>> values_of(const std::vector<Known>& knowns,
                                                  const Captures& captures) {
  std::vector<long double> values;
  values.reserve(knowns.size());
  for (const Known& known : knowns) {
    const auto value = known.is_used ? value_of(known, captures, values) : 0;
    if (!value || (known.guard && !same({known.type, -1, *value}, {known.type, -1, *known.guard})))
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

void drop_unused_knowns(Code& code) {
  const auto use = [&](int known) {
    if (known >= 0) code.knowns[known].is_used = true;
  };
  for (Known& known : code.knowns) known.is_used = known.guard.has_value();
  for (const auto* values : {&code.results, &code.next_state}) {
    for (const Scalar& value : *values) use(value.known);
  }
  for_each_statement(code.body, [&](const Statement& statement) {
    for (const Scalar& operand : statement.operands) use(operand.known);
    if (statement.action != Action::look_up) return;
    for (const auto& [place, known] : code.tables[statement.number].knowns) use(known);
  });
  for (auto known = code.knowns.rbegin(); known != code.knowns.rend(); ++known) {
    for (const Scalar& operand : known->operands) use(known->is_used ? operand.known : -1);
  }
}

}  // namespace hotloop::formula::detail
