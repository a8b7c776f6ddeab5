#include "hotloop/formula/jit/scalars.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

int bits_in(DType dtype) { return static_cast<int>(8 * size_of(dtype)); }
bool is_uint64(const Scalar& x) { return dtype_of(x) == DType::uint64; }
Scalar plain(const Scalar& x) { return x.with({}); }

/// Folding works on true integers, and so must not see those that are meant to wrap.
Scalar unfolded(Builder& builder, const Scalar& x) {
  return x.is_constant() ? builder.compute("copy", x.type, {x}) : x;
}

Scalar wrapped(Builder& builder, const Scalar& n, DType dtype) {
  if (size_of(dtype) == 8) return typed(n, dtype);
  const std::int64_t half = std::int64_t{1} << (bits_in(dtype) - 1);
  const Scalar low = builder.compute("&", Type::integer, {n, integer(2 * half - 1)});
  if (is_unsigned(dtype)) return typed(builder.known_nonnegative(low), dtype);
  return typed(minus(builder, builder.compute("^", Type::integer, {low, integer(half)}), integer(half)),
               dtype);
}

void require_fit(Whole& machine, const Scalar& n, DType dtype) {
  const long double low = is_unsigned(dtype) ? 0 : -std::ldexp(1.0L, bits_in(dtype) - 1);
  const long double high = low + std::ldexp(1.0L, bits_in(dtype)) - 1;
  Scalar fits = boolean(n.constant >= low && n.constant <= high);
  if (!n.is_constant() && dtype != DType::int64) {
    fits = dtype == DType::uint64 ? machine.compare(">=", plain(n), integer(0))
                                  : machine.compute("is_below", Type::boolean,
                                                    {minus(machine, plain(n), {Type::integer, -1, low}),
                                                     {Type::integer, -1, high - low + 1}});
  }
  machine.raise_unless(fits, "OverflowError", concat("Python integer out of bounds for ", dtype));
}

/// As an operand of an operation in this dtype.
Scalar operand_in(Whole& machine, const Scalar& x, DType dtype) {
  if (is_numpy(x) || x.type != Type::integer || is_floating(dtype)) return cast_unsafely(machine, x, dtype);
  require_fit(machine, x, dtype);
  return typed(x.is_huge() ? Scalar{Type::integer, -1, x.constant - 0x1p64L} : x, dtype);
}

Scalar is_infinite(Whole& machine, const Scalar& x) {
  return machine.compare("==", machine.compute("abs", {x}), real(HUGE_VAL));
}

void require_python_power(Whole& machine, const Scalar& a, const Scalar& b, const Scalar& result) {
  const auto never = [&](const Scalar& x, const Scalar& y) { return machine.negation(machine.both(x, y)); };
  const Scalar are_finite = machine.both(is_finite(machine, a), is_finite(machine, b));
  const Scalar may_be_whole = machine.compare("==", machine.compute("floor", {b}), b);
  machine.raise_unless(never(machine.compare("==", a, real(0)),
                             machine.both(machine.compare("<", b, real(0)), is_finite(machine, b))),
                       "ZeroDivisionError", "0.0 cannot be raised to a negative power");
  machine.raise_unless(
      never(machine.both(machine.compare("<", a, real(0)), machine.negation(may_be_whole)), are_finite),
      "NotImplementedError",
      "a negative number to a fractional power is complex; convert it with complex() first");
  if (!b.is_constant() || b.constant < 0 || b.constant > 1)
    machine.raise_unless(never(is_infinite(machine, result), are_finite), "OverflowError",
                         "a power is too large for a float");
}

void require_divisor(Whole& machine, const Scalar& b, const Scalar& is_exempt) {
  machine.raise_unless(machine.either(is_exempt, machine.compare("!=", b, {b.type})), "ZeroDivisionError",
                       "division by zero");
}

bool is_division(const std::string& operation) {
  return operation == "/" || operation == "//" || operation == "%";
}
bool is_bitwise(const std::string& operation) { return operation.find_first_of("&|^<>") == 0; }

Value python_operation(Whole& machine, const std::string& operation, const Scalar& a, const Scalar& b) {
  if (machine.is_vectorized && (operation == "/" || is_float(a.type) || is_float(b.type)))
    return plain(float_arithmetic(machine, operation, a, b));
  // These raise where NumPy's warn.
  const Scoped quiet(machine.errstate, {{"divide", "ignore"}, {"over", "ignore"}, {"invalid", "ignore"}});
  if (!is_float(a.type) && !is_float(b.type)) {
    if (operation == "/") require_divisor(machine, b, boolean(false));
    if (operation == "**" && !machine.is_nonnegative(b)) {
      machine.raise_unless(
          machine.either(machine.compare("!=", a, integer(0)), machine.compare(">=", b, integer(0))),
          "ZeroDivisionError", "0 cannot be raised to a negative power");
    }
    return arithmetic(machine, operation, a, b);
  }
  const Scalar x = machine.convert(a, Type::real);
  const Scalar y = machine.convert(b, Type::real);
  if (is_division(operation)) require_divisor(machine, y, boolean(false));
  const Scalar result = plain(float_arithmetic(machine, operation, x, y));
  if (operation == "**") require_python_power(machine, x, y, result);
  return result;
}

Scalar numpy_integer_operation(Whole& machine, const std::string& operation, const Scalar& left,
                               const Scalar& b, DType dtype) {
  const Scalar a = b.is_constant() ? unfolded(machine, left) : left;
  const auto apply = [&](std::string_view name) { return machine.compute(name, Type::integer, {a, b}); };
  for (const auto& [symbol, name] :
       {std::pair{"+", "wrapping_add"}, {"-", "wrapping_subtract"}, {"*", "wrapping_multiply"}}) {
    if (operation == symbol) return wrapped(machine, apply(name), dtype);
  }
  for (const char* symbol : {"&", "|", "^"}) {
    if (operation == symbol) return apply(symbol);
  }
  const bool is_wide = dtype == DType::uint64;
  if (operation == "**") {
    machine.raise_unless(machine.compare(">=", b, integer(0)), is_wide ? "OverflowError" : "ValueError",
                         is_wide ? overflow_message : "Integers to negative integer powers are not allowed.");
    return wrapped(machine, b.is(2) ? times(machine, a, a) : apply("wrapping_power"), dtype);
  }
  if (is_division(operation)) {
    const bool wants_quotient = operation == "//";
    if (!is_wide && b.is_constant() && b.constant > 0) return arithmetic(machine, operation, a, b).scalar;
    const Scalar result = apply(is_wide ? (wants_quotient ? "unsigned_divide" : "unsigned_modulo")
                                        : (wants_quotient ? "floor_divide" : "modulo"));
    const Scalar is_by_zero = machine.compare("==", b, integer(0));
    machine.signal(is_by_zero, wants_quotient ? "floor_divide" : "remainder", "divide", real(HUGE_VAL),
                   real(1), real(0));
    return wrapped(machine, machine.select(is_by_zero, integer(0), result), dtype);
  }
  const Scalar is_short_shift = machine.compute("is_below", Type::boolean, {b, integer(bits_in(dtype))});
  if (operation == "<<")
    return wrapped(machine, machine.select(is_short_shift, apply("shift_left"), integer(0)), dtype);
  if (is_wide) return machine.select(is_short_shift, apply("unsigned_shift"), integer(0));
  return machine.compute("shift_right", Type::integer, {a, machine.select(is_short_shift, b, integer(63))});
}

Value scalar_operation(Whole& machine, const std::string& operation, const Scalar& a, const Scalar& b) {
  DType dtype = promoted({a, b});
  if (operation == "@" || (is_bitwise(operation) && is_floating(dtype)))
    machine.raise("TypeError", concat("unsupported operand types for ", operation, ": ", type_name(a),
                                      " and ", type_name(b)));
  if (!is_numpy(a) && !is_numpy(b)) return python_operation(machine, operation, a, b);
  if (dtype == DType::boolean) {
    if (operation == "+" || operation == "|") return typed(machine.either(a, b), dtype);
    if (operation == "*" || operation == "&") return typed(machine.both(a, b), dtype);
    if (operation == "^") return typed(machine.select(a, machine.negation(b), b), dtype);
    if (operation == "-") machine.raise("TypeError", "NumPy's bools cannot be subtracted; use ^");
    dtype = DType::int8;
  }
  if (operation == "/" && !is_floating(dtype)) dtype = DType::float64;
  const Scalar x = operand_in(machine, a, dtype);
  const Scalar y = operand_in(machine, b, dtype);
  return typed(is_floating(dtype) ? float_arithmetic(machine, operation, x, y)
                                  : numpy_integer_operation(machine, operation, plain(x), plain(y), dtype),
               dtype);
}

Scalar scalar_comparison(Whole& machine, const std::string& relation, const Scalar& a, const Scalar& b) {
  if (!is_numpy(a) && !is_numpy(b)) return plain(machine.compare(relation, a, b));
  if (is_float(a.type) || is_float(b.type)) {
    const DType dtype = promoted({a, b});
    return typed(
        machine.compare(relation, cast_unsafely(machine, a, dtype), cast_unsafely(machine, b, dtype)),
        DType::boolean);
  }
  if (!is_uint64(a) && !is_uint64(b))
    return typed(machine.compare(relation, plain(a), plain(b)), DType::boolean);
  // The upper halves decide, or else the lower ones.
  const auto half = [&](const Scalar& x, bool is_upper) -> Scalar {
    if (x.is_huge()) {
      const long double upper = std::floor(x.constant / 0x1p32L);
      return {Type::integer, -1, is_upper ? upper : x.constant - upper * 0x1p32L};
    }
    const Scalar n = machine.convert(plain(x), Type::integer);
    return is_upper ? machine.compute(is_uint64(x) ? "unsigned_shift" : "shift_right", Type::integer,
                                      {n, integer(32)})
                    : machine.compute("&", Type::integer, {n, integer(0xFFFFFFFF)});
  };
  const Scalar high_a = half(a, true);
  const Scalar high_b = half(b, true);
  return typed(machine.select(machine.compare("==", high_a, high_b),
                              machine.compare(relation, half(a, false), half(b, false)),
                              machine.compare(relation, high_a, high_b)),
               DType::boolean);
}

/// Whether the value is one of NumPy's scalars at run time.
Scalar is_numpys(Whole& machine, const Value& value) {
  Scalar found = boolean(false);
  const auto options = alternatives(value);
  if (std::ranges::all_of(options, [](const Value& x) { return is_numpy(x.scalar); })) return boolean(true);
  for (std::int64_t i = 0; i < std::ssize(options); ++i) {
    if (is_numpy(options[i].scalar))
      found = machine.either(found, machine.compare("==", value.scalar, integer(i)));
  }
  return found;
}

/// One number that is NumPy's or Python's, as a condition says.
Value either_kind(Whole& machine, const Scalar& is_numpys, const Scalar& x, DType dtype) {
  return machine.prefer(is_numpys, typed(x, dtype), plain(x));
}

template <class Test>
bool holds_for_all_pairs(const Value& left, const Value& right, const Test& test) {
  return std::ranges::all_of(alternatives(left), [&](const Value& a) {
    return std::ranges::all_of(alternatives(right), [&](const Value& b) { return test(a.scalar, b.scalar); });
  });
}

/// Whether every pair of alternatives meets in this dtype, so that one operation serves them all.
bool always_meet_in(DType dtype, const Value& left, const Value& right) {
  return holds_for_all_pairs(left, right, [&](const Scalar& a, const Scalar& b) {
    return promoted({a, b}) == dtype && !is_uint64(a) && !is_uint64(b) && !a.is_huge() && !b.is_huge();
  });
}

Value for_each_pair(Whole& machine, const Value& left, const Value& right,
                    const std::function<Value(const Scalar&, const Scalar&)>& rule) {
  return machine.dispatch(left, [&](const Value& a) {
    return machine.dispatch(right, [&](const Value& b) { return rule(a.scalar, b.scalar); });
  });
}

}  // namespace

DType dtype_of(const Scalar& x) {
  if (x.type == Type::integer) return is_numpy(x) ? x.origin.dtype.value_or(DType::int64) : DType::int64;
  return x.type == Type::boolean ? DType::boolean : x.type == Type::single ? DType::float32 : DType::float64;
}

bool is_numeric(const Value& value) { return std::ranges::all_of(alternatives(value), &Value::is_number); }

DType promoted(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (b == DType::float32) return a == b || size_of(a) <= 2 ? b : DType::float64;
  if (a == DType::boolean || is_floating(b) || is_unsigned(a) == is_unsigned(b)) return b;
  if (b == DType::uint64) return DType::float64;
  return std::max(a, b == DType::uint8 ? DType::int16 : b == DType::uint16 ? DType::int32 : DType::int64);
}

DType promoted(const std::vector<Scalar>& operands) {
  DType strong = DType::boolean;
  DType weak = DType::boolean;
  for (const Scalar& x : operands) {
    DType& dtype = is_numpy(x) ? strong : weak;
    dtype = promoted(dtype, dtype_of(x));
  }
  const bool is_higher_kind = strong == DType::boolean || (is_floating(weak) && !is_floating(strong));
  return is_higher_kind ? weak : strong;
}

Scalar cast_unsafely(Whole& machine, const Scalar& x, DType dtype) {
  if (dtype_of(x) == dtype) return typed(x, dtype);
  if (dtype == DType::boolean) return typed(machine.convert(plain(x), Type::boolean), dtype);
  if (is_floating(dtype)) {
    const Scalar source = is_uint64(x) ? machine.compute("unsigned_to_real", Type::real, {x}) : x;
    return typed(machine.convert(source, type_of(dtype)), dtype);
  }
  if (!is_float(x.type)) {
    const Scalar n = machine.convert(plain(x), Type::integer);
    return promoted(dtype_of(x), dtype) == dtype ? typed(n, dtype) : wrapped(machine, n, dtype);
  }
  const Scalar wide = unfolded(machine, machine.convert(x, Type::real));
  return wrapped(machine,
                 machine.compute(dtype == DType::uint64 ? "to_unsigned" : "truncated", Type::integer, {wide}),
                 dtype);
}

Scalar cast_for_element(Whole& machine, const Value& value, DType dtype) {
  if (is_numeric(value) && dtype == DType::float64) return typed(python_float(machine, value), dtype);
  const auto of_option = [&](const Value& option) -> Value {
    if (option.kind == Kind::none && is_floating(dtype)) return cast_unsafely(machine, real(NAN), dtype);
    if (is_text(option)) machine.refuse("a string is not converted to a number here; use float() or int()");
    if (!option.is_number())
      machine.raise(option.kind == Kind::none ? "TypeError" : "ValueError",
                    concat("an element of an array of ", dtype, " cannot be ", type_name(option)));
    const Scalar& x = option.scalar;
    // NumPy takes its own scalars through Python's int on their way to a signed dtype, and else casts them.
    const bool is_cast = is_numpy(x) && (is_unsigned(dtype) || promoted(dtype_of(x), dtype) == dtype);
    if (is_floating(dtype) || dtype == DType::boolean || is_cast) return cast_unsafely(machine, x, dtype);
    return operand_in(machine, python_integer(machine, x), dtype);
  };
  return machine.dispatch(value, of_option).scalar;
}

Scalar python_integer(Whole& machine, const Scalar& x, std::string_view rounding) {
  if (is_float(x.type))
    return plain(to_integer(machine, plain(machine.convert(x, Type::real)), rounding).scalar);
  if (is_uint64(x))
    machine.check(machine.compare(">=", plain(x), integer(0)), ErrorKind::overflow, overflow_message);
  return plain(machine.convert(plain(x), Type::integer));
}

Scalar as_index(Whole& machine, const Value& value) {
  const auto is_plain_int = [](const Value& x) { return x.is(Type::integer) && !is_uint64(x.scalar); };
  if (std::ranges::all_of(alternatives(value), is_plain_int))
    return plain(machine.common_number(value, Type::integer));
  const auto of_option = [&](const Value& x) -> Value {
    if (!x.is_number() || x.is_float())
      machine.raise("TypeError", type_name(x) + " cannot be interpreted as an integer");
    return python_integer(machine, x.scalar);
  };
  return machine.dispatch(value, of_option).scalar;
}

Scalar python_float(Whole& machine, const Value& value) {
  if (std::ranges::none_of(alternatives(value), [](const Value& x) { return is_uint64(x.scalar); }))
    return plain(machine.common_number(value, Type::real));
  return machine
      .dispatch(value,
                [&](const Value& x) { return plain(cast_unsafely(machine, x.scalar, DType::float64)); })
      .scalar;
}

Value number_operation(Whole& machine, const std::string& operation, const Value& left, const Value& right) {
  if (left.kind == Kind::choice || right.kind == Kind::choice) {
    const Scalar gives_numpys = machine.either(is_numpys(machine, left), is_numpys(machine, right));
    const bool is_plain = operation == "+" || operation == "-" || operation == "*";
    if ((is_plain || is_division(operation)) && always_meet_in(DType::float64, left, right)) {
      const Scalar b = python_float(machine, right);
      if (!is_plain && !machine.is_vectorized) require_divisor(machine, b, gives_numpys);
      return either_kind(machine, gives_numpys,
                         float_arithmetic(machine, operation, python_float(machine, left), b),
                         DType::float64);
    }
    if (is_plain && gives_numpys.is(1) && always_meet_in(DType::int64, left, right)) {
      return numpy_integer_operation(machine, operation, plain(machine.common_number(left, Type::integer)),
                                     plain(machine.common_number(right, Type::integer)), DType::int64);
    }
  }
  return for_each_pair(machine, left, right, [&](const Scalar& a, const Scalar& b) {
    return scalar_operation(machine, operation, a, b);
  });
}

Value number_comparison(Whole& machine, const std::string& relation, const Value& left, const Value& right) {
  if (left.kind == Kind::choice || right.kind == Kind::choice) {
    const auto are_ints = [](const Scalar& a, const Scalar& b) {
      return !is_float(a.type) && !is_float(b.type) && !is_uint64(a) && !is_uint64(b) && !a.is_huge() &&
             !b.is_huge();
    };
    // Python compares an int and a float exactly, and NumPy as floats.
    const auto compare_as_floats = [](const Scalar& a, const Scalar& b) {
      const auto is_small = [](const Scalar& x) { return x.is_constant() && std::abs(x.constant) < 0x1p53L; };
      const DType dtype = promoted({a, b});
      return dtype != DType::float32 &&
             (is_small(a) || is_small(b) || (is_float(a.type) && is_float(b.type)) ||
              (dtype == DType::float64 && (is_float(a.type) || is_float(b.type)) &&
               (is_numpy(a) || is_numpy(b))));
    };
    const bool as_ints = holds_for_all_pairs(left, right, are_ints);
    if (as_ints || holds_for_all_pairs(left, right, compare_as_floats)) {
      const auto side = [&](const Value& x) {
        return as_ints ? plain(machine.common_number(x, Type::integer)) : python_float(machine, x);
      };
      const Scalar gives_numpys = machine.either(is_numpys(machine, left), is_numpys(machine, right));
      const Scalar a = side(left);
      return either_kind(machine, gives_numpys, machine.compare(relation, a, side(right)), DType::boolean);
    }
  }
  return for_each_pair(machine, left, right, [&](const Scalar& a, const Scalar& b) {
    return scalar_comparison(machine, relation, a, b);
  });
}

Scalar number_sign(Whole& machine, const std::string& sign, const Scalar& x) {
  const DType dtype = dtype_of(x);
  const bool is_numpy_bool = is_numpy(x) && dtype == DType::boolean;
  if ((sign == "~" && is_floating(dtype)) || (is_numpy_bool && (sign == "-" || sign == "+")))
    machine.raise("TypeError", concat("bad operand type for unary ", sign, ": ", type_name(x)));
  if (is_floating(dtype))
    return sign == "+" ? x : machine.compute(sign == "-" ? "negate" : "abs", x.type, {x}).with(x.origin);
  if (is_numpy_bool) return sign == "~" ? typed(machine.negation(x), dtype) : x;
  const Scalar n = plain(machine.convert(plain(x), Type::integer));
  if (!is_numpy(x)) {
    if (sign == "~") return arithmetic(machine, "^", n, integer(-1)).scalar;
    return sign == "+" ? n : (sign == "-" ? negative(machine, n) : absolute(machine, n)).scalar;
  }
  if (sign == "+" || (sign == "abs" && is_unsigned(dtype))) return x;
  if (sign == "~") return wrapped(machine, machine.compute("^", Type::integer, {n, integer(-1)}), dtype);
  const Scalar opposite = plain(numpy_integer_operation(machine, "-", integer(0), n, dtype));
  return typed(sign == "-" ? opposite : machine.select(machine.compare("<", n, integer(0)), opposite, n),
               dtype);
}

Scalar word_for(Builder& builder, const Scalar& x) {
  return plain(is_float(x.type)
                   ? builder.compute("bits_of", Type::integer, {builder.convert(plain(x), Type::real)})
                   : builder.convert(plain(x), Type::integer));
}

Scalar from_word(Builder& builder, const Scalar& word, Type type) {
  return builder.convert(is_float(type) ? builder.compute("from_bits", Type::real, {word}) : word, type);
}

Scalar plus(Builder& builder, const Scalar& a, const Scalar& b) {
  return a.is(0) ? b : b.is(0) ? a : builder.compute("wrapping_add", Type::integer, {a, b});
}

Scalar minus(Builder& builder, const Scalar& a, const Scalar& b) {
  return b.is(0) ? a : builder.compute("wrapping_subtract", Type::integer, {a, b});
}

Scalar times(Builder& builder, const Scalar& a, const Scalar& b) {
  if (a.is(0) || b.is(1)) return a;
  return b.is(0) || a.is(1) ? b : builder.compute("wrapping_multiply", Type::integer, {a, b});
}

Scalar offset(Builder& builder, const Scalar& address, const Scalar& index, const Scalar& stride) {
  return index.is(0) ? address : builder.compute("offset", Type::integer, {address, index, stride});
}

Scalar checked_index(Whole& machine, const Value& index, const Scalar& length, const std::string& message) {
  Scalar position = as_index(machine, index);
  if (length.is(0)) machine.fault(ErrorKind::out_of_range, message);
  if (position.is_constant() && position.constant < 0) {
    position = plus(machine, length, position);
  } else if (!machine.is_nonnegative(position)) {
    position = machine.compute("from_end", Type::integer, {position, length});
  }
  machine.check(machine.compute("is_below", Type::boolean, {position, length}), ErrorKind::out_of_range,
                message);
  return position;
}

}  // namespace hotloop::formula::detail
