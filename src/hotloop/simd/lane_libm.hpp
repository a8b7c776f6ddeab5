#pragma once

// The functions of <cmath> that glibc's libmvec has for whole registers, within 4 ULP. A GPU, or a CPU whose
// libmvec lacks the function, calls <cmath> for each lane.
#include "hotloop/simd/lanes.hpp"

#if HOTLOOP_X86_BYTES > 0 && defined(__GLIBC__) && __GLIBC_MINOR__ >= 22

// The x86-64 vector function ABI spells the instruction set and the lane count into each name.
#if HOTLOOP_X86_BYTES == 64
#define HOTLOOP_LIBMVEC_FLOAT(signature) _ZGVeN16##signature##f
#define HOTLOOP_LIBMVEC_DOUBLE(signature) _ZGVeN8##signature
#elif HOTLOOP_X86_BYTES == 32
#define HOTLOOP_LIBMVEC_FLOAT(signature) _ZGVdN8##signature##f
#define HOTLOOP_LIBMVEC_DOUBLE(signature) _ZGVdN4##signature
#else
#define HOTLOOP_LIBMVEC_FLOAT(signature) _ZGVbN4##signature##f
#define HOTLOOP_LIBMVEC_DOUBLE(signature) _ZGVbN2##signature
#endif

namespace hotloop::detail {

template <class T>
using Full = typename VectorOf<T, register_lanes<T>>::type;

// Short lanes are padded, so that a number's result does not depend on how many travel with it.
template <class T, int N>
HOTLOOP_INLINE Full<T> full_register(const Lanes<T, N>& x, int i) {
  Full<T> padded = Register<T, register_lanes<T>>::broadcast(x[i * Lanes<T, N>::width]);
  __builtin_memcpy(&padded, &x.part[i], sizeof(x.part[i]));
  return padded;
}

template <class L, class Vector>
HOTLOOP_INLINE typename L::Vector leading_lanes(Vector full) {
  typename L::Vector part;
  __builtin_memcpy(&part, &full, sizeof(part));
  return part;
}

}  // namespace hotloop::detail

#define HOTLOOP_LIBM_DECLARE(signature, float_parameters, double_parameters)                                \
  extern "C" [[gnu::const]] detail::Full<float> HOTLOOP_LIBMVEC_FLOAT(signature) float_parameters noexcept; \
  extern "C" [[gnu::const]] detail::Full<double> HOTLOOP_LIBMVEC_DOUBLE(signature) double_parameters noexcept;
#define HOTLOOP_LIBM_CALL(since, signature, registers)                                             \
  if constexpr (__GLIBC_MINOR__ >= (since) && sizeof(T) == 4) {                                    \
    HOTLOOP_RETURN_EACH(L, detail::leading_lanes<L>(HOTLOOP_LIBMVEC_FLOAT(signature) registers));  \
  } else if constexpr (__GLIBC_MINOR__ >= (since)) {                                               \
    HOTLOOP_RETURN_EACH(L, detail::leading_lanes<L>(HOTLOOP_LIBMVEC_DOUBLE(signature) registers)); \
  }

#else

#define HOTLOOP_LIBM_DECLARE(signature, float_parameters, double_parameters)
#define HOTLOOP_LIBM_CALL(since, signature, registers)

#endif

// libmvec has the function from glibc 2.`since`.
#define HOTLOOP_LIBM_UNARY(name, since)                                         \
  HOTLOOP_LIBM_DECLARE(v_##name, (detail::Full<float>), (detail::Full<double>)) \
  template <class T, int N>                                                     \
  HOTLOOP_INLINE Lanes<T, N> name(const Lanes<T, N>& x) {                       \
    using L = Lanes<T, N>;                                                      \
    HOTLOOP_LIBM_CALL(since, v_##name, (detail::full_register(x, i)))           \
    return L::generate([&](int lane) { return std::name(x[lane]); });           \
  }

#define HOTLOOP_LIBM_BINARY(name, since)                                                              \
  HOTLOOP_LIBM_DECLARE(vv_##name, (detail::Full<float>, detail::Full<float>),                         \
                       (detail::Full<double>, detail::Full<double>))                                  \
  template <class T, int N>                                                                           \
  HOTLOOP_INLINE Lanes<T, N> name(const Lanes<T, N>& x, const std::type_identity_t<Lanes<T, N>>& y) { \
    using L = Lanes<T, N>;                                                                            \
    HOTLOOP_LIBM_CALL(since, vv_##name, (detail::full_register(x, i), detail::full_register(y, i)))   \
    return L::generate([&](int lane) { return std::name(x[lane], y[lane]); });                        \
  }

namespace hotloop {

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
HOTLOOP_LIBM_UNARY(acos, 35)
HOTLOOP_LIBM_UNARY(acosh, 35)
HOTLOOP_LIBM_UNARY(asin, 35)
HOTLOOP_LIBM_UNARY(asinh, 35)
HOTLOOP_LIBM_UNARY(atan, 35)
HOTLOOP_LIBM_UNARY(atanh, 35)
HOTLOOP_LIBM_UNARY(cbrt, 35)
HOTLOOP_LIBM_UNARY(cos, 22)
HOTLOOP_LIBM_UNARY(cosh, 35)
HOTLOOP_LIBM_UNARY(erf, 35)
HOTLOOP_LIBM_UNARY(erfc, 35)
HOTLOOP_LIBM_UNARY(exp2, 35)
HOTLOOP_LIBM_UNARY(expm1, 35)
HOTLOOP_LIBM_UNARY(log, 22)
HOTLOOP_LIBM_UNARY(log10, 35)
HOTLOOP_LIBM_UNARY(log1p, 35)
HOTLOOP_LIBM_UNARY(log2, 35)
HOTLOOP_LIBM_UNARY(sin, 22)
HOTLOOP_LIBM_UNARY(sinh, 35)
HOTLOOP_LIBM_UNARY(tan, 35)
HOTLOOP_LIBM_BINARY(atan2, 35)
HOTLOOP_LIBM_BINARY(hypot, 35)

// The library's own forms of those that are inline, for rare arguments and to measure against.
namespace libm {
HOTLOOP_LIBM_UNARY(exp, 22)
HOTLOOP_LIBM_UNARY(tanh, 35)
HOTLOOP_LIBM_BINARY(pow, 22)
}  // namespace libm
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace hotloop
