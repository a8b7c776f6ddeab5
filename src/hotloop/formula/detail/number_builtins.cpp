#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "hotloop/formula/detail/builtins.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

Scalar float_argument(const Call& call, std::size_t i = 0) { return as_float(call.machine, call[i]); }

Value combined(const Call& call, std::string_view operation) {
  return arithmetic(call.machine, operation, call[0], call[1]);
}

Scalar is_infinite(const Call& call) {
  return call.machine.compare("==", call.machine.compute("abs", {float_argument(call)}), real(HUGE_VAL));
}

Value number_in_text(const Call& call) {
  if (call[0].kind != Kind::string) return call[0];
  double value = 0;
  const std::string_view text = std::string_view(call[0].text).substr(call[0].text.starts_with('+') ? 1 : 0);
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || status != std::errc{}) call.machine.refuse("this string is not a number");
  return real(value);
}

/// Whoever converts a float32 wants float64 from there on.
Value float_builtin(const Call& call) {
  return as_python(call.machine.convert(as_float(call.machine, number_in_text(call)), Type::real));
}

Value cast_builtin(const Call& call) {
  return cast(call.machine, number_in_text(call), dtype_named(call.name).value_or(DType::float64));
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
  if (!call.has(1)) return apply_math(call.machine, "log", {float_argument(call)});
  return apply_math(call.machine, "log_to_base", {float_argument(call), float_argument(call, 1)});
}

Value hypot_builtin(const Call& call) {
  Scalar length = float_argument(call);
  for (std::size_t i = 1; call.has(i); ++i)
    length = apply_math(call.machine, "hypot", {length, float_argument(call, i)});
  return length;
}

/// NumPy's, which keeps ints whole. The result has the sign of the dividend.
Value fmod_builtin(const Call& call) {
  Flow& flow = call.machine;
  const auto of_integers = [&](const std::vector<Scalar>& n) {
    const Scalar rest = arithmetic(flow, "%", n[0].with({}), n[1].with({})).scalar;
    const Scalar signs_differ = flow.compare("<", flow.compute("^", Type::integer, n), integer(0));
    return flow.select(flow.both(signs_differ, flow.convert(rest, Type::boolean)),
                       flow.compute("wrapping_subtract", Type::integer, {rest, n[1]}), rest);
  };
  return by_type(flow, {call[0], call[1]}, of_integers,
                 [&](const auto& x) { return apply_math(flow, "fmod", x); });
}

/// For a ufunc that gives one of its operands, which stays a bool if all are.
Value keeping_bools(Flow& flow, const std::vector<Value>& operands, const NumberRule& integers,
                    const NumberRule& floats) {
  const Value result = by_type(flow, operands, integers, floats);
  const auto is_bool = [](const Value& x) { return x.is(Type::boolean) && x.scalar.origin.is_numpy(); };
  return std::ranges::all_of(operands, is_bool) ? flow.convert(result.scalar, Type::boolean) : result;
}

/// NumPy's maximum and minimum, which keep a NaN, and fmax and fmin, which drop it.
Value numpy_extreme(Flow& flow, std::string_view relation, const Value& a, const Value& b, bool keeps_nan) {
  const auto pick = [&](const std::vector<Scalar>& x) {
    const Scalar better = flow.select(flow.compare(relation, x[0], x[1]), x[0], x[1]);
    return is_float(x[0].type) ? flow.select(is_nan(flow, x[keeps_nan ? 0 : 1]), x[0], better) : better;
  };
  return keeping_bools(flow, {a, b}, pick, pick);
}

Value clip_builtin(const Call& call) {
  const Value low = call.get(1, call.get(3, none()));
  const Value high = call.get(2, call.get(4, none()));
  Value x = call[0];
  if (low.kind != Kind::none) x = numpy_extreme(call.machine, ">", x, low, true);
  if (high.kind != Kind::none) x = numpy_extreme(call.machine, "<", x, high, true);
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
  Flow& flow = call.machine;
  const Scalar x = float_argument(call);
  const Scalar whole = flow.compute("trunc", {x});
  const Scalar rest = flow.select(is_infinite(call), real(0), flow.compute("-", {x, whole}));
  return tuple({flow.compute("copysign", {rest, x}), whole});
}

/// NumPy's floor, ceil and trunc leave an int as it is.
Value numpy_rounding(const Call& call) {
  return keeping_bools(
      call.machine, {call[0]}, [](const auto& n) { return n[0]; },
      [&](const auto& x) { return apply_math(call.machine, call.name, x); });
}

constexpr double radians_per_degree = std::numbers::pi / 180;
constexpr double degrees_per_radian = 180 / std::numbers::pi;

// clang-format off
constexpr auto of_numbers = std::to_array<Builtin>({
    {"float", 1, 1, float_builtin},
    {"float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64", 1, 1, cast_builtin},
    {"int math.trunc", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "trunc"); }},
    {"math.floor", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "floor"); }},
    {"math.ceil", 1, 1, [](const Call& c) { return to_integer(c.machine, c[0], "ceil"); }},
    {"trunc floor ceil", 1, 1, numpy_rounding},
    {"bool", 1, 1, [](const Call& c) -> Value { return c.machine.truth(c[0]); }},
    {"abs absolute", 1, 1, abs_builtin},
    {"round", 1, 2, round_builtin, "ndigits"},
    {"numpy.round numpy.around", 1, 2, [](const Call& c) {
       return round_to_digits(c.machine, c[0], as_integer(c.machine, c.get(1, integer(0))), true); }, "decimals"},
    {"pow power", 2, 2, [](const Call& c) { return combined(c, "**"); }},
    {"math.pow", 2, 2, [](const Call& c) { return arithmetic(c.machine, "**", float_argument(c), float_argument(c, 1)); }},
    {"float_power", 2, 2, [](const Call& c) {
       return arithmetic(c.machine, "**", c.machine.convert(float_argument(c), Type::real), c.machine.convert(float_argument(c, 1), Type::real)); }},
    {"fmod", 2, 2, fmod_builtin},
    {"math.fmod", 2, 2, [](const Call& c) -> Value {
       return apply_math(c.machine, "fmod", {float_argument(c), float_argument(c, 1)}); }},
    {"invert", 1, 1, [](const Call& c) {
       return c[0].is(Type::boolean) ? c.machine.negation(c[0].scalar) : inverted(c.machine, c[0]); }},
    {"add", 2, 2, [](const Call& c) { return combined(c, "+"); }},
    {"subtract", 2, 2, [](const Call& c) { return combined(c, "-"); }},
    {"multiply", 2, 2, [](const Call& c) { return combined(c, "*"); }},
    {"divide", 2, 2, [](const Call& c) { return combined(c, "/"); }},
    {"floor_divide", 2, 2, [](const Call& c) { return combined(c, "//"); }},
    {"mod numpy.remainder", 2, 2, [](const Call& c) { return combined(c, "%"); }},
    {"divmod", 2, 2, [](const Call& c) { return tuple({combined(c, "//"), combined(c, "%")}); }},
    {"negative", 1, 1, [](const Call& c) { return negative(c.machine, c[0]); }},
    {"square", 1, 1, [](const Call& c) {
       return arithmetic(c.machine, "*", c[0], c[0].is(Type::boolean) ? as_integer(c.machine, c[0]) : c[0]); }},
    {"log", 1, 2, log_builtin},
    {"hypot", 2, Builtin::any_number, hypot_builtin},
    {"modf", 1, 1, modf_builtin},
    {"fma", 3, 3, [](const Call& c) -> Value {
       return c.machine.compute("fused", {float_argument(c), float_argument(c, 1), float_argument(c, 2)}); }},
    {"radians deg2rad", 1, 1, [](const Call& c) { return arithmetic(c.machine, "*", c[0], real(radians_per_degree)); }},
    {"degrees rad2deg", 1, 1, [](const Call& c) { return arithmetic(c.machine, "*", c[0], real(degrees_per_radian)); }},
    {"isnan", 1, 1, [](const Call& c) -> Value { return is_nan(c.machine, float_argument(c)); }},
    {"isinf", 1, 1, [](const Call& c) -> Value { return is_infinite(c); }},
    {"isfinite", 1, 1, [](const Call& c) -> Value { return is_finite(c.machine, float_argument(c)); }},
    {"maximum", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, ">", c[0], c[1], true); }},
    {"minimum", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, "<", c[0], c[1], true); }},
    {"fmax", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, ">", c[0], c[1], false); }},
    {"fmin", 2, 2, [](const Call& c) { return numpy_extreme(c.machine, "<", c[0], c[1], false); }},
    {"clip", 1, 3, clip_builtin, "a_min a_max min max"},
    {"where", 3, 3, where_builtin},
    {"sign", 1, 1, sign_builtin},
});
// clang-format on

}  // namespace

std::span<const Builtin> number_builtins() { return of_numbers; }

}  // namespace hotloop::formula::detail
