#pragma once

// <cmath> for lanes. exp and tanh are inline, as a call to a vector library spills every register and holds
// the crop and NEAT kernels below their targets (perf/simd times both). The rest is in lane_libm.hpp.
#include "hotloop/simd/lane_libm.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop {

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> sqrt(const Lanes<T, N>& x) {
  using L = Lanes<T, N>;
  HOTLOOP_RETURN_EACH(L, L::Register::sqrt(x.part[i]));
}

#define HOTLOOP_ROUNDING(name, mode)                                                        \
  template <class T, int N>                                                                 \
  HOTLOOP_INLINE Lanes<T, N> name(const Lanes<T, N>& x) {                                   \
    using L = Lanes<T, N>;                                                                  \
    HOTLOOP_RETURN_EACH(L, L::Register::template round<detail::Rounding::mode>(x.part[i])); \
  }
HOTLOOP_ROUNDING(rint, nearest)  // ties go to even
HOTLOOP_ROUNDING(floor, down)
HOTLOOP_ROUNDING(ceil, up)
HOTLOOP_ROUNDING(trunc, toward_zero)
#undef HOTLOOP_ROUNDING

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> copysign(const Lanes<T, N>& magnitude, const Lanes<T, N>& sign) {
  using Bits = detail::Unsigned<sizeof(T)>;
  constexpr Bits sign_bit = Bits{1} << (8 * sizeof(T) - 1);
  return reinterpret_as<T>((reinterpret_as<Bits>(magnitude) & ~sign_bit) |
                           (reinterpret_as<Bits>(sign) & sign_bit));
}

template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> abs(const Lanes<T, N>& x) {
  if constexpr (std::is_floating_point_v<T>) {
    return copysign(x, Lanes<T, N>(0));
  } else {
    return select(x < 0, -x, x);
  }
}

template <class T, int N>
HOTLOOP_INLINE Mask<T, N> isnan(const Lanes<T, N>& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T, int N>
HOTLOOP_INLINE Mask<T, N> isinf(const Lanes<T, N>& x) {
  return abs(x) == std::numeric_limits<T>::infinity();
}

template <class T, int N>
HOTLOOP_INLINE Mask<T, N> isfinite(const Lanes<T, N>& x) {
  return abs(x) < std::numeric_limits<T>::infinity();
}

// A NaN in x stays.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> clamp(const Lanes<T, N>& x, const std::type_identity_t<Lanes<T, N>>& low,
                                 const std::type_identity_t<Lanes<T, N>>& high) {
  return min(high, max(low, x));
}

// Horner's rule, from the coefficient of the highest power down.
template <class T, int N, class... Coefficients>
HOTLOOP_INLINE Lanes<T, N> polynomial(const Lanes<T, N>& x, T highest, Coefficients... rest) {
  Lanes<T, N> value = highest;
  ((value = fma(value, x, rest)), ...);
  return value;
}

namespace detail {

// Adding this to a number of moderate size rounds it to a whole one, which then stands in the low bits.
template <class T>
inline constexpr T rounding_shift = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

// Whether one instruction multiplies these lanes by any power of two.
template <class T, int N>
inline constexpr bool has_scalef = Lanes<T, N>::width * sizeof(T) == 64;

// 2^power for a whole power within the exponent range.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> power_of_two(const Lanes<T, N>& power) {
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  return reinterpret_as<T>(reinterpret_as<Unsigned<sizeof(T)>>(power + (rounding_shift<T> + bias))
                           << (std::numeric_limits<T>::digits - 1));
}

// x * 2^power for a whole power up to twice the exponent range, with overflow and subnormals as they fall.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> scale(const Lanes<T, N>& x, const Lanes<T, N>& power) {
#if HOTLOOP_X86_BYTES >= 64
  using L = Lanes<T, N>;
  if constexpr (has_scalef<T, N> && sizeof(T) == 4) {
    HOTLOOP_RETURN_EACH(L, _mm512_scalef_ps(x.part[i], power.part[i]));
  } else if constexpr (has_scalef<T, N>) {
    HOTLOOP_RETURN_EACH(L, _mm512_scalef_pd(x.part[i], power.part[i]));
  }
#endif
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  const auto both_exponents = reinterpret_as<Unsigned<sizeof(T)>>(power + (rounding_shift<T> + 2 * bias));
  const auto half = both_exponents >> 1;
  return x * reinterpret_as<T>(half << fraction_bits) *
         reinterpret_as<T>((both_exponents - half) << fraction_bits);
}

// e^x = 2^power * (1 + excess), with |excess| below 0.42.
template <class T, int N>
struct SplitExp {
  Lanes<T, N> power, excess;

  HOTLOOP_INLINE explicit SplitExp(const Lanes<T, N>& x)
      : power(fma(x, 1.4426950408889634, rounding_shift<T>) - rounding_shift<T>) {
    // ln 2 in two parts, the first so short that its product is exact even without fma. The polynomials
    // are Chebyshev fits of (e^r - 1 - r) / r^2 for |r| up to ln(2) / 2.
    if constexpr (sizeof(T) == 4) {
      const auto r = fma(power, -1.42860682e-6F, fma(power, -0.693145751953125F, x));
      excess =
          fma(r * r, polynomial(r, 0.00139262503F, 0.00836323294F, 0.04166655242F, 0.16666576266F, 0.5F), r);
    } else {
      const auto r = fma(power, -1.9082149292705877e-10, fma(power, -0.6931471803691238, x));
      excess =
          fma(r * r,
              polynomial(r, 2.5100472505694996e-08, 2.7620201591031547e-07, 2.7557268276905696e-06,
                         2.4801521057868204e-05, 0.00019841269863171557, 0.0013888888917367081,
                         0.008333333333330039, 0.041666666666623824, 0.16666666666666669, 0.5000000000000001),
              r);
    }
  }
};

}  // namespace detail

// Within 1.5 ULP, subnormal results included.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> exp(const Lanes<T, N>& x) {
#ifdef __CUDA_ARCH__
  using L = Lanes<T, N>;
  HOTLOOP_RETURN_EACH(L, std::exp(x.part[i]));
#else
  if constexpr (!detail::has_scalef<T, N>) {
    // Normal results, and NaN, need neither the clamp nor a scaling in two steps. The bits are the same.
    if (__builtin_expect(none(abs(x) > (sizeof(T) == 4 ? 86 : 706)), 1)) {
      const detail::SplitExp<T, N> split(x);
      return (split.excess + 1) * detail::power_of_two(split.power);
    }
  }
  constexpr T saturated = sizeof(T) == 4 ? 110 : 760;
  const detail::SplitExp<T, N> split(clamp(x, -saturated, saturated));
  return detail::scale(split.excess + 1, split.power);
#endif
}

// Within 3.5 ULP.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> tanh(const Lanes<T, N>& x) {
#ifdef __CUDA_ARCH__
  using L = Lanes<T, N>;
  HOTLOOP_RETURN_EACH(L, std::tanh(x.part[i]));
#else
  const detail::SplitExp<T, N> split(max(-50, -2 * abs(x)));
  const Lanes<T, N> whole = detail::power_of_two(split.power);
  const Lanes<T, N> exp_minus_one = fma(whole, split.excess, whole - 1);
  return copysign(exp_minus_one / (exp_minus_one + 2), x);
#endif
}

}  // namespace hotloop
