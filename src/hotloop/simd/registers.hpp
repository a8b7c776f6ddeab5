#pragma once

// One vector register and its operations: the only place that knows an instruction set.
// Arithmetic is that of GCC's vector types; intrinsics fill in what those cannot say.
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "hotloop/core/annotations.hpp"

// nvcc's device pass rejects vector types even in code that only the host runs, so it sees scalars.
#if defined(__CUDA_ARCH__)
#define HOTLOOP_X86_BYTES 0
#elif defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define HOTLOOP_X86_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define HOTLOOP_X86_BYTES 32
#elif defined(__SSE2__)
#define HOTLOOP_X86_BYTES 16
#else
#define HOTLOOP_X86_BYTES 0
#endif

#if HOTLOOP_X86_BYTES >= 32
// GCC 12 warns about its own _mm512_undefined_ps (GCC bug 105593, mended in 12.3).
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif HOTLOOP_X86_BYTES == 16
#include <emmintrin.h>
#endif

namespace hotloop {

// The same in both of nvcc's passes, as it decides which templates exist.
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
inline constexpr int register_bytes = 64;
#elif defined(__AVX2__) && defined(__FMA__)
inline constexpr int register_bytes = 32;
#elif defined(__SSE2__) || defined(__ARM_NEON)
inline constexpr int register_bytes = 16;
#else
inline constexpr int register_bytes = 0;
#endif

template <class T>
inline constexpr int register_lanes = register_bytes == 0 ? 1 : register_bytes / static_cast<int>(sizeof(T));

namespace detail {

template <int Bytes>
using Unsigned =
    std::conditional_t<Bytes <= 1, std::uint8_t,
                       std::conditional_t<Bytes == 2, std::uint16_t,
                                          std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

// The lanes in each of the registers that hold N elements of T.
template <class T, int N>
#ifdef __CUDA_ARCH__
inline constexpr int width_of = 1;
#else
inline constexpr int width_of = (N & -N) < register_lanes<T> ? (N & -N) : register_lanes<T>;
#endif

template <class To, class From>
HOTLOOP_INLINE To reinterpret(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

enum class Rounding : std::uint8_t { nearest, down, up, toward_zero };

template <Rounding Mode, class T>
HOTLOOP_INLINE T round_scalar(T value) {
  if constexpr (Mode == Rounding::nearest) return std::rint(value);
  if constexpr (Mode == Rounding::down) return std::floor(value);
  if constexpr (Mode == Rounding::up) return std::ceil(value);
  return std::trunc(value);
}

#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

template <class T, int W>
struct Register;

template <class T>
struct Register<T, 1> {
  using Vector = T;
  using Mask = bool;

  HOTLOOP_INLINE static T broadcast(T value) { return value; }
  HOTLOOP_INLINE static T get(T value, int /*lane*/) { return value; }
  HOTLOOP_INLINE static T load(const T* from) { return *from; }
  HOTLOOP_INLINE static T load_first(const T* from, int count) { return count > 0 ? *from : T{}; }
  HOTLOOP_INLINE static void store(T* to, T value) { *to = value; }
  HOTLOOP_INLINE static void store_streaming(T* to, T value) { *to = value; }
  HOTLOOP_INLINE static void store_first(T* to, T value, int count) {
    if (count > 0) *to = value;
  }
  template <class To>
  HOTLOOP_INLINE static To convert(T value) {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }

  HOTLOOP_INLINE static bool equal(T a, T b) { return a == b; }
  HOTLOOP_INLINE static bool not_equal(T a, T b) { return a != b; }
  HOTLOOP_INLINE static bool less(T a, T b) { return a < b; }
  HOTLOOP_INLINE static bool less_equal(T a, T b) { return a <= b; }
  HOTLOOP_INLINE static bool invert(bool mask) { return !mask; }
  HOTLOOP_INLINE static std::uint64_t to_bits(bool mask) { return mask ? 1 : 0; }
  HOTLOOP_INLINE static bool from_bits(std::uint64_t bits) { return (bits & 1) != 0; }
  HOTLOOP_INLINE static T select(bool mask, T a, T b) { return mask ? a : b; }

  HOTLOOP_INLINE static T min(T a, T b) { return a < b ? a : b; }
  HOTLOOP_INLINE static T max(T a, T b) { return a > b ? a : b; }
  HOTLOOP_INLINE static T sqrt(T a) { return std::sqrt(a); }
  HOTLOOP_INLINE static T fma(T a, T b, T c) {
    if constexpr (has_fma && std::is_floating_point_v<T>) return std::fma(a, b, c);
    return a * b + c;
  }
  template <Rounding Mode>
  HOTLOOP_INLINE static T round(T a) {
    return round_scalar<Mode>(a);
  }
};

#ifndef __CUDA_ARCH__

// Returns `_mm512_<name>_ps<arguments>` or its sibling, if the register is one of floats that has it.
#define HOTLOOP_FLOAT_INTRINSIC(size, prefix, name, arguments)                                      \
  if constexpr (bytes == (size) && std::is_same_v<T, float>) return prefix##_##name##_ps arguments; \
  if constexpr (bytes == (size) && std::is_same_v<T, double>) return prefix##_##name##_pd arguments;
#if HOTLOOP_X86_BYTES >= 64
#define HOTLOOP_ON_512(name, arguments) HOTLOOP_FLOAT_INTRINSIC(64, _mm512, name, arguments)
#else
#define HOTLOOP_ON_512(name, arguments)
#endif
#if HOTLOOP_X86_BYTES >= 32
#define HOTLOOP_ON_256(name, arguments) HOTLOOP_FLOAT_INTRINSIC(32, _mm256, name, arguments)
#else
#define HOTLOOP_ON_256(name, arguments)
#endif
#if HOTLOOP_X86_BYTES >= 16
#define HOTLOOP_ON_128(name, arguments) HOTLOOP_FLOAT_INTRINSIC(16, _mm, name, arguments)
#else
#define HOTLOOP_ON_128(name, arguments)
#endif
#define HOTLOOP_ON_X86(name, arguments) \
  HOTLOOP_ON_512(name, arguments) HOTLOOP_ON_256(name, arguments) HOTLOOP_ON_128(name, arguments)

template <class T, int W>
struct VectorOf {
  typedef T type __attribute__((vector_size(W * sizeof(T))));  // NOLINT(modernize-use-using): nvcc needs it
};

template <class T, int W>
struct Register {
  static constexpr int bytes = W * static_cast<int>(sizeof(T));
  static constexpr bool has_bit_masks = bytes == 64;
  using Vector = typename VectorOf<T, W>::type;
  using Signed = std::make_signed_t<Unsigned<sizeof(T)>>;
  using Integers = typename VectorOf<Signed, W>::type;
  using Mask = std::conditional_t<has_bit_masks, Unsigned<W / 8>, Integers>;

  HOTLOOP_INLINE static Vector broadcast(T value) {
    return repeat(value, std::make_integer_sequence<int, W>());
  }
  HOTLOOP_INLINE static T get(Vector vector, int lane) { return vector[lane]; }

  HOTLOOP_INLINE static Vector load(const T* from) {
    Vector vector;
    __builtin_memcpy(&vector, from, bytes);
    return vector;
  }
  HOTLOOP_INLINE static void store(T* to, Vector vector) { __builtin_memcpy(to, &vector, bytes); }

  HOTLOOP_INLINE static void store_streaming(T* to, Vector vector) {
    HOTLOOP_ON_X86(stream, (to, vector))
    store(to, vector);
  }

  // `count` is from 0 to W. Memory past it is not touched.
  HOTLOOP_INLINE static Vector load_first(const T* from, int count) {
#if HOTLOOP_X86_BYTES >= 64
    if constexpr (bytes == 64) return reinterpret<Vector>(_mm512_maskz_loadu_epi8(first_bytes(count), from));
    if constexpr (bytes == 32) return reinterpret<Vector>(_mm256_maskz_loadu_epi8(first_bytes(count), from));
    if constexpr (bytes == 16) return reinterpret<Vector>(_mm_maskz_loadu_epi8(first_bytes(count), from));
#elif HOTLOOP_X86_BYTES >= 32
    if constexpr (bytes == 32 && sizeof(T) >= 4) {
      return reinterpret<Vector>(
          _mm256_maskload_epi32(reinterpret_cast<const int*>(from), first_words(count)));
    }
#endif
    Vector vector{};
    __builtin_memcpy(&vector, from, count * sizeof(T));
    return vector;
  }

  HOTLOOP_INLINE static void store_first(T* to, Vector vector, int count) {
#if HOTLOOP_X86_BYTES >= 64
    if constexpr (bytes == 64)
      return _mm512_mask_storeu_epi8(to, first_bytes(count), reinterpret<__m512i>(vector));
    if constexpr (bytes == 32)
      return _mm256_mask_storeu_epi8(to, first_bytes(count), reinterpret<__m256i>(vector));
    if constexpr (bytes == 16)
      return _mm_mask_storeu_epi8(to, first_bytes(count), reinterpret<__m128i>(vector));
#endif
    // One plain store for each bit of the count. AVX2's masked store takes some 20 cycles on AMD's CPUs.
    HOTLOOP_UNROLL for (int lanes = W; lanes > 0; lanes /= 2) {
      const int done = count & -(2 * lanes);
      if ((count & lanes) != 0)
        __builtin_memcpy(to + done, reinterpret_cast<const T*>(&vector) + done, lanes * sizeof(T));
    }
  }

  template <class To>
  HOTLOOP_INLINE static typename VectorOf<To, W>::type convert(Vector vector) {
#if HOTLOOP_X86_BYTES == 32
    // AVX2 converts int64 one lane at a time. But each half of one can stand in the low bits of a double.
    using Bits = typename VectorOf<std::uint64_t, W>::type;
    using Doubles = typename VectorOf<double, W>::type;
    if constexpr (bytes == 32 && std::is_same_v<T, std::int64_t> && std::is_same_v<To, double>) {
      const auto bits = reinterpret<Bits>(vector);
      const auto high = reinterpret<Doubles>((bits >> 32) ^ reinterpret<std::uint64_t>(0x1p84 + 0x1p63));
      const auto low = reinterpret<Doubles>((bits & 0xFFFFFFFF) | reinterpret<std::uint64_t>(0x1p52));
      return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
    } else if constexpr (bytes == 32 && std::is_same_v<T, double> && std::is_same_v<To, std::int64_t>) {
      const Doubles whole = round<Rounding::toward_zero>(vector);
      const Doubles high = whole + 0x1.8p84;
      const Doubles low = whole - (high - 0x1.8p84) + 0x1.8p52;
      const Bits sum =
          (reinterpret<Bits>(high) << 32) + reinterpret<Bits>(low) - reinterpret<std::uint64_t>(0x1.8p52);
      // What does not fit becomes the lowest int64, as in the other variants.
      return reinterpret<Integers>(
          select(less(whole * whole, broadcast(0x1p126)), reinterpret<Doubles>(sum), broadcast(-0.0)));
    }
#elif HOTLOOP_X86_BYTES == 64 && !defined(__OPTIMIZE__)
    // Unless they optimize, GCC 13 to 16 crash on this conversion in one step.
    if constexpr (bytes == 64 && std::is_same_v<T, std::int32_t> && std::is_same_v<To, double>)
      return Register<std::int64_t, W>::template convert<To>(convert<std::int64_t>(vector));
#endif
    return __builtin_convertvector(vector, typename VectorOf<To, W>::type);
  }

#if HOTLOOP_X86_BYTES >= 64
#define HOTLOOP_COMPARE(name, op, float_predicate, integer_predicate)   \
  HOTLOOP_INLINE static Mask name(Vector a, Vector b) {                 \
    if constexpr (has_bit_masks) {                                      \
      return compare_to_bits<float_predicate, integer_predicate>(a, b); \
    } else {                                                            \
      return reinterpret<Mask>(a op b);                                 \
    }                                                                   \
  }
#else
#define HOTLOOP_COMPARE(name, op, float_predicate, integer_predicate) \
  HOTLOOP_INLINE static Mask name(Vector a, Vector b) { return settled(reinterpret<Mask>(a op b)); }
#endif
  HOTLOOP_COMPARE(equal, ==, _CMP_EQ_OQ, _MM_CMPINT_EQ)
  HOTLOOP_COMPARE(not_equal, !=, _CMP_NEQ_UQ, _MM_CMPINT_NE)
  HOTLOOP_COMPARE(less, <, _CMP_LT_OQ, _MM_CMPINT_LT)
  HOTLOOP_COMPARE(less_equal, <=, _CMP_LE_OQ, _MM_CMPINT_LE)
#undef HOTLOOP_COMPARE

  HOTLOOP_INLINE static Mask invert(Mask mask) { return static_cast<Mask>(~mask); }

  HOTLOOP_INLINE static std::uint64_t to_bits(Mask mask) {
    if constexpr (has_bit_masks) {
      return mask;
    } else {
#if HOTLOOP_X86_BYTES >= 32
      if constexpr (bytes == 32 && sizeof(T) == 8) return _mm256_movemask_pd(reinterpret<__m256d>(mask));
      if constexpr (bytes == 32 && sizeof(T) == 4) return _mm256_movemask_ps(reinterpret<__m256>(mask));
      if constexpr (bytes == 32 && sizeof(T) == 1) {
        return static_cast<std::uint32_t>(_mm256_movemask_epi8(reinterpret<__m256i>(mask)));
      }
#endif
#if HOTLOOP_X86_BYTES >= 16
      if constexpr (bytes == 16 && sizeof(T) == 8) return _mm_movemask_pd(reinterpret<__m128d>(mask));
      if constexpr (bytes == 16 && sizeof(T) == 4) return _mm_movemask_ps(reinterpret<__m128>(mask));
      if constexpr (bytes == 16 && sizeof(T) == 1) return _mm_movemask_epi8(reinterpret<__m128i>(mask));
#endif
      std::uint64_t bits = 0;
      for (int lane = 0; lane < W; ++lane) bits |= static_cast<std::uint64_t>(mask[lane] & 1) << lane;
      return bits;
    }
  }

  HOTLOOP_INLINE static Mask from_bits(std::uint64_t bits) {
    if constexpr (has_bit_masks) {
      return static_cast<Mask>(bits);
    } else {
      return spread(bits, std::make_integer_sequence<int, W>());
    }
  }

  HOTLOOP_INLINE static Vector select(Mask mask, Vector a, Vector b) {
    if constexpr (has_bit_masks) {
#if HOTLOOP_X86_BYTES >= 64
      HOTLOOP_ON_512(mask_blend, (mask, b, a))
      const auto x = reinterpret<__m512i>(b);
      const auto y = reinterpret<__m512i>(a);
      if constexpr (sizeof(T) == 1) return reinterpret<Vector>(_mm512_mask_blend_epi8(mask, x, y));
      if constexpr (sizeof(T) == 2) return reinterpret<Vector>(_mm512_mask_blend_epi16(mask, x, y));
      if constexpr (sizeof(T) == 4) return reinterpret<Vector>(_mm512_mask_blend_epi32(mask, x, y));
      return reinterpret<Vector>(_mm512_mask_blend_epi64(static_cast<__mmask8>(mask), x, y));
#endif
    } else {
      HOTLOOP_ON_256(blendv, (b, a, reinterpret<Vector>(mask)))
      return reinterpret<Vector>((reinterpret<Integers>(a) & mask) | (reinterpret<Integers>(b) & ~mask));
    }
  }

  HOTLOOP_INLINE static Vector min(Vector a, Vector b) {
    HOTLOOP_ON_X86(min, (a, b))
    return a < b ? a : b;
  }

  HOTLOOP_INLINE static Vector max(Vector a, Vector b) {
    HOTLOOP_ON_X86(max, (a, b))
    return a > b ? a : b;
  }

  HOTLOOP_INLINE static Vector sqrt(Vector a) {
    HOTLOOP_ON_X86(sqrt, (a))
    for (int lane = 0; lane < W; ++lane) a[lane] = std::sqrt(a[lane]);
    return a;
  }

  HOTLOOP_INLINE static Vector fma(Vector a, Vector b, Vector c) {
    if constexpr (has_fma && std::is_floating_point_v<T>) {
#if HOTLOOP_X86_BYTES >= 32
      HOTLOOP_ON_X86(fmadd, (a, b, c))
#endif
      for (int lane = 0; lane < W; ++lane) a[lane] = std::fma(a[lane], b[lane], c[lane]);
      return a;
    }
    return a * b + c;
  }

  template <Rounding Mode>
  HOTLOOP_INLINE static Vector round(Vector a) {
    [[maybe_unused]] constexpr int control = static_cast<int>(Mode) | 8;  // 8: raise no exception
    HOTLOOP_ON_512(roundscale, (a, control))
    HOTLOOP_ON_256(round, (a, control))
    for (int lane = 0; lane < W; ++lane) a[lane] = round_scalar<Mode>(a[lane]);
    return a;
  }

  // Lane i of the result is lane Pick::at(i) of a and b laid end to end.
  template <class Pick>
  HOTLOOP_INLINE static Vector shuffle(Vector a, Vector b) {
    return shuffle_lanes<Pick>(a, b, std::make_integer_sequence<int, W>());
  }

 private:
  // SSE2 cannot compare 64-bit integers, and GCC 12 crashes when it folds such masks into comparisons.
  HOTLOOP_INLINE static Integers settled(Integers mask) {
#if HOTLOOP_X86_BYTES == 16
    if constexpr (sizeof(T) == 8 && bytes == 16) asm("" : "+x"(mask));
#endif
    return mask;
  }

  template <int... Lane>
  HOTLOOP_INLINE static Vector repeat(T value, std::integer_sequence<int, Lane...> /*lanes*/) {
    return Vector{(static_cast<void>(Lane), value)...};
  }

  template <int... Lane>
  HOTLOOP_INLINE static Integers spread(std::uint64_t bits, std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr int lane_bits = 8 * sizeof(T);
    const Integers parts{static_cast<Signed>(bits >> (Lane / lane_bits * lane_bits))...};
    const Integers own_bit{static_cast<Signed>(std::uint64_t{1} << (Lane % lane_bits))...};
    return settled(reinterpret<Integers>((parts & own_bit) == own_bit));
  }

  template <class Pick, int... Lane>
  HOTLOOP_INLINE static Vector shuffle_lanes(Vector a, Vector b,
                                             std::integer_sequence<int, Lane...> /*lanes*/) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick::at(Lane)...);
#else
    const Integers picks{static_cast<Signed>(Pick::at(Lane))...};
    return __builtin_shuffle(a, b, picks);
#endif
  }

#if HOTLOOP_X86_BYTES >= 64
  HOTLOOP_INLINE static std::uint64_t first_bytes(int count) {
    return _bzhi_u64(~std::uint64_t{0}, count * sizeof(T));
  }

  template <int FloatPredicate, int Predicate>
  HOTLOOP_INLINE static Mask compare_to_bits(Vector a, Vector b) {
    if constexpr (std::is_same_v<T, float>) return _mm512_cmp_ps_mask(a, b, FloatPredicate);
    if constexpr (std::is_same_v<T, double>) return _mm512_cmp_pd_mask(a, b, FloatPredicate);
    const auto x = reinterpret<__m512i>(a);
    const auto y = reinterpret<__m512i>(b);
    if constexpr (std::is_signed_v<T>) {
      if constexpr (sizeof(T) == 1) return _mm512_cmp_epi8_mask(x, y, Predicate);
      if constexpr (sizeof(T) == 2) return _mm512_cmp_epi16_mask(x, y, Predicate);
      if constexpr (sizeof(T) == 4) return _mm512_cmp_epi32_mask(x, y, Predicate);
      return _mm512_cmp_epi64_mask(x, y, Predicate);
    }
    if constexpr (sizeof(T) == 1) return _mm512_cmp_epu8_mask(x, y, Predicate);
    if constexpr (sizeof(T) == 2) return _mm512_cmp_epu16_mask(x, y, Predicate);
    if constexpr (sizeof(T) == 4) return _mm512_cmp_epu32_mask(x, y, Predicate);
    return _mm512_cmp_epu64_mask(x, y, Predicate);
  }
#elif HOTLOOP_X86_BYTES >= 32
  HOTLOOP_INLINE static __m256i first_words(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * static_cast<int>(sizeof(T) / 4)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif
};

#endif  // !__CUDA_ARCH__

}  // namespace detail
}  // namespace hotloop
