#pragma once

// The part of operations.hpp for Python's ints: arithmetic that wraps, with tests for whether it did.
#include "hotloop/formula/detail/exact_quotient.hpp"
#include "hotloop/simd/lane_special.hpp"

namespace hotloop::formula::op {

using Integer = std::int64_t;

template <int N>
using Integers = Lanes<Integer, N>;

#define HOTLOOP_WRAPPING(name, symbol)                                           \
  template <int N>                                                               \
  HOTLOOP_INLINE Integers<N> name(const Integers<N>& a, const Integers<N>& b) {  \
    return reinterpret_as<Integer>(reinterpret_as<std::uint64_t>(a)              \
                                       symbol reinterpret_as<std::uint64_t>(b)); \
  }
HOTLOOP_WRAPPING(wrapping_add, +)
HOTLOOP_WRAPPING(wrapping_subtract, -)
HOTLOOP_WRAPPING(wrapping_multiply, *)
#undef HOTLOOP_WRAPPING

template <int N>
HOTLOOP_INLINE Mask<Integer, N> sum_fits(const Integers<N>& a, const Integers<N>& b) {
  const Integers<N> sum = wrapping_add(a, b);
  return ((a ^ sum) & (b ^ sum)) >= 0;
}

template <int N>
HOTLOOP_INLINE Mask<Integer, N> difference_fits(const Integers<N>& a, const Integers<N>& b) {
  return ((a ^ b) & (a ^ wrapping_subtract(a, b))) >= 0;
}

// A result that wrapped is off by at least 2^64, which no rounding of the estimate can hide.
template <int N>
HOTLOOP_INLINE Mask<Integer, N> agrees(const Integers<N>& wrapped, const Lanes<double, N>& estimate) {
  return abs(cast<double>(wrapped) - estimate) < 0x1p62;
}

// Whether each of both is from -2^Bits to below 2^Bits.
template <int Bits, int N>
HOTLOOP_INLINE bool are_within(const Integers<N>& a, const Integers<N>& b) {
  constexpr std::uint64_t limit = std::uint64_t{1} << Bits;
  const auto moved = (reinterpret_as<std::uint64_t>(a) + limit) | (reinterpret_as<std::uint64_t>(b) + limit);
  return all((moved & -(2 * limit)) == 0);
}

template <int N>
HOTLOOP_INLINE Mask<Integer, N> product_fits(const Integers<N>& a, const Integers<N>& b) {
  return agrees(wrapping_multiply(a, b), cast<double>(a) * cast<double>(b));
}

template <int N>
HOTLOOP_FUNCTION Integers<N> wrapping_power(Integers<N> base, Integers<N> exponent) {
  Integers<N> result = 1;
  for (; any(exponent > 0); exponent = exponent >> 1) {
    result = select((exponent & 1) != 0, wrapping_multiply(result, base), result);
    base = wrapping_multiply(base, base);
  }
  return result;
}

template <int N>
HOTLOOP_FUNCTION Mask<Integer, N> power_fits(const Integers<N>& base, const Integers<N>& exponent) {
  return agrees(wrapping_power(base, exponent),
                hotloop::libm::pow(cast<double>(base), cast<double>(exponent)));
}

template <int N>
HOTLOOP_INLINE Integers<N> shift_right(const Integers<N>& a, const Integers<N>& places) {
  return a >> (min(places, 63) & 63);
}

template <int N>
HOTLOOP_INLINE Integers<N> shift_left(const Integers<N>& a, const Integers<N>& places) {
  return reinterpret_as<Integer>(reinterpret_as<std::uint64_t>(a)
                                 << reinterpret_as<std::uint64_t>(places & 63));
}

template <int N>
HOTLOOP_INLINE Mask<Integer, N> shift_fits(const Integers<N>& a, const Integers<N>& places) {
  return (a == 0) | ((places < 64) & (shift_right(shift_left(a, places), places) == a));
}

HOTLOOP_INLINE Integer floor_divide(Integer a, Integer b) {
  if (b == 0 || b == -1) return static_cast<Integer>(0 - static_cast<std::uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <int N>
HOTLOOP_RARE Integers<N> floor_divide_by_lane(Integers<N> a, Integers<N> b) {
  return Integers<N>::generate([&](int lane) { return floor_divide(a[lane], b[lane]); });
}

// Whether each is from 0 to below `end`.
template <int N>
HOTLOOP_INLINE Mask<Integer, N> is_below(const Integers<N>& a, const Integers<N>& end) {
  return reinterpret_as<std::uint64_t>(a) < reinterpret_as<std::uint64_t>(end);
}

// An integer within 2^51 stands in the low bits of a double, so it converts with two additions on any CPU.
template <int N>
HOTLOOP_INLINE Lanes<double, N> small_to_double(const Integers<N>& a) {
  const Lanes<double, N> shift = hotloop::detail::rounding_shift<double>;
  return reinterpret_as<double>(a + reinterpret_as<Integer>(shift)) - shift;
}

template <int N>
HOTLOOP_INLINE Integers<N> small_to_integer(const Lanes<double, N>& x) {
  const Lanes<double, N> shift = hotloop::detail::rounding_shift<double>;
  return wrapping_subtract(reinterpret_as<Integer>(x + shift), reinterpret_as<Integer>(shift));
}

// An estimate of the quotient, a little short so that it fits, leaves a small dividend.
template <int N>
__attribute__((noinline)) HOTLOOP_FUNCTION Integers<N> floor_divide_large(Integers<N> a, Integers<N> b) {
  const Lanes<double, N> divisor = cast<double>(select(b == 0, 1, b));
  if (any(abs(divisor) > 0x1p51)) return floor_divide_by_lane(a, b);
  const Integers<N> estimate = cast<Integer>(cast<double>(a) * (1 - 0x1p-50) / divisor);
  const Integers<N> rest = select(b == 0, 0, wrapping_subtract(a, wrapping_multiply(estimate, b)));
  return wrapping_add(estimate, cast<Integer>(floor(cast<double>(rest) / divisor)));
}

// CPUs cannot divide vectors of integers, but for small ones the division of doubles floors to the same.
template <int N>
HOTLOOP_INLINE Integers<N> floor_divide(const Integers<N>& a, const Integers<N>& b) {
  if constexpr (N == 1) {
    return floor_divide(a[0], b[0]);
  } else {
    if (!are_within<51>(a, b)) [[unlikely]]
      return floor_divide_large(a, b);
    return small_to_integer(floor(small_to_double(a) / small_to_double(b)));
  }
}

template <int N>
HOTLOOP_INLINE Integers<N> modulo(const Integers<N>& a, const Integers<N>& b) {
  if (N == 1 || !are_within<51>(a, b)) [[unlikely]]
    return wrapping_subtract(a, wrapping_multiply(floor_divide(a, b), b));
  const Lanes<double, N> x = small_to_double(a);
  const Lanes<double, N> y = small_to_double(b);
  return small_to_integer(fma(-floor(x / y), y, x));
}

template <int N>
HOTLOOP_RARE Lanes<double, N> true_divide_by_lane(Integers<N> a, Integers<N> b) {
  return Lanes<double, N>::generate([&](int lane) { return exact_quotient(a[lane], b[lane]); });
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> true_divide(const Integers<N>& a, const Integers<N>& b) {
  const Lanes<T, N> x = cast<T>(a);
  const Lanes<T, N> y = cast<T>(b);
  if (any(max(abs(x), abs(y)) >= T{0x1p53})) [[unlikely]]
    return cast<T>(true_divide_by_lane(a, b));
  return x / y;
}

// A number with the sign of n - x, even where n would round to x.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> difference(const Integers<N>& n, const Lanes<T, N>& x) {
  const Lanes<T, N> rounded = cast<T>(n);
  if (none(abs(rounded) >= T{0x1p53})) [[likely]]
    return rounded - x;
  // Both halves convert exactly, and so does the first subtraction wherever the second matters.
  const Integers<N> low = n & 0xFFFFFFFF;
  return cast<T>(cast<double>(n - low) - cast<double>(x) + cast<double>(low));
}

}  // namespace hotloop::formula::op
