#pragma once

// What a reduction knows of some of its terms, and how that becomes a result.
#include "hotloop/array/binned_sum.hpp"
#include "hotloop/array/detail/reduction_plan.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::detail {

template <int N>
using Words = Lanes<std::int64_t, N>;

// The partial result of one chunk in each lane. Its words are, by family:
//   float_sum    the bits of a double, those of its rounding error, and the number of NaNs skipped
//   integer_sum  the low and the high half of 128 bits
//   extreme      the highest key, and the first index that has it
template <int N>
struct Partial {
  Words<N> word[partial_words];
};

// A total joins the partials of one result. No total depends on their order, so any reducer may add them.
struct FloatTotal {
  static constexpr Family family = Family::float_sum;
  BinnedSum sum;
  std::int64_t skipped = 0;

  HOTLOOP_INLINE static FloatTotal of(const Partial<1>& partial) {
    const double error = reinterpret_as<double>(partial.word[1])[0];
    FloatTotal total{BinnedSum(reinterpret_as<double>(partial.word[0])[0]), partial.word[2][0]};
    if (error != 0 && std::isfinite(error)) total.sum += BinnedSum(error);
    return total;
  }
  HOTLOOP_INLINE void operator+=(const FloatTotal& other) {
    sum += other.sum;
    skipped += other.skipped;
  }
  [[nodiscard]] HOTLOOP_INLINE Partial<1> partial() const {
    return {{reinterpret_as<std::int64_t>(Lanes<double, 1>(sum.value())), 0, skipped}};
  }
};

struct IntegerTotal {
  static constexpr Family family = Family::integer_sum;
  std::uint64_t low = 0;
  std::int64_t high = 0;

  HOTLOOP_INLINE static IntegerTotal of(const Partial<1>& partial) {
    return {static_cast<std::uint64_t>(partial.word[0][0]), partial.word[1][0]};
  }
  HOTLOOP_INLINE void operator+=(const IntegerTotal& other) {
    low += other.low;
    high += other.high + (low < other.low ? 1 : 0);
  }
  [[nodiscard]] HOTLOOP_INLINE Partial<1> partial() const { return {{low, high, 0}}; }
};

struct ExtremeTotal {
  static constexpr Family family = Family::extreme;
  std::int64_t key = INT64_MIN, index = INT64_MAX;

  HOTLOOP_INLINE static ExtremeTotal of(const Partial<1>& partial) {
    return {partial.word[0][0], partial.word[1][0]};
  }
  HOTLOOP_INLINE void operator+=(const ExtremeTotal& other) {
    if (other.key > key || (other.key == key && other.index < index)) *this = other;
  }
  [[nodiscard]] HOTLOOP_INLINE Partial<1> partial() const { return {{key, index, 0}}; }
};

// Calls `body` with the family's total of no terms.
template <class Body>
auto visit_total(Family family, const Body& body) {
  if (family == Family::float_sum) return body(FloatTotal());
  return family == Family::integer_sum ? body(IntegerTotal()) : body(ExtremeTotal());
}

// Floats compare as these signed integers do. It is its own inverse.
template <class Key, int N>
HOTLOOP_INLINE Lanes<Key, N> ordered_bits(const Lanes<Key, N>& bits) {
  return bits ^ ((bits >> (8 * sizeof(Key) - 1)) & std::numeric_limits<Key>::max());
}

// Stores the elements that the keys stand for. For floats, the highest and the lowest key are both NaNs.
template <class Key, int N>
HOTLOOP_INLINE void store_keys(const Operation& operation, const Lanes<Key, N>& keys, void* to, int count) {
  auto bits = keys ^ operation.flip;
  if (sizeof(Key) >= 4 && operation.is_floating) bits = ordered_bits(bits);
  bits.store(static_cast<Key*>(to), count);
}

// Stores the first `count` lanes as results. The elements that were reduced are `Bytes` wide.
template <Family Kind, int Bytes, int N>
HOTLOOP_INLINE void store_results(const Operation& operation, const Partial<N>& partial, void* to,
                                  int count) {
  const auto& [first, second, skipped] = partial.word;
  const auto report = [&](const Mask<std::int64_t, N>& failed) HOTLOOP_INLINE_LAMBDA {
    if (operation.failure != nullptr && any(failed & Mask<std::int64_t, N>::first(count)))
      *operation.failure = 1;
  };
  if constexpr (Kind == Family::float_sum) {
    using Float = std::conditional_t<Bytes == 4, float, double>;
    const auto sum = reinterpret_as<double>(first);
    const auto error = reinterpret_as<double>(second);
    auto result = select(isfinite(error), sum + error, sum);
    if (operation.is_mean) result /= cast<double>(operation.terms - skipped);
    cast<Float>(result).store(static_cast<Float*>(to), count);
  } else if constexpr (Kind == Family::integer_sum) {
    const auto signed_excess = second + select(first < 0, 1, 0);
    if (operation.is_mean) {
      const auto sum = cast<double>(signed_excess) * 0x1p64 + cast<double>(first);
      return (sum / operation.terms).store(static_cast<double*>(to), count);
    }
    report((operation.is_unsigned ? second : signed_excess) != 0);
    first.store(static_cast<std::int64_t*>(to), count);
  } else if (operation.is_index) {
    report(first == operation.nan_key);
    second.store(static_cast<std::int64_t*>(to), count);
  } else {
    store_keys(operation, cast<std::make_signed_t<Unsigned<Bytes>>>(first), to, count);
  }
}

}  // namespace hotloop::detail
