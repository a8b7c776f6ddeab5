#pragma once

// The functions of <cmath> that no vector library has. None runs long or traps, whatever a lane holds.
#include "hotloop/simd/lane_math.hpp"

#define HOTLOOP_RARE __attribute__((noinline, cold)) HOTLOOP_FUNCTION

namespace hotloop {
namespace detail {

// A GPU has one number a register, and CUDA's own functions for it.
#ifdef __CUDA_ARCH__
inline constexpr bool has_own_gamma = false;
#else
inline constexpr bool has_own_gamma = true;
#endif

template <class T, int N>
HOTLOOP_RARE Lanes<T, N> fmod_by_lane(Lanes<T, N> a, Lanes<T, N> b) {
  return Lanes<T, N>::generate([&](int lane) { return std::fmod(a[lane], b[lane]); });
}

// What rounding takes from a * b; by Dekker's halves (1971) where there is no fused multiply-add.
template <int N>
HOTLOOP_INLINE Lanes<double, N> error_of_product(const Lanes<double, N>& a, const Lanes<double, N>& b) {
  if constexpr (has_fma) return fma(a, b, -(a * b));
  constexpr double splitter = 0x1p27 + 1;
  const Lanes<double, N> a_high = a * splitter - (a * splitter - a);
  const Lanes<double, N> b_high = b * splitter - (b * splitter - b);
  return a_high * b_high - a * b + a_high * (b - b_high) + (a - a_high) * b_high +
         (a - a_high) * (b - b_high);
}

// 1 / gamma(1 + z) - 1 for |z| up to 1/2: z times a Chebyshev fit.
template <int N>
HOTLOOP_INLINE Lanes<double, N> inverse_gamma_near_one(const Lanes<double, N>& z) {
  return z * polynomial(z, -1.172668943707139e-09, 5.110410405681156e-09, 6.11228182534047e-09,
                        -2.0568091364409526e-07, 1.133028122657376e-06, -1.250482594775016e-06,
                        -2.0134854898957988e-05, 0.0001280502809517133, -0.00021524167410606922,
                        -0.001165167591751475, 0.007218943246662746, -0.009621971527881249,
                        -0.04219773455554433, 0.16653861138229156, -0.04200263503409524, -0.6558780715202539,
                        0.5772156649015329);
}

// 1 / gamma(2 + z) - 1, likewise.
template <int N>
HOTLOOP_INLINE Lanes<double, N> inverse_gamma_near_two(const Lanes<double, N>& z) {
  return z * polynomial(z, 8.784635047130501e-11, -1.2605152941784441e-09, 6.277588952483839e-09,
                        -1.6530712714336896e-10, -2.05474771689975e-07, 1.3385028943473512e-06,
                        -2.5889949686357724e-06, -1.7545859930322217e-05, 0.00014559614213533657,
                        -0.00036083781624140577, -0.0008043297756040668, 0.008023273022266813,
                        -0.017645244550144323, -0.024552490005400007, 0.1910911013876915,
                        -0.23309373642178674, -0.42278433509846713);
}

// With x = n + z, gamma(1 + z) is multiplied by (z + 1)...(z + n - 1), or divided by z (z - 1)...(z + n).
// Each factor is exact, and the product carries its rounding error along.
template <int N>
HOTLOOP_FUNCTION Lanes<double, N> gamma_by_recurrence(const Lanes<double, N>& x) {
  using L = Lanes<double, N>;
  const L n = rint(x);
  const L z = x - n;
  const auto rises = n > 0;
  const auto underflows = n < -200;
  const L direction = select(rises, L(1), L(-1));
  const L factors = select(rises, select(x > 172, 0, n - 1), select(underflows, 0, 1 - n));
  const L scale =
      select(factors > 100, L(0x1p-300), L(1));  // The product may be out of range when gamma is not.
  L product = scale;
  L lost = 0;
  L factor = select(rises, z + 1, z);
  for (int done = 0; any(factors > done); ++done, factor += direction) {
    const L used = select(factors > done, factor, 1);
    lost = fma(lost, used, error_of_product(product, used));
    product *= used;
  }
  product += lost;
  const L excess = inverse_gamma_near_one(z);
  const L quotient = select(rises, product, 1) / select(rises, 1 + excess, fma(product, excess, product));
  const L gamma = quotient * select(rises, select(factors > 100, L(0x1p300), L(1)), scale);
  const L vanishing = copysign(L(0), select(floor(n / 2) * 2 == n, z, -z));
  const L of_finite = select((n < 0) & (x == n), std::numeric_limits<double>::quiet_NaN(),
                             select(underflows, vanishing, gamma));
  return select((x == 0) | (x > 172), copysign(L(std::numeric_limits<double>::infinity()), x), of_finite);
}

// For x from 2^-60. One log1p serves both the recurrence, which keeps the zeros at 1 and 2 sharp, and
// Stirling's series.
template <int N>
HOTLOOP_INLINE Lanes<double, N> log_gamma_of_positive(const Lanes<double, N>& x) {
  using L = Lanes<double, N>;
  constexpr int first_of_stirling = 13;
  const L n = rint(x);
  const L z = x - n;
  const L inverse = 1 / x;
  L product = select(n == 0, inverse, 1);
  for (int k = 2; k + 1 < first_of_stirling; ++k) product = select(n > k, product * (z + k), product);
  const L excess = select(n > 1, inverse_gamma_near_two(z), inverse_gamma_near_one(z));
  const auto is_large = n >= first_of_stirling;
  const L logarithm = log1p(select(is_large, x - 1, (product - 1 - excess) / (1 + excess)));
  const L series = polynomial(inverse * inverse, 1.0 / 156, -691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                              1.0 / 1260, -1.0 / 360, 1.0 / 12);
  constexpr double log_root_two_pi_less_half = 0.4189385332046727;
  return select(is_large, fma(x - 0.5, logarithm - 1, fma(series, inverse, log_root_two_pi_less_half)),
                logarithm);
}

template <int N>
HOTLOOP_FUNCTION Lanes<double, N> log_gamma(const Lanes<double, N>& x) {
  using L = Lanes<double, N>;
  constexpr double pi = 3.141592653589793;
  const auto is_tiny = abs(x) < 0x1p-60;
  const L of_size = log_gamma_of_positive(select(is_tiny, 1, abs(x)));
  if (none(is_tiny | (x < 0))) return of_size;
  // Euler's reflection formula.
  const L reflected = -log(abs(x * select(is_tiny, 1, sin(pi * (x - rint(x))) / pi))) - of_size;
  return select((is_tiny | (x < 0)) & !isinf(x),
                select(x == rint(x), std::numeric_limits<double>::infinity(), reflected), of_size);
}

}  // namespace detail

// Within 4 ULP, and exact for the factorials that T can hold.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> tgamma(const Lanes<T, N>& x) {
  if constexpr (detail::has_own_gamma) return cast<T>(detail::gamma_by_recurrence(cast<double>(x)));
  return Lanes<T, N>::generate([&](int lane) { return std::tgamma(x[lane]); });
}

// Within 5 ULP for x > 0. Below, where it has a zero beside each pole, those are ULP of the larger term of
// the reflection formula, as with CPython's.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> lgamma(const Lanes<T, N>& x) {
  if constexpr (detail::has_own_gamma) return cast<T>(detail::log_gamma(cast<double>(x)));
  return Lanes<T, N>::generate([&](int lane) { return std::lgamma(x[lane]); });
}

// Exact. While the quotient is a whole number that T can hold, one fma gives what is left.
// Beyond that, or without the instruction, the C library takes each lane.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> fmod(const Lanes<T, N>& a, const Lanes<T, N>& b) {
  constexpr T largest_quotient = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  const Lanes<T, N> quotient = trunc(a / b);
  if (!detail::has_fma || any(((abs(quotient) >= largest_quotient) & (b != 0)) | isinf(b))) {
    return detail::fmod_by_lane(a, b);
  }
  const Lanes<T, N> rest = fma(-abs(quotient), abs(b), abs(a));
  return copysign(select(rest < 0, rest + abs(b), rest), a);
}

// Exact. What is left of twice the divisor shows whether the quotient is odd, which settles a tie.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> remainder(const Lanes<T, N>& a, const Lanes<T, N>& b) {
  const Lanes<T, N> size = abs(b);
  Lanes<T, N> rest = fmod(abs(a), size + size);
  const auto passes_half = rest > size - rest;
  rest = select(passes_half, rest - size, rest);
  rest = select(passes_half & (rest >= size - rest), rest - size, rest);
  return rest * copysign(Lanes<T, N>(1), a);
}

// Floats of one sign are in the order of their bits.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> nextafter(const Lanes<T, N>& from, const Lanes<T, N>& to) {
  const auto bits = reinterpret_as<detail::Unsigned<sizeof(T)>>(from);
  const Lanes<T, N> next =
      select((from < to) ^ (from < 0), reinterpret_as<T>(bits + 1), reinterpret_as<T>(bits - 1));
  const Lanes<T, N> moved =
      select(from == 0, copysign(Lanes<T, N>(std::numeric_limits<T>::denorm_min()), to), next);
  return select(isnan(from) | isnan(to), from + to, select(from == to, to, moved));
}

}  // namespace hotloop
