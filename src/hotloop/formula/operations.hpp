#pragma once

// What generated code computes with: CPython's arithmetic on lanes. Lanes that are switched off hold
// anything, so no operation here may trap, loop for long or read out of bounds, whatever it is given.
#include "hotloop/core/lane_math.hpp"

#define HOTLOOP_RARE __attribute__((noinline, cold)) HOTLOOP_FUNCTION

namespace hotloop::formula::op {

using hotloop::abs, hotloop::sqrt, hotloop::cbrt, hotloop::pow, hotloop::hypot, hotloop::copysign;
using hotloop::exp, hotloop::exp2, hotloop::expm1, hotloop::log, hotloop::log2, hotloop::log10,
    hotloop::log1p;
using hotloop::floor, hotloop::ceil, hotloop::trunc, hotloop::rint, hotloop::erf, hotloop::erfc;
using hotloop::sin, hotloop::cos, hotloop::tan, hotloop::asin, hotloop::acos, hotloop::atan, hotloop::atan2;
using hotloop::sinh, hotloop::cosh, hotloop::tanh, hotloop::asinh, hotloop::acosh, hotloop::atanh;

using Integer = std::int64_t;

template <int N>
using Integers = Lanes<Integer, N>;

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class M>
HOTLOOP_INLINE M blend(const M& condition, const M& a, const M& b) {
  return (condition & a) | (!condition & b);
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> to_single(const Lanes<T, N>& x) {
  return cast<T>(cast<float>(x));
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> fused(const Lanes<T, N>& a, const Lanes<T, N>& b, const Lanes<T, N>& c) {
  if constexpr (hotloop::detail::has_fma) return fma(a, b, c);
  return Lanes<T, N>::generate([&](int lane) { return std::fma(a[lane], b[lane], c[lane]); });
}

// No vector library has these.
#define HOTLOOP_BY_LANE(name, ...)                                                    \
  template <class T, int N, class... More>                                            \
  HOTLOOP_FUNCTION Lanes<T, N> name(const Lanes<T, N>& x, const More&... more) {      \
    return Lanes<T, N>::generate([&](int i) { return std::name(x[i], more[i]...); }); \
  }
HOTLOOP_BY_LANE(tgamma)
HOTLOOP_BY_LANE(lgamma)
HOTLOOP_BY_LANE(remainder)
HOTLOOP_BY_LANE(nextafter)
#undef HOTLOOP_BY_LANE

// With the C library's bits, as people take the whole part of this to count digits.
template <class T, int N>
HOTLOOP_FUNCTION Lanes<T, N> log_to_base(const Lanes<T, N>& x, const Lanes<T, N>& base) {
  return Lanes<T, N>::generate([&](int lane) { return std::log(x[lane]) / std::log(base[lane]); });
}

template <class T, int N>
HOTLOOP_RARE Lanes<T, N> fmod_by_lane(Lanes<T, N> a, Lanes<T, N> b) {
  return Lanes<T, N>::generate([&](int lane) { return std::fmod(a[lane], b[lane]); });
}

// Exact. While the quotient is a whole number that T can hold, one fma gives what is left.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> fmod(const Lanes<T, N>& a, const Lanes<T, N>& b) {
  constexpr T largest_quotient = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  const Lanes<T, N> quotient = trunc(a / b);
  if (!hotloop::detail::has_fma || any(((abs(quotient) >= largest_quotient) & (b != 0)) | isinf(b))) {
    return fmod_by_lane(a, b);
  }
  const Lanes<T, N> rest = fma(-abs(quotient), abs(b), abs(a));
  return copysign(select(rest < 0, rest + abs(b), rest), a);
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> modulo(const Lanes<T, N>& a, const Lanes<T, N>& b) {
  const Lanes<T, N> rest = fmod(a, b);
  return copysign(select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest), b);
}

template <class T, int N>
HOTLOOP_FUNCTION Lanes<T, N> floor_divide(const Lanes<T, N>& a, const Lanes<T, N>& b) {
  const Lanes<T, N> rest = fmod(a, b);
  const Lanes<T, N> truncated = (a - rest) / b;
  const Lanes<T, N> nearly = select((rest != 0) & ((rest < 0) ^ (b < 0)), truncated - 1, truncated);
  const Lanes<T, N> whole = select(nearly - floor(nearly) > T{0.5}, floor(nearly) + 1, floor(nearly));
  return select(b == 0, a / b, copysign(whole, a / b));
}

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
  return agrees(wrapping_power(base, exponent), pow(cast<double>(base), cast<double>(exponent)));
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

// CPUs cannot divide vectors of integers, but below 2^52 the division of doubles floors to the same.
template <int N>
HOTLOOP_INLINE Integers<N> floor_divide(const Integers<N>& a, const Integers<N>& b) {
  if constexpr (N == 1) {
    return floor_divide(a[0], b[0]);
  } else {
    const Lanes<double, N> dividend = cast<double>(a);
    if (!all(abs(dividend) < 0x1p52)) return floor_divide_by_lane(a, b);
    return cast<Integer>(floor(dividend / cast<double>(select(b == 0, 1, b))));
  }
}

template <int N>
HOTLOOP_INLINE Integers<N> modulo(const Integers<N>& a, const Integers<N>& b) {
  return wrapping_subtract(a, wrapping_multiply(floor_divide(a, b), b));
}

template <int N>
HOTLOOP_INLINE Integers<N> inside(const Integers<N>& index, Integer length) {
  return reinterpret_as<Integer>(min(reinterpret_as<std::uint64_t>(index), length - 1));
}

// A table of the function's own: integers, or the bits of doubles.
struct Words {
  const Integer* values;
  Integer length;
};

// A caller's array, read where it lies.
template <class Element>
struct Loan {
  const Element* values;
  Integer length;
};

template <class T, class Element, int N>
HOTLOOP_INLINE Lanes<T, N> look_up(const Loan<Element>& table, const Integers<N>& index) {
  return cast<T>(Lanes<Element, N>::gather(table.values, inside(index, table.length)));
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> look_up(const Words& table, const Integers<N>& index) {
  const Integers<N> words = look_up<Integer>(Loan<Integer>{table.values, table.length}, index);
  if constexpr (std::is_integral_v<T>) {
    return words;
  } else {
    return cast<T>(reinterpret_as<double>(words));
  }
}

// The watch of a functor that is embedded in another kernel: it only notes which lanes failed.
template <class T, int N>
struct Failures {
  Mask<T, N>& failed;

  HOTLOOP_INLINE void fail(const Mask<T, N>& lanes, int /*fault*/) const { failed |= lanes; }
  HOTLOOP_INLINE static bool stopped() { return false; }
};

// A local list, with an element for each lane at each position.
template <class T, int N, int Length>
struct LocalArray {
  T values[Length * N];

  template <int Indices>
  HOTLOOP_INLINE Lanes<T, N> load(const Integers<Indices>& index) const {
    if constexpr (Indices == 1) {
      return Lanes<T, N>::load(values + inside(index, Length)[0] * N);
    } else {
      return Lanes<T, N>::gather(values, inside(index, Length) * N + Integers<N>::iota());
    }
  }

  template <int Indices>
  HOTLOOP_INLINE void store(const Mask<T, N>& active, const Integers<Indices>& index,
                            const Lanes<T, N>& value) {
    const Lanes<T, N> merged = select(active, value, load(index));
    const Integers<Indices> position = inside(index, Length);
    if constexpr (Indices == 1) {
      merged.store(values + position[0] * N);
    } else {
      for (int lane = 0; lane < N; ++lane) values[position[lane] * N + lane] = merged[lane];
    }
  }
};

}  // namespace hotloop::formula::op
