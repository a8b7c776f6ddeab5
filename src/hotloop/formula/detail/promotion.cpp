#include "hotloop/formula/detail/promotion.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace hotloop::formula::detail {
namespace {

/// Whether it makes a float32 that it meets a float64.
bool widens_single(const Scalar& value) {
  const std::optional<DType> dtype = value.origin.dtype;
  return value.type != Type::single && dtype && size_of(*dtype) > 2;
}

/// NumPy makes a float64 of uint64 and a signed type. Here ints stay ints.
DType promote_integers(DType a, DType b) {
  if (a == DType::boolean || b == DType::boolean || is_unsigned(a) == is_unsigned(b)) return std::max(a, b);
  const auto as_signed = [](DType x) {
    if (!is_unsigned(x)) return x;
    return x == DType::uint8 ? DType::int16 : x == DType::uint16 ? DType::int32 : DType::int64;
  };
  return std::max(as_signed(a), as_signed(b));
}

std::optional<DType> result_dtype(Type type, std::span<const Scalar> operands) {
  if (type == Type::single) return DType::float32;
  std::optional<DType> dtype;
  for (const Scalar& operand : operands) {
    const std::optional<DType> own = operand.origin.dtype;
    // The int or bool that comes from a float has no dtype unless NumPy made it.
    if (!own || (type != Type::real && is_floating(*own))) continue;
    dtype = type == Type::real ? DType::float64 : promote_integers(dtype.value_or(*own), *own);
  }
  return type == Type::integer && dtype == DType::boolean ? DType::int64 : dtype;
}

}  // namespace

Type type_of(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::float32 ? Type::single : Type::real;
  return dtype == DType::boolean ? Type::boolean : Type::integer;
}

std::optional<DType> dtype_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::float64); ++i) {
    if (name_of(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Type float_type(std::span<const Scalar> operands) {
  const bool has_single = std::ranges::count(operands, Type::single, &Scalar::type) > 0;
  return has_single && std::ranges::none_of(operands, widens_single) ? Type::single : Type::real;
}

Origin result_origin(Type type, std::span<const Scalar> operands) {
  Origin origin;
  for (const Scalar& operand : operands) {
    origin.may_be_python = origin.may_be_python && operand.origin.may_be_python;
    origin.may_be_numpy = origin.may_be_numpy || operand.origin.may_be_numpy;
  }
  if (type != Type::boolean) {
    origin.dtype = result_dtype(type, operands);
  } else if (origin.may_be_numpy) {
    origin.dtype = DType::boolean;
  }
  return origin;
}

bool is_short(const Scalar& value) {
  if (!value.is_constant()) return value.type == Type::boolean || value.origin.is_short;
  const long double x = value.constant;
  return !std::isfinite(x) || (std::abs(x) < 0x1p127L && static_cast<float>(x) == x);
}

Scalar common_kind(const Scalar& a, const Scalar& b) {
  const auto fits_single = [](const Scalar& x) {
    return x.type == Type::single || (is_short(x) && !x.origin.dtype);
  };
  const bool stays_single = std::min(a.type, b.type) == Type::single && fits_single(a) && fits_single(b);
  Scalar kind{stays_single ? Type::single : std::max(a.type, b.type), any_variable};
  // Beside a Python float, a float32 becomes as weak as that is: it may still meet other float32s as one.
  std::array both{a, b};
  for (Scalar& x : both) x.origin.dtype = x.type == Type::single ? std::nullopt : x.origin.dtype;
  const auto may_be_bool = [](const Scalar& x) { return x.type == Type::boolean || x.origin.may_be_bool; };
  kind.origin = {.dtype = result_dtype(kind.type, both),
                 .may_be_python = a.origin.may_be_python || b.origin.may_be_python,
                 .may_be_numpy = a.origin.may_be_numpy || b.origin.may_be_numpy,
                 .may_be_bool = kind.type == Type::integer && (may_be_bool(a) || may_be_bool(b)),
                 .is_short = is_short(a) && is_short(b)};
  return kind;
}

Scalar carried_kind(const Scalar& value) {
  Scalar kind = value;
  if (!is_float(value.type)) return kind;
  kind.type = Type::real;
  kind.origin.dtype = DType::float64;
  return kind;
}

}  // namespace hotloop::formula::detail
