#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "hotloop/core/index.hpp"

namespace hotloop {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64
};

template <class T>
requires(std::is_arithmetic_v<T> && sizeof(T) <= 8) inline constexpr DType dtype_of = [] {
  constexpr int width_step = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::int8 : DType::uint8) + width_step);
}();

constexpr Index size_of(DType dtype) {
  return std::array{1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8}[static_cast<std::size_t>(dtype)];
}

constexpr bool is_floating(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }

// NumPy's spelling.
constexpr std::string_view name_of(DType dtype) {
  return std::array{"bool",   "int8",   "int16",  "int32",   "int64",  "uint8",
                    "uint16", "uint32", "uint64", "float32", "float64"}[static_cast<std::size_t>(dtype)];
}

std::ostream& operator<<(std::ostream& stream, DType dtype);

// Calls `body` with a zero of the C++ type that `dtype` names.
template <class Body>
decltype(auto) visit_dtype(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::boolean: return body(bool{});
    case DType::int8: return body(std::int8_t{});
    case DType::int16: return body(std::int16_t{});
    case DType::int32: return body(std::int32_t{});
    case DType::int64: return body(std::int64_t{});
    case DType::uint8: return body(std::uint8_t{});
    case DType::uint16: return body(std::uint16_t{});
    case DType::uint32: return body(std::uint32_t{});
    case DType::uint64: return body(std::uint64_t{});
    case DType::float32: return body(float{});
    case DType::float64: break;
  }
  return body(double{});
}

// The same for the precision that data of `dtype` is computed in: float for float32, else double.
template <class Body>
decltype(auto) visit_precision(DType dtype, Body&& body) {
  if (dtype == DType::float32) return body(float{});
  return body(double{});
}

}  // namespace hotloop
