#pragma once

// What the code of a whole function computes with, besides formula/operations.hpp. As there, no operation may
// trap, since it may be done ahead of the test that guards it.
#include <bit>
#include <cmath>

#include "hotloop/formula/jit/run.hpp"
#include "hotloop/formula/operations.hpp"

// On plain numbers, which compile far sooner than lanes of one. Math functions are the C library's.
namespace hotloop::formula::one {

using op::Integer;
using Unsigned = std::uint64_t;

#define HOTLOOP_WRAPPING(name, fits, builtin)         \
  HOTLOOP_INLINE Integer name(Integer a, Integer b) { \
    Integer result = 0;                               \
    builtin(a, b, &result);                           \
    return result;                                    \
  }                                                   \
  HOTLOOP_INLINE bool fits(Integer a, Integer b) {    \
    Integer result = 0;                               \
    return !builtin(a, b, &result);                   \
  }
HOTLOOP_WRAPPING(wrapping_add, sum_fits, __builtin_add_overflow)
HOTLOOP_WRAPPING(wrapping_subtract, difference_fits, __builtin_sub_overflow)
#undef HOTLOOP_WRAPPING

HOTLOOP_INLINE Integer wrapping_multiply(Integer a, Integer b) { return Integer(Unsigned(a) * Unsigned(b)); }
HOTLOOP_INLINE bool product_fits(Integer a, Integer b) { return !__builtin_mul_overflow(a, b, &a); }

HOTLOOP_INLINE bool is_below(Integer a, Integer end) { return Unsigned(a) < Unsigned(end); }
HOTLOOP_INLINE Integer from_end(Integer index, Integer length) {
  return __builtin_expect_with_probability(index < 0 ? 1 : 0, 1, 0.001) != 0 ? index + length : index;
}
HOTLOOP_INLINE Integer offset(Integer address, Integer index, Integer stride) {
  return Integer(Unsigned(address) + Unsigned(index) * Unsigned(stride));
}
HOTLOOP_INLINE Integer same_extent(Integer a, Integer b) { return a == b ? 1 : 0; }
HOTLOOP_INLINE Integer rebased(Integer address, Integer /*identity*/) { return address; }
inline Integer data_of(Integer block) { return jit::word_of(jit::block_at(block).data); }
HOTLOOP_INLINE Integer bits_of(double x) { return std::bit_cast<Integer>(x); }
HOTLOOP_INLINE double from_bits(Integer word) { return std::bit_cast<double>(word); }

HOTLOOP_INLINE Integer floor_divide(Integer a, Integer b) {
  return a >= 0 && b > 0 ? Integer(Unsigned(a) / Unsigned(b)) : op::floor_divide(a, b);
}
HOTLOOP_INLINE Integer modulo(Integer a, Integer b) {
  return wrapping_subtract(a, wrapping_multiply(floor_divide(a, b), b));
}
HOTLOOP_INLINE Integer unsigned_divide(Integer a, Integer b) {
  return b == 0 ? 0 : Integer(Unsigned(a) / Unsigned(b));
}
HOTLOOP_INLINE Integer unsigned_modulo(Integer a, Integer b) {
  return b == 0 ? 0 : Integer(Unsigned(a) % Unsigned(b));
}
HOTLOOP_INLINE Integer unsigned_shift(Integer a, Integer places) {
  return Integer(Unsigned(a) >> (places & 63));
}
HOTLOOP_INLINE double unsigned_to_real(Integer a) { return static_cast<double>(Unsigned(a)); }
// What does not fit gives the lowest int, as x86 does for NumPy.
HOTLOOP_INLINE Integer truncated(double x) {
  return std::abs(x) < 0x1p63 ? static_cast<Integer>(x) : INT64_MIN;
}
// The least int that is not below x.
HOTLOOP_INLINE Integer ceiling(double x) { return x >= 0x1p63 ? INT64_MAX : truncated(std::ceil(x)); }
HOTLOOP_INLINE Integer to_unsigned(double x) {
  return x >= 0x1p63 ? truncated(x - 0x1p63) ^ INT64_MIN : truncated(x);
}

// A number with the sign of n - x, even where n would round to x.
HOTLOOP_INLINE double difference(Integer n, double x) {
  const double rounded = static_cast<double>(n) - x;
  if (rounded != 0) [[likely]]
    return rounded;
  return x >= 0x1p63 ? -1 : static_cast<double>(n - static_cast<Integer>(x));
}

template <class T>
HOTLOOP_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
HOTLOOP_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

}  // namespace hotloop::formula::one

namespace hotloop::formula::op {

template <int N>
HOTLOOP_INLINE Integers<N> ramp(Integer first, Integer step) {
  return wrapping_add(Integers<N>(first), wrapping_multiply(Integers<N>::iota(), Integers<N>(step)));
}
template <int N>
HOTLOOP_INLINE Integers<N> from_end(const Integers<N>& index, const Integers<N>& length) {
  return select(index < 0, index + length, index);
}
template <int N>
HOTLOOP_INLINE Integers<N> offset(const Integers<N>& address, const Integers<N>& index,
                                  const Integers<N>& stride) {
  return wrapping_add(address, wrapping_multiply(index, stride));
}
template <int N>
HOTLOOP_INLINE Integers<N> bits_of(const Lanes<double, N>& x) {
  return reinterpret_as<Integer>(x);
}
template <int N>
HOTLOOP_INLINE Lanes<double, N> from_bits(const Integers<N>& words) {
  return reinterpret_as<double>(words);
}
template <int N>
HOTLOOP_INLINE Integers<N> unsigned_shift(const Integers<N>& a, const Integers<N>& places) {
  return reinterpret_as<Integer>(reinterpret_as<std::uint64_t>(a) >>
                                 reinterpret_as<std::uint64_t>(places & 63));
}

// Indexing the lanes themselves would keep them in memory throughout the loop before.
template <class T, int N>
HOTLOOP_INLINE T lane_of(const Lanes<T, N>& x, Integer lane) {
  T each[N];
  x.store(each);
  return each[lane];
}
template <class T, int N>
HOTLOOP_INLINE bool lane_of(const Mask<T, N>& x, Integer lane) {
  return (x.bits() >> lane & 1U) != 0;
}

template <class Action>
HOTLOOP_INLINE void for_each_lane(std::uint64_t lanes, const Action& action) {
  for (; lanes != 0; lanes &= lanes - 1) action(std::countr_zero(lanes));
}

template <class Result, class A, class B>
__attribute__((noinline, cold)) void signal(const jit::Run& run, int site, std::uint64_t lanes, Result result,
                                            A a, B b) {
  for_each_lane(lanes, [&](int lane) { run.signal(site, result[lane], a[lane], b[lane]); });
}

/// Elements that lie `step` bytes apart, or else anywhere. Lanes that are switched off touch no memory.
template <class T, int N>
struct Elements {
  using Stored = Lanes<T, N>;
  static constexpr Integer size = sizeof(T);

  HOTLOOP_INLINE static T& at(Integer address) { return *jit::memory_at<T>(address); }

  HOTLOOP_INLINE static Stored reversed(const Stored& x) {
    return Stored::generate([&](int lane) { return x[N - 1 - lane]; });
  }

  HOTLOOP_INLINE static Stored load(Integer address, Integer step) {
    if (step == size) return Stored::load(&at(address));
    if (__builtin_constant_p(step) && step == -size)
      return reversed(Stored::load(&at(address - (N - 1) * size)));
    return Stored::generate([&](int lane) { return at(address + lane * step); });
  }
  template <class M>
  HOTLOOP_INLINE static Stored load(const M& active, Integer address, Integer step) {
    return all(active) ? load(address, step) : load_some(active.bits(), ramp<N>(address, step));
  }
  template <class M>
  HOTLOOP_INLINE static Stored load(const M& active, const Integers<N>& addresses) {
    static constexpr T nothing{};
    Integer places[N];
    select(active, addresses, Integers<N>(jit::word_of(&nothing))).store(places);
    return Stored::generate([&](int lane) { return at(places[lane]); });
  }

  HOTLOOP_INLINE static void store(Integer address, Integer step, const Stored& values) {
    if (step == size) return values.store(&at(address));
    if (__builtin_constant_p(step) && step == -size)
      return reversed(values).store(&at(address - (N - 1) * size));
    T each[N];
    values.store(each);
    for (int lane = 0; lane < N; ++lane) at(address + lane * step) = each[lane];
  }
  template <class M>
  HOTLOOP_INLINE static void store(const M& active, Integer address, Integer step, const Stored& values) {
    all(active) ? store(address, step, values) : store(active, ramp<N>(address, step), values);
  }
  template <class M>
  HOTLOOP_INLINE static void store(const M& active, const Integers<N>& addresses, const Stored& values) {
    store_some(active.bits(), addresses, values);
  }

 private:
  __attribute__((noinline)) static Stored load_some(std::uint64_t lanes, Integers<N> addresses) {
    T values[N]{};
    for_each_lane(lanes, [&](int lane) { values[lane] = at(addresses[lane]); });
    return Stored::load(values);
  }
  __attribute__((noinline)) static void store_some(std::uint64_t lanes, Integers<N> addresses,
                                                   Stored values) {
    for_each_lane(lanes, [&](int lane) { at(addresses[lane]) = values[lane]; });
  }
};

}  // namespace hotloop::formula::op
