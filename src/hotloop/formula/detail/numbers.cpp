#include "hotloop/formula/detail/numbers.hpp"

#include <algorithm>
#include <cmath>

namespace hotloop::formula::detail {
namespace {

/// In one comparison. The range must have fewer than 2^63 numbers.
Scalar is_within(Flow& flow, const Scalar& n, std::int64_t low, std::int64_t high) {
  const Scalar shifted = flow.compute("wrapping_subtract", Type::integer, {n, integer(low)});
  return flow.compute("is_below", Type::boolean, {shifted, integer(high - low + 1)});
}

/// Whether a + b, a - b or a * b fits. For a square, or beside a constant, that is a question of a range.
Scalar result_fits(Flow& flow, std::string_view fits, const Scalar& a, const Scalar& b) {
  if (a.is_constant() && !b.is_constant() && (fits == "sum_fits" || fits == "product_fits"))
    return result_fits(flow, fits, b, a);
  constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
  constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  if (b.is_constant() && b.constant > 0 && !b.is_huge()) {
    const auto constant = static_cast<std::int64_t>(b.constant);
    if (fits == "sum_fits") return flow.compare("<=", a, integer(highest - constant));
    if (fits == "difference_fits") return flow.compare(">=", a, integer(lowest + constant));
    if (fits == "product_fits" && constant > 2)
      return is_within(flow, a, lowest / constant, highest / constant);
  }
  if (fits == "product_fits" && !a.is_constant() && a.variable == b.variable) {
    constexpr std::int64_t root = 3'037'000'499;  // of `highest`
    return is_within(flow, a, -root, root);
  }
  return flow.compute(fits, Type::boolean, {a, b});
}

/// `wrapping` and its test for overflow, unless constants fold.
Scalar checked(Flow& flow, std::string_view wrapping, std::string_view fits, const Scalar& a,
               const Scalar& b) {
  const Scalar result = flow.compute(wrapping, Type::integer, {a, b});
  if (result.is_constant()) return result;
  flow.check(result_fits(flow, fits, a, b), ErrorKind::overflow, overflow_message);
  const bool keeps_sign = wrapping != "wrapping_subtract" && flow.is_nonnegative(a) && flow.is_nonnegative(b);
  return keeps_sign ? flow.known_nonnegative(result) : result;
}

Scalar checked_product(Flow& flow, const Scalar& a, const Scalar& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  return checked(flow, "wrapping_multiply", "product_fits", a, b);
}

/// The exponent of a constant power of two, or else -1.
int binary_logarithm(const Scalar& value) {
  int exponent = 0;
  return value.is_constant() && std::frexp(value.constant, &exponent) == 0.5L ? exponent - 1 : -1;
}

Scalar integer_division(Flow& flow, bool wants_quotient, const Scalar& a, const Scalar& b) {
  if (const int shift = binary_logarithm(b); shift >= 0 && shift < 63) {
    return wants_quotient ? flow.compute("shift_right", Type::integer, {a, integer(shift)})
                          : flow.compute("&", Type::integer, {a, {Type::integer, -1, b.constant - 1}});
  }
  flow.check(flow.convert(b, Type::boolean), ErrorKind::zero_division, "integer division by zero");
  if (wants_quotient && !flow.is_nonnegative(a) && !flow.is_nonnegative(b)) {
    const Scalar is_lowest = flow.compare("==", a, integer(std::numeric_limits<std::int64_t>::min()));
    flow.check(flow.negation(flow.both(is_lowest, flow.compare("==", b, integer(-1)))), ErrorKind::overflow,
               overflow_message);
  }
  return flow.compute(wants_quotient ? "floor_divide" : "modulo", Type::integer, {a, b});
}

Value integer_power(Flow& flow, const Scalar& a, const Scalar& b) {
  return flow.branch(
      flow.is_nonnegative(b) ? boolean(true) : flow.compare(">=", b, integer(0)),
      [&]() -> Value {
        if (b.is(2)) return checked_product(flow, a, a);
        if (b.is(3)) return checked_product(flow, checked_product(flow, a, a), a);
        if (a.is(-1)) {
          const Scalar is_odd =
              flow.convert(flow.compute("&", Type::integer, {b, integer(1)}), Type::boolean);
          return flow.select(is_odd, a, integer(1));
        }
        return checked(flow, "wrapping_power", "power_fits", a, b);
      },
      [&] { return real_power(flow, flow.convert(a, Type::real), flow.convert(b, Type::real)); });
}

Value integer_arithmetic(Flow& flow, std::string_view operation, const Scalar& a, const Scalar& b) {
  if (operation == "+") return a.is(0) ? b : b.is(0) ? a : checked(flow, "wrapping_add", "sum_fits", a, b);
  if (operation == "-") return checked(flow, "wrapping_subtract", "difference_fits", a, b);
  if (operation == "*") return checked_product(flow, a, b);
  if (operation == "**") return integer_power(flow, a, b);
  const Scalar result = integer_division(flow, operation == "//", a, b);
  const bool nonnegative = flow.is_nonnegative(b) && (operation == "%" || flow.is_nonnegative(a));
  return nonnegative ? flow.known_nonnegative(result) : result;
}

Scalar real_arithmetic(Flow& flow, std::string_view operation, const Scalar& a, const Scalar& b) {
  if (operation == "**") return real_power(flow, a, b);
  for (const auto& [symbol, name] :
       {std::pair{"+", "+"}, {"-", "-"}, {"*", "*"}, {"/", "/"}, {"%", "modulo"}}) {
    if (operation == symbol) return flow.compute(name, Type::real, {a, b});
  }
  return flow.compute("floor_divide", Type::real, {a, b});
}

Value bitwise(Flow& flow, std::string_view operation, const Value& left, const Value& right) {
  if (left.is(Type::boolean) && right.is(Type::boolean)) {
    if (operation == "&") return flow.both(left.scalar, right.scalar);
    if (operation == "|") return flow.either(left.scalar, right.scalar);
    if (operation == "^") return flow.select(left.scalar, flow.negation(right.scalar), right.scalar);
  }
  const Scalar a = as_integer(flow, left);
  const Scalar b = as_integer(flow, right);
  for (const char* symbol : {"&", "|", "^"}) {
    if (operation == symbol) return flow.compute(symbol, Type::integer, {a, b});
  }
  flow.check(flow.compare(">=", b, integer(0)), ErrorKind::invalid_argument, "negative shift count");
  return operation == "<<" ? checked(flow, "shift_left", "shift_fits", a, b)
                           : flow.compute("shift_right", Type::integer, {a, b});
}

Scalar round_real(Flow& flow, const Scalar& x, const Scalar& digits, bool like_numpy) {
  const auto apply = [&](std::string_view name, std::vector<Scalar> operands) {
    return flow.compute(name, Type::real, std::move(operands));
  };
  std::vector<Scalar> powers{real(1)};
  while (powers.size() <= 22) powers.push_back(real(static_cast<double>(powers.back().constant * 10)));
  const Scalar places = absolute(flow, digits).scalar;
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
  return flow.select(flow.compare("<", apply("abs", {scaled}), real(0x1p53)), rounded, x);
}

Value round_integer(Flow& flow, const Scalar& n, const Scalar& digits) {
  const auto apply = [&](std::string_view operation, const Value& a, const Value& b) {
    return arithmetic(flow, operation, a, b).scalar;
  };
  const auto to_tens = [&] {
    const Scalar places = negative(flow, digits).scalar;
    const Scalar unit = checked(flow, "wrapping_power", "power_fits", integer(10), places);
    const Scalar rest = apply("%", n, unit);
    const Scalar is_odd = apply("&", apply("//", n, unit), integer(1));
    const Scalar goes_up = flow.compare(">", apply("+", apply("*", rest, integer(2)), is_odd), unit);
    return apply("+", apply("-", n, rest), flow.select(goes_up, unit, integer(0)));
  };
  return flow.branch(flow.compare("<", digits, integer(0)), to_tens, [&] { return n; });
}

}  // namespace

Value as_number(Flow& flow, const Value& value) {
  if (value.is_number()) return value;
  Value number = flow.without(Kind::none, value, "expected a number, but this is None");
  if (number.is_number()) return number;
  if (std::ranges::any_of(alternatives(number), &Value::is_number)) {
    // A huge constant, such as the start of a search for a minimum, can stand among floats but not among
    // ints.
    const bool has_floats = std::ranges::any_of(
        number.items(), [](const Value& x) { return x.is(Type::real) || x.kind == Kind::mixed; });
    return flow.dispatch(number, [&](const Value& x) -> Value {
      if (!x.is_number()) flow.fault(ErrorKind::wrong_type, "expected a number, but this is " + type_name(x));
      if (x.fits_variable()) return x;
      if (!has_floats) flow.fault(ErrorKind::overflow, overflow_message);
      return as_real(flow, x);
    });
  }
  flow.refuse("expected a number, but this is " + type_name(number) +
              (is_array(number) ? "; work on one element at a time, in a loop" : ""));
}

Scalar as_real(Flow& flow, const Value& value) {
  const Value number = as_number(flow, value);
  return number.kind == Kind::mixed ? number[2].scalar : flow.convert(number.scalar, Type::real);
}

Scalar as_integer(Flow& flow, const Value& value) {
  const Value number = as_number(flow, value);
  const char* const message = "expected an int, but this is a float; convert it with int()";
  if (number.is(Type::real)) flow.refuse(message);
  if (number.kind == Kind::scalar) return flow.convert(number.scalar, Type::integer);
  flow.check(number[0].scalar, ErrorKind::wrong_type, message);
  return number[1].scalar;
}

Value by_type(Flow& flow, const std::vector<Value>& values, const NumberRule& integers,
              const NumberRule& reals) {
  std::vector<Value> numbers;
  Scalar all_whole = boolean(true);
  for (const Value& value : values) {
    const Value& number = numbers.emplace_back(as_number(flow, value));
    all_whole =
        flow.both(all_whole, number.kind == Kind::mixed ? number[0].scalar : boolean(!number.is(Type::real)));
  }
  const auto converted = [&](Type type) {
    return mapped(numbers, [&](const Value& x) {
      return x.kind == Kind::mixed ? x[type == Type::real ? 2 : 1].scalar : flow.convert(x.scalar, type);
    });
  };
  return flow.branch(
      all_whole, [&] { return integers(converted(Type::integer)); },
      [&] { return reals(converted(Type::real)); });
}

Value arithmetic(Flow& flow, std::string_view operation, const Value& left, const Value& right) {
  if (operation.find_first_of("&|^<>") == 0) return bitwise(flow, operation, left, right);
  if (operation == "/") return real_arithmetic(flow, operation, as_real(flow, left), as_real(flow, right));
  return by_type(
      flow, {left, right}, [&](const auto& n) { return integer_arithmetic(flow, operation, n[0], n[1]); },
      [&](const auto& x) { return real_arithmetic(flow, operation, x[0], x[1]); });
}

Value negative(Flow& flow, const Value& value) {
  return by_type(
      flow, {value}, [&](const auto& n) { return integer_arithmetic(flow, "-", integer(0), n[0]); },
      [&](const auto& x) { return flow.compute("negate", Type::real, x); });
}

Value absolute(Flow& flow, const Value& value) {
  const auto of_integer = [&](const std::vector<Scalar>& n) {
    const Scalar opposite = negative(flow, n[0]).scalar;
    const Scalar result = flow.select(flow.compare("<", n[0], integer(0)), opposite, n[0]);
    return flow.known_nonnegative(result);
  };
  return by_type(flow, {value}, of_integer,
                 [&](const auto& x) { return flow.compute("abs", Type::real, x); });
}

Scalar compare_numbers(Flow& flow, std::string_view relation, const Value& left, const Value& right) {
  const Value a = as_number(flow, left);
  const Value b = as_number(flow, right);
  if (a.kind == Kind::scalar && b.kind == Kind::scalar) return flow.compare(relation, a.scalar, b.scalar);
  const auto compare = [&](const std::vector<Scalar>& x) { return flow.compare(relation, x[0], x[1]); };
  // Against a small constant, an int compares as its float does.
  const auto is_small = [](const Value& x) {
    return x.kind == Kind::scalar && x.scalar.is_constant() && std::abs(x.scalar.constant) < 0x1p24L;
  };
  if (is_small(a) || is_small(b)) return compare({as_real(flow, a), as_real(flow, b)});
  return by_type(flow, {a, b}, compare, compare).scalar;
}

Scalar real_power(Flow& flow, const Scalar& base, const Scalar& exponent) {
  const auto times = [&](const Scalar& a, const Scalar& b) { return flow.compute("*", Type::real, {a, b}); };
  if (!base.is_constant()) {
    if (exponent.is(1)) return base;
    if (exponent.is(-1)) return flow.compute("/", Type::real, {real(1), base});
    if (exponent.is(2)) return times(base, base);
    if (exponent.is(3)) return times(times(base, base), base);
    if (exponent.is(4)) return real_power(flow, times(base, base), real(2));
    if (exponent.is(1.5))
      return times(flow.compute("abs", Type::real, {base}), real_power(flow, base, real(0.5)));
    if (exponent.is(-0.5)) return flow.compute("/", Type::real, {real(1), real_power(flow, base, real(0.5))});
    const long double size = exponent.is_constant() ? std::abs(exponent.constant) : 0;
    if (size >= 2 && size < 64 && size == std::floor(size))
      return flow.compute("whole_power", Type::real, {base, exponent});
    if (exponent.is(0.5)) {
      const Scalar root = flow.compute("abs", Type::real, {flow.compute("sqrt", Type::real, {base})});
      return flow.select(flow.compare("==", base, real(-HUGE_VAL)), real(HUGE_VAL), root);
    }
  }
  return flow.compute("pow", Type::real, {base, exponent});
}

Scalar is_nan(Flow& flow, const Scalar& value) { return flow.compare("!=", value, value); }

Value to_integer(Flow& flow, const Value& value, std::string_view rounding) {
  const auto of_real = [&](const std::vector<Scalar>& x) {
    const Scalar whole = flow.compute(rounding, Type::real, x);
    flow.check(flow.negation(is_nan(flow, whole)), ErrorKind::invalid_argument,
               "cannot convert NaN to an int");
    flow.check(flow.both(flow.compare(">=", whole, real(-0x1p63)), flow.compare("<", whole, real(0x1p63))),
               ErrorKind::overflow, "a float is too large to convert to a 64-bit int");
    return flow.convert(whole, Type::integer);
  };
  return by_type(
      flow, {value}, [](const auto& n) { return n[0]; }, of_real);
}

Value round_to_digits(Flow& flow, const Value& value, const Scalar& digits, bool like_numpy) {
  return by_type(
      flow, {value}, [&](const auto& n) { return round_integer(flow, n[0], digits); },
      [&](const auto& x) { return round_real(flow, x[0], digits, like_numpy); });
}

}  // namespace hotloop::formula::detail
