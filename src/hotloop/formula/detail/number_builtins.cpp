#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "hotloop/formula/detail/builtins.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

Scalar real_argument(const Call& call, std::size_t i = 0) { return as_real(call.machine, call[i]); }

Scalar of_reals(const Call& call, std::string_view operation, std::vector<Scalar> operands) {
  return call.machine.compute(operation, Type::real, std::move(operands));
}

Value combined(const Call& call, std::string_view operation) {
  return arithmetic(call.machine, operation, call[0], call[1]);
}

Scalar magnitude_is(const Call& call, std::string_view relation, double limit) {
  return call.machine.compare(relation, of_reals(call, "abs", {real_argument(call)}), real(limit));
}

Value float_builtin(const Call& call) {
  if (call[0].kind != Kind::string) return real_argument(call);
  double value = 0;
  const std::string_view text = std::string_view(call[0].text).substr(call[0].text.starts_with('+') ? 1 : 0);
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || status != std::errc{}) call.machine.refuse("this string is not a number");
  return real(value);
}

Value abs_builtin(const Call& call) {
  const auto of_option = [&](const Value& x) {
    const auto result = call.machine.call_special(x, "__abs__");
    return result ? *result : absolute(call.machine, x);
  };
  return has_class(call[0]) ? call.machine.dispatch(call[0], of_option) : of_option(call[0]);
}

Value round_builtin(const Call& call) {
  if (call.get(1, none()).kind == Kind::none) return to_integer(call.machine, call[0], "rint");
  return round_to_digits(call.machine, call[0], as_integer(call.machine, call[1]), false);
}

Value log_builtin(const Call& call) {
  const Scalar x = real_argument(call);
  return call.has(1) ? of_reals(call, "log_to_base", {x, real_argument(call, 1)})
                     : of_reals(call, "log", {x});
}

Value hypot_builtin(const Call& call) {
  Scalar length = real_argument(call);
  for (std::size_t i = 1; call.has(i); ++i)
    length = of_reals(call, "hypot", {length, real_argument(call, i)});
  return length;
}

/// NumPy's maximum and minimum, which keep a NaN, and fmax and fmin, which drop it.
Value numpy_extreme(Flow& flow, std::string_view relation, const Value& a, const Value& b, bool keeps_nan) {
  const auto pick = [&](const std::vector<Scalar>& x) {
    const Scalar better = flow.select(flow.compare(relation, x[0], x[1]), x[0], x[1]);
    return x[0].type == Type::real ? flow.select(is_nan(flow, x[keeps_nan ? 0 : 1]), x[0], better) : better;
  };
  return by_type(flow, {a, b}, pick, pick);
}

Value clip_builtin(const Call& call) {
  Value x = call[0];
  if (call.get(1, none()).kind != Kind::none) x = numpy_extreme(call.machine, ">", x, call[1], true);
  if (call.get(2, none()).kind != Kind::none) x = numpy_extreme(call.machine, "<", x, call[2], true);
  return x;
}

Value where_builtin(const Call& call) {
  const Scalar condition = call.machine.truth(call[0]);
  const auto pick = [&](const std::vector<Scalar>& x) { return call.machine.select(condition, x[0], x[1]); };
  if (call[1].is(Type::boolean) && call[2].is(Type::boolean)) return pick({call[1].scalar, call[2].scalar});
  return by_type(call.machine, {call[1], call[2]}, pick, pick);
}

Value sign_builtin(const Call& call) {
  Flow& flow = call.machine;
  const auto sign = [&](const std::vector<Scalar>& x) {
    const auto constant = [&](long double value) { return Scalar{x[0].type, -1, value}; };
    const Scalar zero_or_nan = flow.select(flow.compare("==", x[0], constant(0)), constant(0), x[0]);
    const Scalar not_positive = flow.select(flow.compare("<", x[0], constant(0)), constant(-1), zero_or_nan);
    return flow.select(flow.compare(">", x[0], constant(0)), constant(1), not_positive);
  };
  return by_type(flow, {call[0]}, sign, sign);
}

Value modf_builtin(const Call& call) {
  const Scalar x = real_argument(call);
  const Scalar whole = of_reals(call, "trunc", {x});
  const Scalar rest =
      call.machine.select(magnitude_is(call, "==", HUGE_VAL), real(0), of_reals(call, "-", {x, whole}));
  return tuple({of_reals(call, "copysign", {rest, x}), whole});
}

/// NumPy's floor, ceil and trunc leave an int as it is.
Value numpy_rounding(const Call& call, std::string_view rounding) {
  return by_type(
      call.machine, {call[0]}, [](const auto& n) { return n[0]; },
      [&](const auto& x) { return of_reals(call, rounding, x); });
}

constexpr double radians_per_degree = std::numbers::pi / 180;
constexpr double degrees_per_radian = 180 / std::numbers::pi;

// clang-format off
constexpr auto of_numbers = std::to_array<Builtin>({
    {"float float64", 1, 1, float_builtin},
    {"float32", 1, 1, [](const Call& c) -> Value { return of_reals(c, "to_single", {real_argument(c)}); }},
    {"int int64 math.trunc", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "trunc"); }},
    {"math.floor", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "floor"); }},
    {"math.ceil", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "ceil"); }},
    {"trunc", 1, 1, [](const Call& c) { return numpy_rounding(c, "trunc"); }},
    {"floor", 1, 1, [](const Call& c) { return numpy_rounding(c, "floor"); }},
    {"ceil", 1, 1, [](const Call& c) { return numpy_rounding(c, "ceil"); }},
    {"bool", 1, 1, [](const Call& c) -> Value { return c.machine.truth(c[0]); }},
    {"abs absolute", 1, 1, abs_builtin},
    {"round", 1, 2, round_builtin, "ndigits"},
    {"numpy.round numpy.around", 1, 2, [](const Call& c) {
       return round_to_digits(c.machine, c[0], as_integer(c.machine, c.get(1, integer(0))), true); }, "decimals"},
    {"pow power", 2, 2, [](const Call& c) { return combined(c, "**"); }},
    {"math.pow float_power", 2, 2, [](const Call& c) -> Value {
       return real_power(c.machine, real_argument(c), real_argument(c, 1)); }},
    {"add", 2, 2, [](const Call& c) { return combined(c, "+"); }},
    {"subtract", 2, 2, [](const Call& c) { return combined(c, "-"); }},
    {"multiply", 2, 2, [](const Call& c) { return combined(c, "*"); }},
    {"divide", 2, 2, [](const Call& c) { return combined(c, "/"); }},
    {"floor_divide", 2, 2, [](const Call& c) { return combined(c, "//"); }},
    {"mod numpy.remainder", 2, 2, [](const Call& c) { return combined(c, "%"); }},
    {"divmod", 2, 2, [](const Call& c) { return tuple({combined(c, "//"), combined(c, "%")}); }},
    {"negative", 1, 1, [](const Call& c) { return negative(c.machine, c[0]); }},
    {"square", 1, 1, [](const Call& c) { return arithmetic(c.machine, "*", c[0], c[0]); }},
    {"log", 1, 2, log_builtin},
    {"hypot", 2, Builtin::any_number, hypot_builtin},
    {"modf", 1, 1, modf_builtin},
    {"fma", 3, 3, [](const Call& c) -> Value {
       return of_reals(c, "fused", {real_argument(c), real_argument(c, 1), real_argument(c, 2)}); }},
    {"radians deg2rad", 1, 1, [](const Call& c) { return arithmetic(c.machine, "*", c[0], real(radians_per_degree)); }},
    {"degrees rad2deg", 1, 1, [](const Call& c) { return arithmetic(c.machine, "*", c[0], real(degrees_per_radian)); }},
    {"isnan", 1, 1, [](const Call& c) -> Value { return is_nan(c.machine, real_argument(c)); }},
    {"isinf", 1, 1, [](const Call& c) -> Value { return magnitude_is(c, "==", HUGE_VAL); }},
    {"isfinite", 1, 1, [](const Call& c) -> Value { return magnitude_is(c, "<", HUGE_VAL); }},
    {"maximum", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, ">", c[0], c[1], true); }},
    {"minimum", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, "<", c[0], c[1], true); }},
    {"fmax", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, ">", c[0], c[1], false); }},
    {"fmin", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, "<", c[0], c[1], false); }},
    {"clip", 1, 3, clip_builtin, "a_min a_max"},
    {"where", 3, 3, where_builtin},
    {"sign", 1, 1, sign_builtin},
});
// clang-format on

}  // namespace

std::span<const Builtin> number_builtins() { return of_numbers; }

}  // namespace hotloop::formula::detail
