#pragma once

// The operations that move numbers between lanes.
#include "hotloop/simd/lanes.hpp"

namespace hotloop {
namespace detail {

template <int Distance>
struct Partner {
  static constexpr int at(int lane) { return lane ^ Distance; }
};

// Two registers swap their off-diagonal blocks of `Distance` lanes.
template <int Width, int Distance, bool Upper>
struct BlockSwap {
  static constexpr int at(int lane) {
    return ((lane & Distance) != 0 ? Width + lane - Distance : lane) + (Upper ? Distance : 0);
  }
};

template <int Distance, class L, class Combine>
HOTLOOP_INLINE typename L::value_type fold_register(const L& x, const Combine& combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    L partner;
    partner.part[0] = L::Register::template shuffle<Partner<Distance>>(x.part[0], x.part[0]);
    return fold_register<Distance / 2>(combine(x, partner), combine);
  }
}

template <class T, int N, class Combine>
HOTLOOP_INLINE T fold_lanes(const Lanes<T, N>& x, const Combine& combine) {
  using One = Lanes<T, Lanes<T, N>::width>;
  One total;
  total.part[0] = x.part[0];
  HOTLOOP_UNROLL for (int i = 1; i < Lanes<T, N>::registers; ++i) {
    One next;
    next.part[0] = x.part[i];
    total = combine(total, next);
  }
  return fold_register<One::width / 2>(total, combine);
}

template <int Distance, class L>
HOTLOOP_INLINE void swap_blocks(L* rows) {
  if constexpr (Distance > 0) {
    HOTLOOP_UNROLL for (int row = 0; row < L::size; ++row) {
      if ((row & Distance) != 0) continue;
      const auto a = rows[row].part[0];
      const auto b = rows[row + Distance].part[0];
      rows[row].part[0] = L::Register::template shuffle<BlockSwap<L::size, Distance, false>>(a, b);
      rows[row + Distance].part[0] = L::Register::template shuffle<BlockSwap<L::size, Distance, true>>(a, b);
    }
    swap_blocks<Distance / 2>(rows);
  }
}

}  // namespace detail

// The order of the additions is fixed for a given N and variant.
template <class T, int N>
HOTLOOP_INLINE T horizontal_sum(const Lanes<T, N>& x) {
  return detail::fold_lanes(x, [](const auto& a, const auto& b) { return a + b; });
}

// For lanes without NaN.
template <class T, int N>
HOTLOOP_INLINE T horizontal_min(const Lanes<T, N>& x) {
  return detail::fold_lanes(x, [](const auto& a, const auto& b) { return min(a, b); });
}

template <class T, int N>
HOTLOOP_INLINE T horizontal_max(const Lanes<T, N>& x) {
  return detail::fold_lanes(x, [](const auto& a, const auto& b) { return max(a, b); });
}

// The elements of a table that `lookup` may read, however short the table is.
template <class T>
inline constexpr int lookup_room = 4 * register_lanes<T>;

// table[at[lane]] in each lane. A table of up to `lookup_room` elements is permuted in registers, which is
// several times faster than a gather.
template <int N, class T, class I>
HOTLOOP_INLINE Lanes<T, N> lookup(const T* table, [[maybe_unused]] int size, const I* at) {
  static_assert(std::is_signed_v<I> && sizeof(I) == sizeof(T));
  using L = Lanes<T, N>;
#if HOTLOOP_X86_BYTES >= 32 && !defined(__clang__)
  if constexpr (N == register_lanes<T>) {
    const auto picks = Lanes<I, N>::load(at);
    const auto from_two = [&](const T* pair) {
      HOTLOOP_RETURN_EACH(L,
                          __builtin_shuffle(L::load(pair).part[i], L::load(pair + N).part[i], picks.part[i]));
    };
    if (size <= 2 * N) return from_two(table);
    if (size <= 4 * N) return select(Mask<T, N>(picks < 2 * N), from_two(table), from_two(table + 2 * N));
  }
#endif
  return L::generate([&](int lane) { return table[at[lane]]; });
}

// Transposes a square in place. It is fast when a row is one register.
template <class T, int N>
HOTLOOP_INLINE void transpose(Lanes<T, N> (&rows)[N]) {
  if constexpr (Lanes<T, N>::registers == 1) {
    detail::swap_blocks<N / 2>(rows);
  } else {
    T square[N * N];
    for (int row = 0; row < N; ++row) rows[row].store(square + row * N);
    for (int row = 0; row < N; ++row) rows[row] = Lanes<T, N>::load_strided(square + row, N);
  }
}

}  // namespace hotloop
