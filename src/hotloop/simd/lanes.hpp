#pragma once

// Lanes<T, N> is N numbers that act as one, so that a formula written once reads like the paper and runs on
// vector registers on a CPU and on scalars on a GPU. Each lane's result is that of the same operation on
// one T, whatever N is. Functions of lanes are found by argument, so call them unqualified; any argument
// but one may be a plain number.
//
// Lanes are for local variables and scratch memory. nvcc lays them out differently on the host and the
// device, so they must not be members of a functor.
#include <limits>

#include "hotloop/simd/registers.hpp"

// Evaluates an expression for each i below `count`. With a loop, GCC keeps the registers in memory until its
// late passes unroll it, and a kernel takes twice as long to compile.
#ifdef __CUDACC__
#define HOTLOOP_EACH(count, ...) HOTLOOP_UNROLL for (int i = 0; i < (count); ++i) __VA_ARGS__
#else
#define HOTLOOP_EACH(count, ...)                                                                           \
  [&]<int... i>(std::integer_sequence<int, i...> /*each*/) HOTLOOP_INLINE_LAMBDA { ((__VA_ARGS__), ...); } \
  (std::make_integer_sequence<int, (count)>())
#endif

// The body of a function whose result is `expression` for each register i.
#define HOTLOOP_RETURN_EACH(Result, expression)                   \
  Result result;                                                  \
  HOTLOOP_EACH(Result::registers, result.part[i] = (expression)); \
  return result

namespace hotloop {

// One truth value for each lane of a Lanes<T, N>. Masks of different T mix freely, for N up to 64.
template <class T, int N>
struct Mask {
  static constexpr int size = N;
  static constexpr int width = detail::width_of<T, N>;
  static constexpr int registers = N / width;
  using Register = detail::Register<T, width>;

  typename Register::Mask part[registers];

  Mask() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  template <class Bool, std::enable_if_t<std::is_same_v<Bool, bool>, int> = 0>
  HOTLOOP_INLINE Mask(Bool value) {
    const auto each = Register::from_bits(value ? ~std::uint64_t{0} : 0);
    HOTLOOP_EACH(registers, part[i] = each);
  }
  template <class U>
  HOTLOOP_INLINE Mask(const Mask<U, N>& other) {
    if constexpr (std::is_same_v<typename Register::Mask, typename Mask<U, N>::Register::Mask> &&
                  width == Mask<U, N>::width) {
      HOTLOOP_EACH(registers, part[i] = other.part[i]);
    } else {
      *this = from_bits(other.bits());
    }
  }
  // NOLINTEND(google-explicit-constructor)

  // Lane 0 is the lowest bit.
  HOTLOOP_INLINE static Mask from_bits(std::uint64_t bits) {
    static_assert(N <= 64);
    HOTLOOP_RETURN_EACH(Mask, Register::from_bits(bits >> (i * width)));
  }
  [[nodiscard]] HOTLOOP_INLINE std::uint64_t bits() const {
    static_assert(N <= 64);
    std::uint64_t result = 0;
    HOTLOOP_EACH(registers, result |= Register::to_bits(part[i]) << (i * width));
    return result;
  }

  // True in the lanes below `count`: the tail of a loop.
  HOTLOOP_INLINE static Mask first(std::int64_t count) {
    HOTLOOP_RETURN_EACH(Mask, Register::from_bits(low_bits(count - std::int64_t{i} * width)));
  }

  HOTLOOP_INLINE bool operator[](int lane) const {
    return ((Register::to_bits(part[lane / width]) >> (lane % width)) & 1) != 0;
  }

  HOTLOOP_INLINE friend Mask operator!(const Mask& a) {
    HOTLOOP_RETURN_EACH(Mask, Register::invert(a.part[i]));
  }

#define HOTLOOP_MASK_OPERATOR(op)                                                              \
  HOTLOOP_INLINE Mask operator op(const Mask& other) const {                                   \
    HOTLOOP_RETURN_EACH(Mask, static_cast<typename Register::Mask>(part[i] op other.part[i])); \
  }                                                                                            \
  template <class Bool, std::enable_if_t<std::is_same_v<Bool, bool>, int> = 0>                 \
  HOTLOOP_INLINE friend Mask operator op(Bool a, const Mask& b) {                              \
    return b op a;                                                                             \
  }                                                                                            \
  HOTLOOP_INLINE Mask& operator op##=(const Mask& other) { return *this = *this op other; }
  HOTLOOP_MASK_OPERATOR(&)
  HOTLOOP_MASK_OPERATOR(|)
  HOTLOOP_MASK_OPERATOR(^)
#undef HOTLOOP_MASK_OPERATOR

  HOTLOOP_INLINE friend bool any(const Mask& mask) {
    typename Register::Mask merged = mask.part[0];
    HOTLOOP_EACH(registers - 1, merged |= mask.part[i + 1]);
    return Register::to_bits(merged) != 0;
  }
  HOTLOOP_INLINE friend bool none(const Mask& mask) { return !any(mask); }
  HOTLOOP_INLINE friend bool all(const Mask& mask) { return !any(!mask); }

 private:
  HOTLOOP_INLINE static std::uint64_t low_bits(std::int64_t count) {
    if (count >= 64) return ~std::uint64_t{0};
    return count <= 0 ? 0 : (std::uint64_t{1} << count) - 1;
  }
};

template <class T, int N>
struct Lanes {
  static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>,
                "lanes hold numbers; use uint8 for bool");
  using value_type = T;
  using mask_type = Mask<T, N>;
  static constexpr int size = N;
  static constexpr int width = detail::width_of<T, N>;
  static constexpr int registers = N / width;
  using Register = detail::Register<T, width>;
  using Vector = typename Register::Vector;

  Vector part[registers];

  Lanes() = default;
  // The same number in every lane. Integer lanes take no fraction.
  template <class U, std::enable_if_t<std::is_integral_v<U> ||
                                          (std::is_floating_point_v<U> && std::is_floating_point_v<T>),
                                      int> = 0>
  HOTLOOP_INLINE Lanes(U value) {  // NOLINT(google-explicit-constructor)
    const Vector each = Register::broadcast(static_cast<T>(value));
    HOTLOOP_EACH(registers, part[i] = each);
  }

  // The lanes lane_value(0), lane_value(1) and so on, one at a time.
  template <class Generator>
  HOTLOOP_INLINE static Lanes generate(const Generator& lane_value) {
    if constexpr (width > 1 && N <= 16) {
      // A load cannot be forwarded from several stores, so these are put together in registers.
      HOTLOOP_RETURN_EACH(Lanes,
                          generate_register(lane_value, i * width, std::make_integer_sequence<int, width>()));
    } else {
      T values[N];
      for (int lane = 0; lane < N; ++lane) values[lane] = static_cast<T>(lane_value(lane));
      return load(values);
    }
  }
  // 0, 1, 2 and so on.
  HOTLOOP_INLINE static Lanes iota() {
    T values[N];
    HOTLOOP_UNROLL for (int lane = 0; lane < N; ++lane) values[lane] = static_cast<T>(lane);
    return load(values);
  }

  HOTLOOP_INLINE T operator[](int lane) const { return Register::get(part[lane / width], lane % width); }

  // The forms with a `count` touch only that many elements, at most N, and give 0 in the other lanes.
  HOTLOOP_INLINE static Lanes load(const T* from) {
    HOTLOOP_RETURN_EACH(Lanes, Register::load(from + i * width));
  }
  HOTLOOP_INLINE static Lanes load(const T* from, std::int64_t count) {
    if (count >= N) return load(from);
    HOTLOOP_RETURN_EACH(Lanes, Register::load_first(from + i * width, share_of(count, i)));
  }
  // For lanes that several operations use. GCC would have each of them read the memory again, which is slow
  // where a register straddles two cache lines.
  HOTLOOP_INLINE static Lanes load_once(const T* from) {
    HOTLOOP_RETURN_EACH(Lanes, held_in_register(Register::load(from + i * width)));
  }
  // From a multiple of 16 bytes, which lets a GPU fetch several lanes in one instruction.
  HOTLOOP_INLINE static Lanes load_aligned(const T* from) {
    if constexpr (width == 1 && sizeof(T) * N % 16 == 0) {
      struct alignas(16) Block {
        T values[N];
      };
      const Block block = *reinterpret_cast<const Block*>(from);
      return load(block.values);
    }
    return load(from);
  }
  HOTLOOP_INLINE static Lanes load_strided(const T* from, std::int64_t stride, std::int64_t count = N) {
    if (count >= N) return generate([&](int lane) { return from[lane * stride]; });
    return generate([&](int lane) { return lane < count ? from[lane * stride] : T{}; });
  }
  template <class I>
  HOTLOOP_INLINE static Lanes gather(const T* from, const Lanes<I, N>& offsets) {
    I at[N];
    offsets.store(at);
    return generate([&](int lane) { return from[at[lane]]; });
  }

  HOTLOOP_INLINE void store(T* to) const {
    HOTLOOP_EACH(registers, Register::store(to + i * width, part[i]));
  }
  HOTLOOP_INLINE void store(T* to, std::int64_t count) const {
    if (count >= N) return store(to);
    HOTLOOP_EACH(registers, Register::store_first(to + i * width, part[i], share_of(count, i)));
  }
  // To a multiple of 16 bytes, as for load_aligned.
  HOTLOOP_INLINE void store_aligned(T* to) const {
    if constexpr (width == 1 && sizeof(T) * N % 16 == 0) {
      struct alignas(16) Block {
        T values[N];
      } block;
      store(block.values);
      *reinterpret_cast<Block*>(to) = block;
    } else {
      store(to);
    }
  }
  // Past the caches, to a multiple of register_bytes. Call finish_streaming() before the work item ends.
  HOTLOOP_INLINE void store_streaming(T* to) const {
    HOTLOOP_EACH(registers, Register::store_streaming(to + i * width, part[i]));
  }

#define HOTLOOP_LANE_OPERATOR(op)                                            \
  HOTLOOP_INLINE friend Lanes operator op(const Lanes& a, const Lanes& b) {  \
    HOTLOOP_RETURN_EACH(Lanes, static_cast<Vector>(a.part[i] op b.part[i])); \
  }                                                                          \
  HOTLOOP_INLINE Lanes& operator op##=(const Lanes& other) { return *this = *this op other; }
  HOTLOOP_LANE_OPERATOR(+)
  HOTLOOP_LANE_OPERATOR(-)
  HOTLOOP_LANE_OPERATOR(*)
  HOTLOOP_LANE_OPERATOR(/)
  HOTLOOP_LANE_OPERATOR(%)
  HOTLOOP_LANE_OPERATOR(&)
  HOTLOOP_LANE_OPERATOR(|)
  HOTLOOP_LANE_OPERATOR(^)
  HOTLOOP_LANE_OPERATOR(<<)
  HOTLOOP_LANE_OPERATOR(>>)
#undef HOTLOOP_LANE_OPERATOR
  HOTLOOP_INLINE Lanes operator-() const { HOTLOOP_RETURN_EACH(Lanes, static_cast<Vector>(-part[i])); }
  HOTLOOP_INLINE Lanes operator~() const { HOTLOOP_RETURN_EACH(Lanes, static_cast<Vector>(~part[i])); }

#define HOTLOOP_LANE_FUNCTION(Result, name, expression)               \
  HOTLOOP_INLINE friend Result name(const Lanes& a, const Lanes& b) { \
    HOTLOOP_RETURN_EACH(Result, expression);                          \
  }
  HOTLOOP_LANE_FUNCTION(mask_type, operator==, Register::equal(a.part[i], b.part[i]))
  HOTLOOP_LANE_FUNCTION(mask_type, operator!=, Register::not_equal(a.part[i], b.part[i]))
  HOTLOOP_LANE_FUNCTION(mask_type, operator<, Register::less(a.part[i], b.part[i]))
  HOTLOOP_LANE_FUNCTION(mask_type, operator>, Register::less(b.part[i], a.part[i]))
  HOTLOOP_LANE_FUNCTION(mask_type, operator<=, Register::less_equal(a.part[i], b.part[i]))
  HOTLOOP_LANE_FUNCTION(mask_type, operator>=, Register::less_equal(b.part[i], a.part[i]))
  // These give b on a tie or if either is NaN: max(0, x) keeps a NaN in x, and max(x, 0) drops it.
  HOTLOOP_LANE_FUNCTION(Lanes, min, Register::min(a.part[i], b.part[i]))
  HOTLOOP_LANE_FUNCTION(Lanes, max, Register::max(a.part[i], b.part[i]))
#undef HOTLOOP_LANE_FUNCTION

  // a * b + c, with one rounding where the hardware has the instruction.
  HOTLOOP_INLINE friend Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
    HOTLOOP_RETURN_EACH(Lanes, Register::fma(a.part[i], b.part[i], c.part[i]));
  }

  HOTLOOP_INLINE friend Lanes select(const mask_type& mask, const Lanes& a, const Lanes& b) {
    HOTLOOP_RETURN_EACH(Lanes, Register::select(mask.part[i], a.part[i], b.part[i]));
  }

 private:
  HOTLOOP_INLINE static Vector held_in_register(Vector vector) {
#if HOTLOOP_X86_BYTES >= 32 && !defined(__CUDACC__)
    if constexpr (sizeof(Vector) >= 32) asm("" : "+v"(vector));
#endif
    return vector;
  }

  template <class Generator, int... Lane>
  HOTLOOP_INLINE static Vector generate_register(const Generator& lane_value, int first,
                                                 std::integer_sequence<int, Lane...> /*lanes*/) {
    return Vector{static_cast<T>(lane_value(first + Lane))...};
  }

  HOTLOOP_INLINE static int share_of(std::int64_t count, int i) {
    const int rest = static_cast<int>(count) - i * width;
    return rest < 0 ? 0 : (rest < width ? rest : width);
  }
};

// Between two plain numbers: the result has the lanes of the mask.
template <class T, int N, class A, class B>
requires(std::is_arithmetic_v<A>&& std::is_arithmetic_v<B>)
    HOTLOOP_INLINE Lanes<T, N> select(const Mask<T, N>& mask, A a, B b) {
  return select(mask, Lanes<T, N>(a), Lanes<T, N>(b));
}

// A condition that is the same in all lanes.
HOTLOOP_INLINE bool any(bool value) { return value; }
HOTLOOP_INLINE bool all(bool value) { return value; }
HOTLOOP_INLINE bool none(bool value) { return !value; }

// static_cast in each lane. Floats that do not fit an integer type give an unspecified value.
template <class To, class T, int N>
HOTLOOP_INLINE Lanes<To, N> cast(const Lanes<T, N>& x) {
  using Result = Lanes<To, N>;
  if constexpr (std::is_same_v<To, T>) {
    return x;
  } else if constexpr (std::is_integral_v<T> && sizeof(To) > 2 * sizeof(T)) {
    // GCC 12 converts one lane at a time if the width more than doubles or halves.
    using Twice = detail::Unsigned<2 * sizeof(T)>;
    return cast<To>(cast<std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Twice>, Twice>>(x));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) > 2 * sizeof(To)) {
    return cast<To>(cast<detail::Unsigned<sizeof(T) / 2>>(x));
  } else if constexpr (Result::width == Lanes<T, N>::width) {
    HOTLOOP_RETURN_EACH(Result, (Lanes<T, N>::Register::template convert<To>(x.part[i])));
  } else {
    // One register of the narrower type is several of the wider one.
    constexpr int width = Result::width > Lanes<T, N>::width ? Result::width : Lanes<T, N>::width;
    using Wide = detail::Register<T, width>;
    Result result;
    HOTLOOP_UNROLL for (int lane = 0; lane < N; lane += width) {
      typename Wide::Vector from;
      __builtin_memcpy(&from, x.part + lane / Lanes<T, N>::width, sizeof(from));
      const auto to = Wide::template convert<To>(from);
      __builtin_memcpy(result.part + lane / Result::width, &to, sizeof(to));
    }
    return result;
  }
}

// The same bits as another type of the same size.
template <class To, class T, int N>
HOTLOOP_INLINE Lanes<To, N> reinterpret_as(const Lanes<T, N>& x) {
  using Result = Lanes<To, N>;
  HOTLOOP_RETURN_EACH(Result, detail::reinterpret<typename Result::Vector>(x.part[i]));
}

HOTLOOP_INLINE void finish_streaming() {
#if HOTLOOP_X86_BYTES > 0
  _mm_sfence();
#endif
}

// A hint that `address` will be read soon. It need not be valid.
HOTLOOP_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(address);
#endif
}

}  // namespace hotloop
