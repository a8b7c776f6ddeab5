#pragma once

// What generated code computes with: CPython's arithmetic on lanes. Lanes that are switched off hold
// anything, so no operation here may trap, loop for long or read out of bounds, whatever it is given.
#include "hotloop/formula/detail/integer_operations.hpp"
#include "hotloop/simd/lane_power.hpp"
#include "hotloop/simd/lane_special.hpp"

namespace hotloop::formula::op {

using hotloop::abs, hotloop::sqrt, hotloop::cbrt, hotloop::pow, hotloop::hypot, hotloop::copysign;
using hotloop::exp, hotloop::exp2, hotloop::expm1, hotloop::log, hotloop::log2, hotloop::log10,
    hotloop::log1p;
using hotloop::floor, hotloop::ceil, hotloop::trunc, hotloop::rint, hotloop::erf, hotloop::erfc;
using hotloop::fmod, hotloop::remainder, hotloop::nextafter, hotloop::tgamma, hotloop::lgamma;
using hotloop::sin, hotloop::cos, hotloop::tan, hotloop::asin, hotloop::acos, hotloop::atan, hotloop::atan2;
using hotloop::sinh, hotloop::cosh, hotloop::tanh, hotloop::asinh, hotloop::acosh, hotloop::atanh;

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class M>
HOTLOOP_INLINE M blend(const M& condition, const M& a, const M& b) {
  return (condition & a) | (!condition & b);
}

template <class L>
HOTLOOP_INLINE L lesser(const L& a, const L& b) {
  return min(a, b);
}

template <class L>
HOTLOOP_INLINE L greater(const L& a, const L& b) {
  return max(a, b);
}

// A number from its word: an integer, or the bits of a double.
template <class T>
HOTLOOP_INLINE T from_word(Integer word) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(word);
  return static_cast<T>(hotloop::detail::reinterpret<double>(word));
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> fused(const Lanes<T, N>& a, const Lanes<T, N>& b, const Lanes<T, N>& c) {
  if constexpr (hotloop::detail::has_fma) return fma(a, b, c);
  return Lanes<T, N>::generate([&](int lane) { return std::fma(a[lane], b[lane], c[lane]); });
}

template <class T, int N>
HOTLOOP_RARE Lanes<T, N> log_to_base_by_lane(Lanes<T, N> x, Lanes<T, N> base, Lanes<T, N> otherwise,
                                             std::uint64_t lanes) {
  return Lanes<T, N>::generate([&](int lane) {
    return ((lanes >> lane) & 1U) != 0 ? std::log(x[lane]) / std::log(base[lane]) : otherwise[lane];
  });
}

// People take the whole part of this to count digits, so beside a whole number it has the C library's bits.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> log_to_base(const Lanes<T, N>& x, const Lanes<T, N>& base) {
  const Lanes<T, N> ratio = log(x) / log(base);
  const auto is_close = abs(ratio - rint(ratio)) < 16 * std::numeric_limits<T>::epsilon() * abs(ratio);
  return any(is_close) ? log_to_base_by_lane(x, base, ratio, is_close.bits()) : ratio;
}

// For a small whole exponent that is the same in all lanes. Each product hands on its rounding error, so this
// is as close as pow, which still takes the reciprocals of results near the ends of the range.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> whole_power(const Lanes<T, N>& x, const Lanes<T, N>& exponent) {
  if constexpr (!hotloop::detail::has_fma) return hotloop::libm::pow(x, exponent);
  const int n = static_cast<int>(exponent[0] < 0 ? -exponent[0] : exponent[0]);
  Lanes<T, N> power = x;
  Lanes<T, N> lost = 0;
  HOTLOOP_UNROLL for (int bit = 4; bit >= 0; --bit) {
    if (n >> bit < 2) continue;
    const Lanes<T, N> rounding = fma(power, power, -(power * power));
    lost = n >> bit < 4 ? rounding : fma(power + power, lost, rounding);
    power *= power;
    if ((n >> bit & 1) == 0) continue;
    lost = fma(lost, x, fma(power, x, -(power * x)));
    power *= x;
  }
  // An infinity has no error to add, and a zero keeps its sign.
  if (exponent[0] > 0 && n % 2 == 0) return power + max(lost, std::numeric_limits<T>::lowest());
  if (exponent[0] > 0) return select(abs(lost) < abs(power), power + lost, power);
  constexpr T limit = sizeof(T) == 4 ? 0x1p96 : 0x1p960;
  const auto is_moderate = (abs(power) < limit) & (abs(power) > 1 / limit);
  const Lanes<T, N> result = 1 / (power + lost);
  if (all(is_moderate)) [[likely]]
    return result;
  return select(is_moderate, result, hotloop::libm::pow(x, exponent));
}

// pow(x, 0.5), which differs from the square root at -0 and at minus infinity.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> half_power(const Lanes<T, N>& x) {
  return select(x == -infinity<T>, infinity<T>, abs(sqrt(x)));
}

// For an exponent that is the same in all lanes, but may change from call to call.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> uniform_power(const Lanes<T, N>& x, const Lanes<T, N>& exponent) {
  const T size = exponent[0] < 0 ? -exponent[0] : exponent[0];
  if (exponent[0] == 2) return x * x;
  if (exponent[0] == T{0.5}) return half_power(x);
  return size >= 2 && size < 64 && size == std::floor(size) ? whole_power(x, exponent) : pow(x, exponent);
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

template <int N>
HOTLOOP_INLINE Integers<N> inside(const Integers<N>& index, Integer length) {
  return reinterpret_as<Integer>(min(reinterpret_as<std::uint64_t>(index), length - 1));
}

// A table of the function's own: integers, or the bits of doubles.
struct Words {
  const Integer* values;
};

// In a caller's array, where it lies.
template <class T, class Element, int N>
HOTLOOP_INLINE Lanes<T, N> look_up(const Element* values, Integer size, const Integers<N>& index) {
  return cast<T>(Lanes<Element, N>::gather(values, inside(index, size)));
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> look_up(Words table, Integer size, const Integers<N>& index) {
  const Integers<N> words = look_up<Integer>(table.values, size, index);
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
  template <class... Operands>
  HOTLOOP_INLINE static void signal(const Operands&... /*operands*/) {}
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
