#pragma once

#include "hotloop/array/functor.hpp"

namespace hotloop::testing::patterns {

struct Mixed {
  using Inputs = Types<float, std::int16_t>;
  using Outputs = Types<double, bool, std::int64_t>;
  static constexpr bool positional = true;
  static constexpr int registers = 1;
  double nanoseconds = 1;

  template <int N>
  HOTLOOP_INLINE void operator()(const Position<N>& at, const Lanes<float, N>& x,
                                 const Lanes<std::int16_t, N>& k, Lanes<double, N>& product,
                                 Lanes<std::uint8_t, N>& negative, Lanes<std::int64_t, N>& index) const {
    product = cast<double>(x) * cast<double>(k);
    negative = select(Mask<std::uint8_t, N>(x < 0), 1, 0);
    index = Lanes<std::int64_t, N>::generate([&](int lane) { return at.index(lane); });
  }
};

template <class T>
struct Difference {
  using Inputs = Types<T, T>;
  using Outputs = Types<T>;
  static constexpr int registers = 2;

  template <class L>
  HOTLOOP_INLINE L operator()(const L& a, const L& b) const {
    return a - b;
  }
};

// The terms of a sum and of a count of those that are not 0. On the host it can also count its calls.
struct SumAndCount {
  using Inputs = Types<float>;
  using Outputs = Types<float, bool>;
  static constexpr bool positional = true;
  static constexpr int registers = 1;
  Index* elements_seen = nullptr;

  template <int N>
  HOTLOOP_INLINE void operator()(const Position<N>& at, const Lanes<float, N>& x, Lanes<float, N>& same,
                                 Lanes<std::uint8_t, N>& counts) const {
    if (elements_seen != nullptr) *elements_seen += at.count;
    same = x;
    counts = select(Mask<std::uint8_t, N>(x != 0), 1, 0);
  }
};

struct Bucket {
  using Cells = Types<float, float>;
  using Inputs = Types<float>;
  using Outputs = Types<float>;
  using Finals = Types<float>;
  static constexpr int registers = 1;
  template <int N>
  struct State {
    Lanes<float, N> level, capacity;
  };

  template <int N, class L>
  HOTLOOP_INLINE void start(State<N>& state, const L& level, const L& capacity) const {
    state = {level, capacity};
  }
  template <int N, class L>
  HOTLOOP_INLINE void step(State<N>& state, Index step, const L& rain, L& level) const {
    level = state.level = min(state.level + rain + step % 3, state.capacity);
  }
  template <int N, class L>
  HOTLOOP_INLINE void finish(const State<N>& state, L& level) const {
    level = state.level;
  }
};

// Its state has more digits than its inputs and outputs.
struct Reservoir {
  using Cells = Types<double>;
  using Inputs = Types<float>;
  using Outputs = Types<float>;
  using Finals = Types<double>;
  template <int N>
  using State = Lanes<double, N>;

  template <int N>
  HOTLOOP_INLINE void start(State<N>& state, const State<N>& level) const {
    state = level;
  }
  template <int N>
  HOTLOOP_INLINE void step(State<N>& state, Index /*step*/, const Lanes<float, N>& inflow,
                           Lanes<float, N>& level) const {
    level = cast<float>(state += cast<double>(inflow));
  }
  template <int N>
  HOTLOOP_INLINE void finish(const State<N>& state, State<N>& level) const {
    level = state;
  }
};

}  // namespace hotloop::testing::patterns
