#pragma once

// pow for lanes. libmvec's looks up tables and hands zeros and NaNs to scalar code, so the usual arguments
// are taken inline, as exp(y log x) with the logarithm in twice the precision. perf/simd times both.
#include "hotloop/simd/lane_math.hpp"

namespace hotloop {
namespace detail {

// log x = high + low for a positive normal x, to a hundredth of an ULP of 1.
template <class T, int N>
struct SplitLog {
  Lanes<T, N> high, low;

  HOTLOOP_INLINE explicit SplitLog(const Lanes<T, N>& x) {
    using Bits = Unsigned<sizeof(T)>;
    constexpr bool single = sizeof(T) == 4;
    constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
    constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
    // x = 2^exponent * (1 + f), with 1 + f within a factor of root two of 1.
    const Bits one = reinterpret<Bits>(T{1});
    const auto bits = reinterpret_as<Bits>(x);
    const auto biased =
        (bits + (one - reinterpret<Bits>(static_cast<T>(0.7071067811865476)))) >> fraction_bits;
    const auto f = reinterpret_as<T>(bits + one - (biased << fraction_bits)) - 1;
    const auto exponent =
        reinterpret_as<T>(biased | reinterpret<Bits>(rounding_shift<T>)) - (rounding_shift<T> + bias);

    // log(1 + f) = 2 atanh(s). The polynomials are Chebyshev fits of (2 atanh(s) - 2 s) / s^3 in s^2.
    const auto s = f / (f + 2);
    const auto z = s * s;
    const auto lost_in_s = fma(-s, f, fma(s, -2, f)) * (1 - s + z);
    Lanes<T, N> series;
    if constexpr (single) {
      series = polynomial(z, 0.23330964F, 0.28550803F, 0.40000122F, 0.66666667F);
    } else {
      series =
          polynomial(z, 0.1308723619665962, 0.13268714792348096, 0.15386241881938595, 0.18181795600060793,
                     0.22222222392089008, 0.28571428570801954, 0.4000000000000088, 0.6666666666666666);
    }
    // ln 2 in two parts, the first so short that its product is exact.
    const auto whole = exponent * (single ? 0.693145751953125 : 0.6931471803691238);
    const auto leading = fma(s, 2, whole);
    const auto small = fma(exponent, single ? 1.42860682e-6 : 1.9082149292705877e-10, lost_in_s);
    const auto rest = fma(s * z, series, small + fma(s, 2, whole - leading));
    high = leading + rest;
    low = leading - high + rest;
  }
};

template <class T, int N>
__attribute__((noinline)) Lanes<T, N> mend_powers(Lanes<T, N> x, Lanes<T, N> y, Mask<T, N> is_done,
                                                  Lanes<T, N> powers) {
  const auto stays = (isnan(x) | ((x == 0) & (copysign(Lanes<T, N>(1), x) > 0))) & (y > 0);
  powers = select(stays, x, powers);
  is_done |= stays;
  return all(is_done) ? powers : select(is_done, powers, libm::pow(select(is_done, 1, x), y));
}

}  // namespace detail

// Within 2 ULP where it is inline.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> pow(const Lanes<T, N>& x, const std::type_identity_t<Lanes<T, N>>& y) {
#ifndef __CUDA_ARCH__
  if constexpr (detail::has_fma) {
    using Limits = std::numeric_limits<T>;
    // The library keeps whole exponents and quarters, whose results are often exact and expected to be.
    const auto is_usual =
        (x >= Limits::min()) & (x <= Limits::max()) & (abs(y) < 32) & (rint(4 * y) != 4 * y);
    if (none(is_usual)) return detail::mend_powers(x, y, is_usual, x);

    const detail::SplitLog<T, N> logarithm(x);
    const auto high = y * logarithm.high;
    const auto low = fma(y, logarithm.low, fma(y, logarithm.high, -high));
    constexpr T saturated = sizeof(T) == 4 ? 110 : 760;
    const detail::SplitExp<T, N> split(clamp(high, -saturated, saturated));
    const auto powers = detail::scale(fma(low, split.excess + 1, split.excess) + 1, split.power);
    if (all(is_usual)) [[likely]]
      return powers;
    return detail::mend_powers(x, y, is_usual, powers);
  }
#endif
  return libm::pow(x, y);
}

}  // namespace hotloop
