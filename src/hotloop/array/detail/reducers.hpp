#pragma once

// The innermost step of each reduction. A reducer turns packs of elements into terms, and adds those to a
// State in registers for at most one chunk; `place` counts the packs. partial() gives the State up lane by
// lane, and joined() as one for all the lanes of a group. copy() moves only the members in use.
// An Element is what lies in memory, and a Number what it stands for.
#include "hotloop/array/compensated_sum.hpp"
#include "hotloop/array/detail/partials.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::detail {

// As in NumPy, any byte but 0 is a true bool.
template <class T, int N>
HOTLOOP_INLINE Lanes<T, N> as_numbers(const Lanes<T, N>& elements, std::uint8_t highest_byte) {
  if constexpr (sizeof(T) == 1) {
    return reinterpret_as<T>(min(reinterpret_as<std::uint8_t>(elements), highest_byte));
  } else {
    return elements;
  }
}

template <int N>
HOTLOOP_INLINE CompensatedSum<double> sum_of_lanes(const Lanes<double, N>& sum,
                                                   const Lanes<double, N>& error) {
  if constexpr (N == 1) {
    return {sum[0], error[0]};
  } else {
    using Half = Lanes<double, N / 2>;
    double sums[N];
    double errors[N];
    sum.store(sums);
    error.store(errors);
    CompensatedSum<Half> lower{Half::load(sums), Half::load(errors)};
    lower += {Half::load(sums + N / 2), Half::load(errors + N / 2)};
    return sum_of_lanes(lower.sum, lower.error);
  }
}

// A double has 29 more bits than a float, so a chunk of floats needs no compensation.
template <class T, int N, bool SkipsNan>
struct FloatSum {
  static constexpr int lanes = N;
  static constexpr Family family = Family::float_sum;
  using Element = T;
  using Number = T;
  using Terms = Lanes<T, N>;
  using Count = std::make_signed_t<Unsigned<sizeof(T)>>;
  struct State {
    Lanes<double, N> sum, error;
    Lanes<Count, N> skipped;
  };

  HOTLOOP_INLINE explicit FloatSum(const Operation& /*operation*/) {}
  HOTLOOP_INLINE static Terms neutral() { return 0; }
  HOTLOOP_INLINE static Terms terms(const Lanes<T, N>& elements) { return elements; }
  HOTLOOP_INLINE static State start() { return {0, 0, 0}; }
  HOTLOOP_INLINE static void copy(const State& from, State& to) {
    to.sum = from.sum;
    if constexpr (sizeof(T) == 8) to.error = from.error;
    if constexpr (SkipsNan) to.skipped = from.skipped;
  }

  HOTLOOP_INLINE static void add(State& state, Terms terms, int /*place*/) {
    if constexpr (SkipsNan) {
      const auto missing = isnan(terms);
      state.skipped = select(Mask<Count, N>(missing), state.skipped + 1, state.skipped);
      terms = select(missing, 0, terms);
    }
    if constexpr (sizeof(T) == 8) {
      add_compensated(state.sum, state.error, terms);
    } else {
      state.sum += cast<double>(terms);
    }
  }

  HOTLOOP_INLINE static Partial<N> partial(const State& state) {
    return {{reinterpret_as<std::int64_t>(state.sum), reinterpret_as<std::int64_t>(state.error),
             cast<std::int64_t>(state.skipped)}};
  }
  template <class Group>
  HOTLOOP_INLINE static Partial<1> joined(const Group& group, const State& state) {
    const auto [sum, error] = sizeof(T) == 8 ? group.sum(sum_of_lanes(state.sum, state.error))
                                             : CompensatedSum<double>{group.sum(horizontal_sum(state.sum))};
    return FloatSum<T, 1, SkipsNan>::partial(
        {sum, error, SkipsNan ? group.sum(horizontal_sum(state.skipped)) : 0});
  }
};

// T is signed, and serves for the unsigned type too. A chunk is too short to overflow the wider lanes.
// 64-bit terms are summed twice: whole, which wraps, and their upper halves, which cannot.
template <class T, int N>
struct IntegerSum {
  static constexpr int lanes = N;
  static constexpr Family family = Family::integer_sum;
  using Element = T;
  using Number = T;
  using Wide = std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t>;
  using Terms = Lanes<Wide, N>;
  struct State {
    Lanes<Unsigned<sizeof(Wide)>, N> sum;
    Terms upper;
  };
  Wide value_bits;  // clears the sign extension of an unsigned type
  std::uint8_t highest_byte;

  HOTLOOP_INLINE explicit IntegerSum(const Operation& operation)
      : value_bits(operation.is_unsigned ? Wide{Unsigned < sizeof(T) == 8 ? 4 : sizeof(T) > (-1)} : -1),
        highest_byte(operation.highest_byte) {}
  HOTLOOP_INLINE static Terms neutral() { return 0; }
  [[nodiscard]] HOTLOOP_INLINE Terms terms(const Lanes<T, N>& elements) const {
    if constexpr (sizeof(T) == 8) {
      return elements;
    } else {
      return cast<Wide>(as_numbers(elements, highest_byte)) & value_bits;
    }
  }
  HOTLOOP_INLINE static State start() { return {0, 0}; }
  HOTLOOP_INLINE static void copy(const State& from, State& to) {
    to.sum = from.sum;
    if constexpr (sizeof(T) == 8) to.upper = from.upper;
  }

  HOTLOOP_INLINE void add(State& state, const Terms& terms, int /*place*/) const {
    state.sum += reinterpret_as<Unsigned<sizeof(Wide)>>(terms);
    if constexpr (sizeof(T) == 8) state.upper += (terms >> 32) & value_bits;
  }

  HOTLOOP_INLINE static Partial<N> partial(const State& state) {
    const Words<N> low = cast<std::int64_t>(reinterpret_as<Wide>(state.sum));
    if constexpr (sizeof(T) == 8) {
      const auto lower = state.sum - (reinterpret_as<std::uint64_t>(state.upper) << 32);
      return {{low, (state.upper + reinterpret_as<std::int64_t>(lower >> 32)) >> 32, 0}};
    } else {
      return {{low, low >> 63, 0}};
    }
  }
  template <class Group>
  HOTLOOP_INLINE static Partial<1> joined(const Group& group, const State& state) {
    if constexpr (sizeof(T) == 8) {
      return IntegerSum<T, 1>::partial(
          {group.sum(horizontal_sum(state.sum)), group.sum(horizontal_sum(state.upper))});
    } else {
      const std::int64_t sum = group.sum(horizontal_sum(partial(state).word[0]));
      return {{sum, sum >> 63, 0}};
    }
  }
};

// Finds the highest of signed integer keys. The operation's flip turns them round for a minimum and shifts
// unsigned ones into range, and its nan_key makes a NaN win or lose, so one kernel serves for them all.
template <class T, int N, bool WithIndex>
struct Extreme {
  static constexpr int lanes = N;
  static constexpr Family family = Family::extreme;
  static constexpr bool with_index = WithIndex;
  using Element = T;
  using Number = T;
  using Key = std::make_signed_t<Unsigned<sizeof(T)>>;
  using Place = std::conditional_t<sizeof(T) == 1, std::int16_t, Key>;
  using Terms = Lanes<Key, N>;
  struct State {
    Terms best;
    Lanes<Place, N> place;
  };
  Key flip, nan_key;
  T sign;  // -1 for a minimum of floats
  std::uint8_t highest_byte;

  HOTLOOP_INLINE explicit Extreme(const Operation& operation)
      : flip(static_cast<Key>(operation.flip)),
        nan_key(static_cast<Key>(operation.nan_key)),
        sign(flip < 0 ? -1 : 1),
        highest_byte(operation.highest_byte) {}
  HOTLOOP_INLINE static Terms neutral() { return std::numeric_limits<Key>::min(); }
  [[nodiscard]] HOTLOOP_INLINE Terms terms(const Lanes<T, N>& elements) const {
    if constexpr (std::is_floating_point_v<T>) {
      const Terms bits = reinterpret_as<Key>(elements);
      Terms keys = ordered_bits(bits) ^ flip;
      // The same without a 64-bit arithmetic shift, which AVX2 lacks.
      if constexpr (sizeof(T) == 8) keys = bits ^ select(bits < 0, flip ^ INT64_MAX, flip);
      // For an index, one operation turns the order round and makes -0.0 tie with 0.0.
      if constexpr (WithIndex) keys = ordered_bits(reinterpret_as<Key>(fma(elements, sign, 0)));
      return select(Mask<Key, N>(isnan(elements)), nan_key, keys);
    } else {
      return as_numbers(elements, highest_byte) ^ flip;
    }
  }
  HOTLOOP_INLINE static State start() { return {neutral(), 0}; }
  HOTLOOP_INLINE static void copy(const State& from, State& to) {
    to.best = from.best;
    if constexpr (WithIndex) to.place = from.place;
  }

  HOTLOOP_INLINE static void add(State& state, const Terms& keys, int place) {
    if constexpr (WithIndex) state.place = select(Mask<Place, N>(keys > state.best), place, state.place);
    state.best = max(keys, state.best);
  }

  // For bytes: whether a term has been met that no other can beat, which among bools is usual.
  [[nodiscard]] HOTLOOP_INLINE bool is_settled(const State& state) const {
    return any(state.best == (highest_byte == 1 ? flip | 1 : INT8_MAX));
  }

  // The index is the place that add() was given.
  HOTLOOP_INLINE static Partial<N> partial(const State& state) {
    return {{cast<std::int64_t>(state.best), cast<std::int64_t>(state.place), 0}};
  }
  template <class Group>
  HOTLOOP_INLINE static Partial<1> joined(const Group& group, const State& state) {
    const Key own_best = horizontal_max(state.best);
    const std::int64_t best = group.max(std::int64_t{own_best});
    if constexpr (!WithIndex) return {{best, 0, 0}};
    using Indices = Lanes<Unsigned<sizeof(Place)>, N>;  // 16 bits count a chunk's terms
    const Indices indices =
        reinterpret_as<typename Indices::value_type>(state.place) * (group.size() * N) + Indices::iota();
    const typename Indices::mask_type is_best(state.best == own_best);
    const auto first = static_cast<int>(horizontal_min(select(is_best, indices, ~Indices(0))));
    return {{best, group.min(own_best == best ? first + group.rank() * N : INT32_MAX), 0}};
  }
};

// Four registers of the widest sums, and at least two of the elements where a mask has room for them.
template <class Exec, class T>
inline constexpr int reducer_lanes =
    tuned<Exec>(std::clamp(2 * register_bytes / int{sizeof(T)}, 4 * register_lanes<double>, 64), 1);

template <class Exec, class T>
using SumOf = std::conditional_t<std::is_floating_point_v<T>, FloatSum<T, reducer_lanes<Exec, T>, false>,
                                 IntegerSum<std::make_signed_t<Unsigned<sizeof(T)>>, reducer_lanes<Exec, T>>>;

}  // namespace hotloop::detail
