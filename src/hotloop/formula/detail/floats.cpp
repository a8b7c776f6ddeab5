// Arithmetic and functions of floats. Where CPython would raise, they give what IEEE 754 says and signal.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// Signs that are plain from the formula spare the tests in 1 / (1 + exp(x)) and sqrt(x * x + y * y).
bool is_positive(const Flow& flow, const Scalar& x) {
  return flow.is_nonnegative(x) &&
         (x.is_variable() ? flow.code.variables[x.variable].nonzero : x.constant > 0);
}

Scalar sum_or_product(Flow& flow, std::string_view symbol, const Scalar& a, const Scalar& b) {
  const Scalar result = flow.compute(symbol, {a, b});
  const bool keeps_sign = (flow.is_nonnegative(a) && flow.is_nonnegative(b)) || (symbol == "*" && same(a, b));
  if (!keeps_sign || !result.is_variable()) return result;
  flow.code.variables[result.variable].nonzero =
      symbol == "+" && (is_positive(flow, a) || is_positive(flow, b));
  return flow.known_nonnegative(result);
}

Scalar power(Flow& flow, const Scalar& base, const Scalar& exponent) {
  const auto times = [&](const Scalar& a, const Scalar& b) { return sum_or_product(flow, "*", a, b); };
  if (!base.is_variable()) return flow.compute("pow", {base, exponent});
  if (exponent.is_known()) return flow.compute("uniform_power", {base, exponent});
  if (exponent.is(1)) return base;
  if (exponent.is(-1)) return flow.compute("/", {real(1), base});
  if (exponent.is(2)) return times(base, base);
  if (exponent.is(3)) return times(times(base, base), base);
  if (exponent.is(4)) return power(flow, times(base, base), real(2));
  if (exponent.is(0.5)) return flow.compute("half_power", {base});
  if (exponent.is(1.5)) return times(flow.compute("abs", {base}), power(flow, base, real(0.5)));
  if (exponent.is(-0.5)) return flow.compute("/", {real(1), power(flow, base, real(0.5))});
  const long double size = exponent.is_constant() ? std::abs(exponent.constant) : 0;
  return flow.compute(size >= 2 && size < 64 && size == std::floor(size) ? "whole_power" : "pow",
                      {base, exponent});
}

Scalar quotient(Flow& flow, const Scalar& a, const Scalar& b) {
  const auto is_exact = [](const Scalar& n) { return n.type != Type::integer || is_short(n); };
  const bool would_round = !is_float(a.type) && !is_float(b.type) && !(is_exact(a) && is_exact(b));
  if (!would_round || a.is_huge() || b.is_huge()) return flow.compute("/", {a, b});
  return flow.compute("true_divide", Type::real,
                      {flow.convert(a, Type::integer), flow.convert(b, Type::integer)});
}

/// A cheap condition that holds at least wherever the function makes an infinity or NaN of finite numbers.
Scalar may_have_failed(Flow& flow, std::string_view name, const Scalar& x, const Scalar& result) {
  if (is_among(name, {"abs", "asinh", "atan", "atan2", "cbrt", "ceil", "copysign", "erf", "erfc", "floor",
                      "nextafter", "rint", "tanh", "trunc"}))
    return boolean(false);
  // Missing data is NaN, and often plentiful, so the commonest functions pass it without a second look.
  if (name == "sqrt") return flow.is_nonnegative(x) ? boolean(false) : flow.compare("<", x, real(0));
  if (is_among(name, {"log", "log2", "log10"})) return flow.compare("<=", x, real(0));
  if (is_among(name, {"exp", "exp2", "expm1"})) return flow.compare("==", result, real(HUGE_VAL));
  return flow.negation(is_finite(flow, result));
}

}  // namespace

Scalar float_arithmetic(Flow& flow, std::string_view operation, const Scalar& a, const Scalar& b) {
  if (operation == "-") return flow.compute("-", {a, b});
  if (operation == "+" || operation == "*") return sum_or_product(flow, operation == "+" ? "+" : "*", a, b);
  if (operation == "**") {
    const Scalar result = power(flow, a, b);
    const Scalar failed =
        b.is(2) ? flow.compare("==", result, real(HUGE_VAL)) : flow.negation(is_finite(flow, result));
    flow.signal(failed, "power", "over", result, a, b);
    return result;
  }
  const char* const name = operation == "/" ? "divide" : operation == "%" ? "modulo" : "floor_divide";
  const Scalar result = operation == "/" ? quotient(flow, a, b) : flow.compute(name, {a, b});
  if (is_positive(flow, b)) return result;
  flow.signal(flow.compare("==", b, {b.type}), operation == "%" ? "remainder" : name, "divide", result,
              flow.convert(a, result.type), flow.convert(b, result.type));
  return result;
}

Scalar apply_math(Flow& flow, std::string_view name, const std::vector<Scalar>& operands) {
  const Scalar result = flow.compute(math_function(name, operands.size()), operands);
  const bool has_poles = name.starts_with("log") || name == "atanh";
  flow.signal(may_have_failed(flow, name, operands[0], result), name == "log_to_base" ? "log" : name,
              has_poles ? "divide" : "over", result, operands.front(), operands.back());
  return is_among(name, {"abs", "exp", "exp2", "hypot", "sqrt"}) ? flow.known_nonnegative(result) : result;
}

Scalar round_float(Flow& flow, const Scalar& value, const Scalar& digits, bool like_numpy) {
  const Scalar x = flow.convert(value, Type::real);
  const auto apply = [&](std::string_view name, std::vector<Scalar> operands) {
    return flow.compute(name, Type::real, std::move(operands));
  };
  std::vector<Scalar> powers{real(1)};
  while (powers.size() <= 22) powers.push_back(real(static_cast<double>(powers.back().constant * 10)));
  const Scalar places = absolute(flow, digits.with({})).scalar;
  flow.check(flow.compare("<=", places, integer(22)), ErrorKind::invalid_argument,
             "round takes at most 22 digits");
  const Scalar power = flow.choose(places, {powers.begin(), powers.end()}).scalar;

  const Scalar is_fine = flow.compare(">=", digits, integer(0));
  const Scalar scaled = flow.select(is_fine, apply("*", {x, power}), apply("/", {x, power}));
  Scalar whole = apply("rint", {scaled});
  if (!like_numpy) {
    const Scalar lost = flow.select(is_fine, apply("fused", {x, power, apply("negate", {scaled})}),
                                    apply("fused", {apply("negate", {scaled}), power, x}));
    const Scalar is_tie = flow.compare("==", apply("abs", {apply("-", {scaled, whole})}), real(0.5));
    const Scalar side = apply("copysign", {apply("+", {scaled, apply("copysign", {real(0.5), lost})}), x});
    whole = flow.select(flow.both(is_tie, flow.convert(lost, Type::boolean)), side, whole);
  }
  const Scalar rounded = flow.select(is_fine, apply("/", {whole, power}), apply("*", {whole, power}));
  return flow.convert(flow.select(flow.compare("<", apply("abs", {scaled}), real(0x1p53)), rounded, x),
                      value.type);
}

Scalar is_nan(Flow& flow, const Scalar& value) { return flow.compare("!=", value, value); }

Scalar is_finite(Flow& flow, const Scalar& value) {
  return flow.compare("<", flow.compute("abs", {value}), real(HUGE_VAL));
}

}  // namespace hotloop::formula::detail
