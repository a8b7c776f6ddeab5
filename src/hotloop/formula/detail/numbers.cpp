#include "hotloop/formula/detail/numbers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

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
  if (fits == "product_fits" && !a.is_constant() && same(a, b)) {
    constexpr std::int64_t root = 3'037'000'499;  // of `highest`
    return is_within(flow, a, -root, root);
  }
  return flow.compute(fits, Type::boolean, {a, b});
}

/// `wrapping` and its test for overflow, unless the result is worked out before the launch.
Scalar checked(Flow& flow, std::string_view wrapping, std::string_view fits, const Scalar& a,
               const Scalar& b) {
  const Scalar result = flow.compute(wrapping, Type::integer, {a, b});
  if (!result.is_variable()) return result;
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
  Scalar stays_whole =
      flow.is_nonnegative(b) ? boolean(true) : flow.settle(flow.compare(">=", b, integer(0)));
  if (a.origin.is_numpy() || b.origin.is_numpy()) {
    flow.check(stays_whole, ErrorKind::invalid_argument, "NumPy refuses a negative power of an int");
    stays_whole = boolean(true);
  }
  return flow.branch(
      stays_whole,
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
      [&] { return float_arithmetic(flow, "**", flow.convert(a, Type::real), flow.convert(b, Type::real)); });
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

Value bitwise(Flow& flow, std::string_view operation, const Value& left, const Value& right) {
  if (left.is(Type::boolean) && right.is(Type::boolean)) {
    if (operation == "&") return flow.both(left.scalar, right.scalar);
    if (operation == "|") return flow.either(left.scalar, right.scalar);
    if (operation == "^") return flow.compare("!=", left.scalar, right.scalar);
  }
  const auto of_integers = [&](const std::vector<Scalar>& n) {
    for (const char* symbol : {"&", "|", "^"}) {
      if (operation == symbol) return flow.compute(symbol, Type::integer, n);
    }
    flow.check(flow.compare(">=", n[1], integer(0)), ErrorKind::invalid_argument, "negative shift count");
    return operation == "<<" ? checked(flow, "shift_left", "shift_fits", n[0], n[1])
                             : flow.compute("shift_right", Type::integer, n);
  };
  return by_type(flow, {as_integer(flow, left), as_integer(flow, right)}, of_integers, {});
}

/// Whether all are bools and NumPy's rules hold for them. Refuses if that depends on the path.
bool are_numpy_bools(Flow& flow, const std::vector<Value>& values) {
  const auto may_be_bool = [](const Value& x) {
    return x.is(Type::boolean) || mixed_kinds(x)[1].origin.may_be_bool;
  };
  if (!std::ranges::all_of(values, may_be_bool)) return false;
  const Origin origin =
      result_origin(Type::boolean, mapped(values, [](const Value& x) { return mixed_kinds(x)[1]; }));
  if (!origin.may_be_numpy) return false;
  if (origin.may_be_python ||
      !std::ranges::all_of(values, [](const Value& x) { return x.is(Type::boolean); }))
    flow.refuse(
        "this is one of NumPy's bools on some paths only, and their rules differ; convert it with int()");
  return true;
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

Value arithmetic(Flow& flow, std::string_view operation, const Value& left, const Value& right) {
  const Value a = as_number(flow, left);
  const Value b = as_number(flow, right);
  if (operation.find_first_of("&|^<>") == 0) return bitwise(flow, operation, a, b);
  const bool is_numpy = a.scalar.origin.is_numpy() || b.scalar.origin.is_numpy();
  if (operation == "*" && is_numpy && a.is(Type::boolean) && b.is(Type::boolean))
    return bitwise(flow, "&", a, b);
  if (operation == "+" && are_numpy_bools(flow, {a, b})) return bitwise(flow, "|", a, b);
  if (operation == "-" && are_numpy_bools(flow, {a, b}))
    flow.fault(ErrorKind::wrong_type,
               "NumPy's bools cannot be subtracted; use ^, or convert them with int()");

  const auto of_floats = [&](const auto& x) { return float_arithmetic(flow, operation, x[0], x[1]); };
  if (operation != "/") {
    return by_type(
        flow, {a, b}, [&](const auto& n) { return integer_arithmetic(flow, operation, n[0], n[1]); },
        of_floats);
  }
  // A quotient is a float on either path, so a mixed number needs no branch.
  const auto unmixed = [](const Value& x) { return x.kind == Kind::mixed ? x[2] : x; };
  return by_type(flow, {unmixed(a), unmixed(b)}, of_floats, of_floats);
}

Value negative(Flow& flow, const Value& value) {
  if (are_numpy_bools(flow, {as_number(flow, value)}))
    flow.fault(ErrorKind::wrong_type, "NumPy's bools have no negative; use ~, or convert them with int()");
  return by_type(
      flow, {value}, [&](const auto& n) { return integer_arithmetic(flow, "-", integer(0), n[0]); },
      [&](const auto& x) { return flow.compute("negate", x); });
}

Value inverted(Flow& flow, const Value& value) {
  const Value number = as_number(flow, value);
  if (are_numpy_bools(flow, {number})) return flow.negation(number.scalar);
  if (number.is(Type::boolean)) flow.refuse("~ of a bool differs between Python and NumPy; write 'not'");
  const Scalar n = as_integer(flow, number);
  const DType dtype = n.origin.may_be_numpy ? n.origin.dtype.value_or(DType::int64) : DType::int64;
  if (!is_unsigned(dtype)) return bitwise(flow, "^", n, integer(-1));
  if (n.origin.may_be_python || dtype == DType::uint64)
    flow.refuse(concat("~ of this ", dtype, " is not supported; convert it with int()"));
  return bitwise(flow, "^", n, integer((std::int64_t{1} << 8 * size_of(dtype)) - 1));
}

Value absolute(Flow& flow, const Value& value) {
  if (value.is(Type::boolean) && value.scalar.origin.is_numpy()) return value;
  const auto of_integer = [&](const std::vector<Scalar>& n) {
    const Scalar opposite = integer_arithmetic(flow, "-", integer(0), n[0]).scalar;
    const Scalar result = flow.select(flow.compare("<", n[0], integer(0)), opposite, n[0]);
    return flow.known_nonnegative(result);
  };
  return by_type(flow, {value}, of_integer, [&](const auto& x) { return apply_math(flow, "abs", x); });
}

Scalar compare_numbers(Flow& flow, std::string_view relation, const Value& left, const Value& right) {
  const std::array sides{as_number(flow, left), as_number(flow, right)};
  const std::size_t which = sides[0].kind == Kind::mixed ? 0 : 1;
  const Value& mixed = sides.at(which);
  const Value& other = sides.at(1 - which);
  if (mixed.kind != Kind::mixed) return flow.compare(relation, sides[0].scalar, sides[1].scalar);
  const auto with_part = [&](std::size_t part) {
    return which == 0 ? compare_numbers(flow, relation, mixed[part], other)
                      : compare_numbers(flow, relation, other, mixed[part]);
  };
  // Where either side is small, an int compares as its float does.
  const bool is_small =
      other.kind == Kind::scalar && other.scalar.is_constant() && std::abs(other.scalar.constant) < 0x1p24L;
  if (is_small || is_short(mixed[1].scalar)) return with_part(2);
  return flow
      .branch(
          mixed[0].scalar, [&] { return with_part(1); }, [&] { return with_part(2); })
      .scalar;
}

Value round_to_digits(Flow& flow, const Value& value, const Scalar& digits, bool like_numpy) {
  return by_type(
      flow, {value}, [&](const auto& n) { return round_integer(flow, n[0].with({}), digits.with({})); },
      [&](const auto& x) { return round_float(flow, x[0], digits, like_numpy || x[0].origin.is_numpy()); });
}

}  // namespace hotloop::formula::detail
