#pragma once

// The cheapest S-curves: one division each, and an argument in powers of two, so that a caller can fold
// log2(e) into its own constants. They take about half the operations of tanh in lane_math.hpp.
// Their argument must be within `squash_limit`.
#include "hotloop/simd/lane_math.hpp"

namespace hotloop {
namespace detail {

// 2^x as above / below, for x within the exponent range. With r = x - rint(x) and q = r coth(r ln(2) / 2),
// 2^r = (q + r) / (q - r); q is a Chebyshev fit in r^2.
template <class T, int N>
struct Exp2Ratio {
  using L = Lanes<T, N>;
  L above, below;

  HOTLOOP_INLINE explicit Exp2Ratio(const L& x) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) == 4) {
      // Nothing here is subnormal, which exp2f and __fdividef would each spend three instructions on.
      HOTLOOP_UNROLL for (int i = 0; i < N;
                          ++i) asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(above.part[i]) : "f"(x.part[i]));
      below = 1;
      return;
    }
#elif HOTLOOP_X86_BYTES >= 64
    // scalef takes the floor of x by itself, so for floats a [3/2] fit on [0, 1) saves an operation.
    if constexpr (has_scalef<T, N> && sizeof(T) == 4) {
      L r;
      HOTLOOP_EACH(L::registers, r.part[i] = _mm512_reduce_ps(x.part[i], 9));
      above = scale(polynomial(r, 0.327053387F, 3.76377264F, 20.5381923F, 47.7545777F), x);
      below = fma(r - 12.5627797F, r, 47.7545777F);
      return;
    } else if constexpr (has_scalef<T, N>) {
      L r;
      HOTLOOP_EACH(L::registers, r.part[i] = _mm512_reduce_pd(x.part[i], 8));
      set_fraction(r);
      above = scale(above, x - r);
      return;
    }
#endif
    using Bits = Unsigned<sizeof(T)>;
    const L exponent = x + rounding_shift<T>;
    set_fraction(x - (exponent - rounding_shift<T>));
    above = reinterpret_as<T>(reinterpret_as<Bits>(above) +
                              (reinterpret_as<Bits>(exponent) << (std::numeric_limits<T>::digits - 1)));
  }

  // numerator / (above + below), which is far from overflow.
  [[nodiscard]] HOTLOOP_INLINE L over_sum(const L& numerator) const {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) == 4) {
      L reciprocal = above + below;
      HOTLOOP_UNROLL for (int i = 0; i < N; ++i) asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(reciprocal.part[i]));
      return numerator * reciprocal;
    }
#endif
    return numerator / (above + below);
  }

 private:
  HOTLOOP_INLINE void set_fraction(const L& r) {
    L q;
    if constexpr (sizeof(T) == 4) {
      q = polynomial(r * r, -0.000921113521F, 0.11552416F, 2.88539009F);
    } else {
      q = polynomial(r * r, -1.2605151410450664e-07, 1.0581925805249106e-05, -0.0009250684489821922,
                     0.11552453009204057, 2.8853900817779428);
    }
    above = q + r;
    below = q - r;
  }
};

}  // namespace detail

// 60 log2(e). Both curves are flat by then, and nothing is subnormal yet.
inline constexpr double squash_limit = 86.5617024533378;

// Brings any x into the range that the curves take. NaN goes to the upper end.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> squash_range(const Lanes<T, N>& x) {
  return max(min(x, squash_limit), -squash_limit);
}

// 1 / (1 + 2^-x), within 4 ULP.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> logistic_base2(const Lanes<T, N>& x) {
  const detail::Exp2Ratio<T, N> power(x);
  return power.over_sum(power.above);
}

// (2^x - 1) / (2^x + 1), which is tanh(x ln(2) / 2). The error is absolute: within 1.5 ULP of 1.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> tanh_base2(const Lanes<T, N>& x) {
  const detail::Exp2Ratio<T, N> power(x);
  return power.over_sum(power.above - power.below);
}

}  // namespace hotloop
