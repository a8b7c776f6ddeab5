#include <algorithm>
#include <array>
#include <cmath>

#include "hotloop/formula/detail/builder.hpp"
#include "hotloop/formula/detail/exact_quotient.hpp"

namespace hotloop::formula::detail {
namespace {

template <class Signature>
struct MathFunction {
  std::string_view name;
  Signature* evaluate;
};

// The same library functions that CPython calls, so that constants come out with its bits.
const auto unary_math = std::to_array<MathFunction<double(double)>>(
    {{"sqrt", ::sqrt},   {"cbrt", ::cbrt},   {"exp", ::exp},     {"exp2", ::exp2},     {"expm1", ::expm1},
     {"log", ::log},     {"log2", ::log2},   {"log10", ::log10}, {"log1p", ::log1p},   {"sin", ::sin},
     {"cos", ::cos},     {"tan", ::tan},     {"asin", ::asin},   {"acos", ::acos},     {"atan", ::atan},
     {"sinh", ::sinh},   {"cosh", ::cosh},   {"tanh", ::tanh},   {"asinh", ::asinh},   {"acosh", ::acosh},
     {"atanh", ::atanh}, {"erf", ::erf},     {"erfc", ::erfc},   {"tgamma", ::tgamma}, {"lgamma", ::lgamma},
     {"abs", ::fabs},    {"floor", ::floor}, {"ceil", ::ceil},   {"trunc", ::trunc},   {"rint", ::rint}});

const auto binary_math = std::to_array<MathFunction<double(double, double)>>(
    {{"pow", ::pow},
     {"log_to_base", [](double x, double base) { return std::log(x) / std::log(base); }},
     {"atan2", ::atan2},
     {"hypot", ::hypot},
     {"fmod", ::fmod},
     {"remainder", ::remainder},
     {"nextafter", ::nextafter},
     {"copysign", ::copysign}});

template <class Functions>
const typename Functions::value_type* find_function(const Functions& functions, std::string_view name) {
  const auto found =
      std::find_if(functions.begin(), functions.end(), [&](const auto& entry) { return entry.name == name; });
  return found == functions.end() ? nullptr : &*found;
}

std::optional<long double> fold_condition(std::string_view operation, long double a, long double b) {
  if (operation == "!") return a == 0;
  if (operation == "&&") return a != 0 && b != 0;
  if (operation == "||") return a != 0 || b != 0;
  if (operation == "==") return a == b;
  if (operation == "!=") return a != b;
  if (operation == "<") return a < b;
  if (operation == "<=") return a <= b;
  if (operation == ">") return a > b;
  if (operation == ">=") return a >= b;
  if (operation == "is_below") return a >= 0 && a < b;
  return std::nullopt;
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

std::optional<long double> fold_real(std::string_view operation, double a, double b) {
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return a * b;
  if (operation == "/") return a / b;
  if (operation == "convert") return a;
  if (operation == "negate") return -a;
  if (operation == "modulo") return floored_remainder(a, b);
  if (operation == "floor_divide" && b != 0 && std::isfinite(b) && std::abs(a / b) < 0x1p50) {
    return std::copysign(std::rint((a - floored_remainder(a, b)) / b), a / b);
  }
  if (const auto* function = find_function(unary_math, operation)) return function->evaluate(a);
  if (const auto* function = find_function(binary_math, operation)) return function->evaluate(a, b);
  return std::nullopt;
}

/// Results may be huge. Past 2**64 they are rounded, and then only serve to become floats.
std::optional<long double> fold_integer(std::string_view operation, long double a, long double b) {
  if (operation == "convert" && std::isfinite(a)) return std::trunc(a);
  if (operation == "wrapping_multiply") return a * b;
  if (operation == "wrapping_power" && b >= 0) return std::pow(a, b);
  if (operation == "shift_left" && b >= 0) return a * std::exp2(b);
  if (std::max(std::abs(a), std::abs(b)) > 0x1p64L) {
    return operation == "wrapping_subtract" && a == 0 ? std::optional(-b) : std::nullopt;
  }
  if (operation == "wrapping_add" || operation == "wrapping_subtract") {
    const long double term = operation == "wrapping_add" ? b : -b;
    const long double sum = a + term;
    // 2**64 + 1 would round to a number that counts as exact.
    return sum - a == term && sum - term == a ? std::optional(sum) : std::nullopt;
  }
  if (std::max(std::abs(a), std::abs(b)) >= 0x1p63L) return std::nullopt;
  if (operation == "modulo" && b != 0) return floored_remainder(a, b);
  if (operation == "floor_divide" && b != 0) return (a - floored_remainder(a, b)) / b;
  const auto left = static_cast<std::int64_t>(a);
  const auto right = static_cast<std::int64_t>(b);
  if (operation == "shift_right" && right >= 0) return left >> std::min<std::int64_t>(right, 63);
  if (operation == "&") return left & right;
  if (operation == "|") return left | right;
  if (operation == "^") return left ^ right;
  return std::nullopt;
}

}  // namespace

std::optional<long double> fold(std::string_view operation, Type type, long double a, long double b,
                                long double c) {
  if (operation == "choose") return a != 0 ? b : c;
  if (type == Type::boolean) return fold_condition(operation, a, b);
  if (operation == "true_divide")
    return op::exact_quotient(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
  if (is_float(type)) {
    const auto x = static_cast<double>(a);
    const auto y = static_cast<double>(b);
    const auto value =
        operation == "fused" ? std::fma(x, y, static_cast<double>(c)) : fold_real(operation, x, y);
    return value && type == Type::single ? static_cast<float>(*value) : value;
  }
  const auto value = fold_integer(operation, a, b);
  return value ? std::optional(*value + 0.0L) : value;  // integers have no negative zero
}

std::string_view math_function(std::string_view name, std::size_t arity) {
  if (const auto* function = find_function(unary_math, name); function && arity == 1) return function->name;
  if (const auto* function = find_function(binary_math, name); function && arity == 2) return function->name;
  return {};
}

}  // namespace hotloop::formula::detail
