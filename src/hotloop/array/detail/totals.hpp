#pragma once

// What a reduction knows of part of its input, in a form that merges with the other parts unrounded.
#include "hotloop/array/detail/reduction_plan.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::detail {

template <int N>
using Words = Lanes<std::int64_t, N>;

// In each lane, by family:
//   float_sum    the bits of a double, those of its rounding error, and the number of NaNs skipped
//   integer_sum  the low and the high half of 128 bits
//   extreme      the highest key, and the first index that has it
template <int N>
struct Totals {
  Words<N> word[words_per_total];

  HOTLOOP_INLINE static Totals of_nothing(Family family) {
    const bool extreme = family == Family::extreme;
    return {{extreme ? INT64_MIN : 0, extreme ? INT64_MAX : 0, 0}};
  }
  HOTLOOP_INLINE static Totals load(const std::int64_t* from, Index word_stride, int count) {
    return {{Words<N>::load(from, count), Words<N>::load(from + word_stride, count),
             Words<N>::load(from + 2 * word_stride, count)}};
  }
  HOTLOOP_INLINE void store(std::int64_t* to, Index word_stride, int count) const {
    HOTLOOP_UNROLL for (int i = 0; i < words_per_total; ++i) word[i].store(to + i * word_stride, count);
  }
};

// Knuth's two-sum: `error` gains exactly what rounding takes from `sum`. Some of its subtractions are written
// as multiply-adds, which give the same bits and on some CPUs have units of their own.
template <int N>
HOTLOOP_INLINE void add_exactly(Lanes<double, N>& sum, Lanes<double, N>& error,
                                const Lanes<double, N>& term) {
  const auto rounded = sum + term;
  const auto added = rounded - sum;
  error += fma(fma(added, -1, rounded), -1, sum) + fma(added, -1, term);
  sum = rounded;
}

template <int N>
HOTLOOP_INLINE Totals<N> merged(Family family, const Totals<N>& a, const Totals<N>& b) {
  if (family == Family::float_sum) {
    auto sum = reinterpret_as<double>(a.word[0]);
    auto error = reinterpret_as<double>(a.word[1]) + reinterpret_as<double>(b.word[1]);
    add_exactly(sum, error, reinterpret_as<double>(b.word[0]));
    return {{reinterpret_as<std::int64_t>(sum), reinterpret_as<std::int64_t>(error), a.word[2] + b.word[2]}};
  }
  if (family == Family::integer_sum) {
    const auto before = reinterpret_as<std::uint64_t>(a.word[0]);
    const auto low = before + reinterpret_as<std::uint64_t>(b.word[0]);
    const auto carry = select(Mask<std::int64_t, N>(low < before), 1, 0);
    return {{reinterpret_as<std::int64_t>(low), a.word[1] + b.word[1] + carry, 0}};
  }
  const auto takes_b = (b.word[0] > a.word[0]) | ((b.word[0] == a.word[0]) & (b.word[1] < a.word[1]));
  return {{select(takes_b, b.word[0], a.word[0]), select(takes_b, b.word[1], a.word[1]), 0}};
}

template <Family Kind, int N>
HOTLOOP_INLINE Totals<1> merged_lanes(const Totals<N>& totals) {
  if constexpr (N == 1) {
    return totals;
  } else {
    Totals<N / 2> lower;
    Totals<N / 2> upper;
    HOTLOOP_UNROLL for (int i = 0; i < words_per_total; ++i) {
      std::int64_t lanes[N];
      totals.word[i].store(lanes);
      lower.word[i] = Words<N / 2>::load(lanes);
      upper.word[i] = Words<N / 2>::load(lanes + N / 2);
    }
    return merged_lanes<Kind>(merged(Kind, lower, upper));
  }
}

// Thread 0 gets the merged totals of all. `shared` has room for one from each thread.
template <class Group, int N>
HOTLOOP_INLINE void merge_over(const Group& group, Family family, Totals<N>& totals, std::int64_t* shared) {
  const Index stride = Index{N} * group.size();
  HOTLOOP_ROLLED for (int half = group.size() / 2; half > 0; half /= 2) {
    const int rank = group.rank();
    if (rank >= half && rank < 2 * half) totals.store(shared + rank * N, stride, N);
    group.barrier();
    if (rank < half) totals = merged(family, totals, Totals<N>::load(shared + (rank + half) * N, stride, N));
  }
}

// Floats compare as these signed integers do. It is its own inverse.
template <class Key, int N>
HOTLOOP_INLINE Lanes<Key, N> ordered_bits(const Lanes<Key, N>& bits) {
  return bits ^ ((bits >> (8 * sizeof(Key) - 1)) & std::numeric_limits<Key>::max());
}

template <class T, int N>
HOTLOOP_INLINE void store_float_sum(const Outcome& outcome, const Totals<N>& totals, void* to, int count) {
  const auto sum = reinterpret_as<double>(totals.word[0]);
  const auto error = reinterpret_as<double>(totals.word[1]);
  // An infinity makes its own rounding error NaN.
  auto result = select(isfinite(error), sum + error, sum);
  if (outcome.is_mean) result /= cast<double>(outcome.terms - totals.word[2]);
  cast<T>(result).store(static_cast<T*>(to), count);
}

template <int N>
HOTLOOP_INLINE void store_integer_sum(const Outcome& outcome, const Totals<N>& totals, void* to, int count) {
  const Words<N>& low = totals.word[0];
  const auto above_signed_low = totals.word[1] + select(low < 0, 1, 0);
  if (outcome.is_mean) {
    const auto sum = cast<double>(above_signed_low) * 0x1p64 + cast<double>(low);
    return (sum / outcome.terms).store(static_cast<double*>(to), count);
  }
  const auto excess = outcome.is_unsigned ? totals.word[1] : above_signed_low;
  if (outcome.failure != nullptr && any((excess != 0) & Mask<std::int64_t, N>::first(count)))
    *outcome.failure = 1;
  low.store(static_cast<std::int64_t*>(to), count);
}

template <class Key, int N>
HOTLOOP_INLINE void store_key(const Outcome& outcome, const Lanes<Key, N>& key, void* to, int count) {
  auto bits = key ^ outcome.flip;
  if constexpr (sizeof(Key) >= 4) {
    // The highest and the lowest key are both NaNs.
    if (outcome.is_floating) bits = ordered_bits(bits);
  }
  bits.store(static_cast<Key*>(to), count);
}

template <int N>
HOTLOOP_INLINE void store_index(const Outcome& outcome, const Totals<N>& totals, void* to, int count) {
  if (outcome.failure != nullptr &&
      any((totals.word[0] == outcome.nan_key) & Mask<std::int64_t, N>::first(count)))
    *outcome.failure = 1;
  totals.word[1].store(static_cast<std::int64_t*>(to), count);
}

template <int N>
HOTLOOP_INLINE void store_results(Family family, const Outcome& outcome, const Totals<N>& totals, void* to,
                                  int count) {
  if (family == Family::integer_sum) return store_integer_sum(outcome, totals, to, count);
  if (family == Family::float_sum) {
    if (outcome.input_bytes == 4) return store_float_sum<float>(outcome, totals, to, count);
    return store_float_sum<double>(outcome, totals, to, count);
  }
  if (outcome.is_index) return store_index(outcome, totals, to, count);
  switch (outcome.input_bytes) {
    case 1: return store_key(outcome, cast<std::int8_t>(totals.word[0]), to, count);
    case 2: return store_key(outcome, cast<std::int16_t>(totals.word[0]), to, count);
    case 4: return store_key(outcome, cast<std::int32_t>(totals.word[0]), to, count);
    default: return store_key(outcome, totals.word[0], to, count);
  }
}

}  // namespace hotloop::detail
