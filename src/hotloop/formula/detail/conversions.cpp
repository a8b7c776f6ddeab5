// From one kind of number to another.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

Value with_origins(const Value& value, const std::function<Origin(const Scalar&)>& origin_of) {
  if (value.kind == Kind::scalar) return value.scalar.with(origin_of(value.scalar));
  if (value.kind == Kind::mixed)
    return value.with_items({value[0], with_origins(value[1], origin_of), with_origins(value[2], origin_of)});
  if (value.kind != Kind::choice && value.kind != Kind::tuple) return value;
  return value.with_items(mapped(value.items(), [&](const Value& x) { return with_origins(x, origin_of); }));
}

DType default_dtype(Type type) {
  return std::array{DType::boolean, DType::int64, DType::float32,
                    DType::float64}[static_cast<std::size_t>(type)];
}

void require_fit(Flow& flow, const Scalar& n, DType dtype) {
  if (dtype == DType::int64) return;
  const auto bits = static_cast<int>(8 * size_of(dtype));
  const Scalar low = integer(is_unsigned(dtype) ? 0 : -(std::int64_t{1} << (bits - 1)));
  const Scalar high{Type::integer, -1, std::min(low.constant + std::ldexp(1.0L, bits), 0x1p63L) - 1};
  flow.check(
      flow.both(flow.compare(">=", n, low), flow.compare("<=", n, high)), ErrorKind::overflow,
      concat("the result does not fit ", dtype, ", and NumPy would wrap it; convert with int() first"));
}

/// A float64 that is too large for float32 signals.
Scalar convert_or_signal(Flow& flow, const Scalar& value, Type type) {
  const Scalar result = flow.convert(value, type);
  if (value.type == Type::real && type == Type::single && !is_short(value))
    flow.signal(flow.negation(is_finite(flow, result)), "cast", "over", result, value, value);
  return result;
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
        number.items(), [](const Value& x) { return x.is_float() || x.kind == Kind::mixed; });
    return flow.dispatch(number, [&](const Value& x) -> Value {
      if (!x.is_number()) flow.fault(ErrorKind::wrong_type, "expected a number, but this is " + type_name(x));
      if (x.fits_variable()) return x;
      if (!has_floats) flow.fault(ErrorKind::overflow, overflow_message);
      return as_float(flow, x);
    });
  }
  flow.refuse("expected a number, but this is " + type_name(number) +
              (is_array(number) ? "; work on one element at a time, in a loop" : ""));
}

Scalar as_float(Flow& flow, const Value& value) {
  const Value number = as_number(flow, value);
  if (number.kind == Kind::mixed) return number[2].scalar;
  return number.is_float() ? number.scalar : flow.convert(number.scalar, Type::real);
}

Scalar as_integer(Flow& flow, const Value& value) {
  const Value number = as_number(flow, value);
  const char* const message = "expected an int, but this is a float; convert it with int()";
  if (number.is_float()) flow.refuse(message);
  if (number.kind == Kind::mixed) flow.check(number[0].scalar, ErrorKind::wrong_type, message);
  const Scalar whole =
      flow.convert(number.kind == Kind::mixed ? number[1].scalar : number.scalar, Type::integer);
  return flow.settles_eagerly ? flow.settle(whole) : whole;
}

Value as_python(const Value& value) {
  return with_origins(value, [](const Scalar& x) {
    return Origin{.dtype = x.type == Type::boolean ? std::nullopt : x.origin.dtype};
  });
}

Value as_ufunc_operand(const Value& value) {
  return with_origins(value, [](const Scalar& x) {
    Origin origin = x.origin;
    // An element of an argument is an int of Python's, which NumPy takes as int64.
    if (origin.may_be_python && (origin.dtype || x.type == Type::boolean))
      origin.dtype = default_dtype(x.type);
    origin.may_be_python = false;
    origin.may_be_numpy = true;
    return origin;
  });
}

Value as_numpy(const Value& value) {
  return with_origins(as_ufunc_operand(value), [](const Scalar& x) {
    return numpy_origin(x.origin.dtype.value_or(default_dtype(x.type)));
  });
}

Scalar cast(Flow& flow, const Value& value, DType dtype) {
  const Value number = as_number(flow, value);
  Scalar result;
  if (dtype == DType::boolean) {
    result = flow.convert(number.kind == Kind::mixed ? number[2].scalar : number.scalar, Type::boolean);
  } else if (is_floating(dtype)) {
    result = convert_or_signal(flow, as_float(flow, number), type_of(dtype));
  } else {
    result = to_integer(flow, number, "trunc").scalar;
    require_fit(flow, result, dtype);
  }
  return result.with(numpy_origin(dtype));
}

Value to_integer(Flow& flow, const Value& value, std::string_view rounding) {
  const auto of_float = [&](const std::vector<Scalar>& x) {
    const Scalar whole = flow.compute(rounding, x);
    flow.check(flow.negation(is_nan(flow, whole)), ErrorKind::invalid_argument,
               "cannot convert NaN to an int");
    flow.check(flow.both(flow.compare(">=", whole, real(-0x1p63)), flow.compare("<", whole, real(0x1p63))),
               ErrorKind::overflow, "a float is too large to convert to a 64-bit int");
    return flow.convert(whole, Type::integer);
  };
  return by_type(
      flow, {as_python(as_number(flow, value))}, [](const auto& n) { return n[0]; }, of_float);
}

Value by_type(Flow& flow, const std::vector<Value>& values, const NumberRule& integers,
              const NumberRule& floats) {
  std::vector<Value> numbers;
  Scalar all_whole = boolean(true);
  for (const Value& value : values) {
    const Value& number = numbers.emplace_back(as_number(flow, value));
    all_whole =
        flow.both(all_whole, number.kind == Kind::mixed ? number[0].scalar : boolean(!number.is_float()));
  }
  const auto apply = [&](const NumberRule& rule, bool as_floats) {
    const auto part = [&](const Value& x) {
      return x.kind == Kind::mixed ? x[as_floats ? 2 : 1].scalar : x.scalar;
    };
    const std::vector<Scalar> operands = mapped(numbers, part);
    const Type type = as_floats ? float_type(operands) : Type::integer;
    const auto converted =
        mapped(operands, [&](const Scalar& x) { return convert_or_signal(flow, x, type); });
    Value result = with_origins(rule(converted), [&](const Scalar& x) {
      Origin origin = result_origin(x.type, operands);
      origin.is_short = x.origin.is_short;
      return origin;
    });
    const Origin& origin = result.scalar.origin;
    if (result.is(Type::integer) && origin.is_numpy() && origin.dtype)
      require_fit(flow, result.scalar, *origin.dtype);
    return result;
  };
  return flow.branch(
      all_whole, [&] { return apply(integers, false); }, [&] { return apply(floats, true); });
}

}  // namespace hotloop::formula::detail
