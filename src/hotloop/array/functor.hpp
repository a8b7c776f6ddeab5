#pragma once

// What the patterns (map, scan, accumulate, sweep, reduce) ask of a functor.
//
//   struct Rate {
//     using Inputs = Types<float, float>;
//     using Outputs = Types<float>;
//     template <int N>
//     HOTLOOP_INLINE Lanes<float, N> operator()(const Lanes<float, N>& t, const Lanes<float, N>& g) const {
//       return 1 / g / (1 + exp(-0.3f * (t - 17)));
//     }
//   };
//   map(exec, Rate{}, {tmean, g}, {rate});
//
// The call takes the lanes of each input, then a reference to the lanes of each output; a single output may
// be returned instead. All have the same N. A bool is a lane of uint8 that holds 0 or 1. Each pattern calls
// the functor from one place, so its body is compiled once. The lanes past the end of an array repeat
// lane 0, so they raise no error and run no longer than it does.
//
// A functor may also have these members:
//
//   double nanoseconds                 about what one element takes on one core; 0.5 if it does not say
//   static constexpr int registers     how many vector registers of its widest type make N on a CPU
//   static constexpr int lanes         N itself, on any target: at most 64
//   static constexpr bool positional   true to be given a Position<N> before the other arguments
//
// Arrays are Views or any other Array, with any strides, and broadcast as in NumPy. One of another type or
// in another memory goes through a converted copy, in pieces if it is large. So does an input that an output
// overlaps other than element for element. An output that is `Array()` is not stored. On a GPU the work may
// still be running when a pattern returns.
#include <vector>

#include "hotloop/array/detail/tile.hpp"
#include "hotloop/core/array.hpp"
#include "hotloop/simd/lanes.hpp"

namespace hotloop {

template <class... T>
struct Types {
  static constexpr int size = sizeof...(T);
  static constexpr std::array<DType, sizeof...(T)> dtypes{dtype_of<T>...};
  static constexpr std::size_t widest = std::max({std::size_t{1}, sizeof(T)...});
};

// Where in the arrays a pack of lanes stands.
template <int N>
struct Position {
  int count;   // the lanes that hold elements: the first ones
  Index step;  // in a scan

  template <class T>
  [[nodiscard]] HOTLOOP_INLINE Mask<T, N> active() const {
    return Mask<T, N>::first(count);
  }
  // The element's place in the broadcast shape, counted in C order. It is slow: meant for error reports.
  [[nodiscard]] HOTLOOP_FUNCTION Index index(int lane) const {
    return table.first_index + order.offset(table, row, column + (lane < count ? lane : 0));
  }

  const detail::Table& table;
  const detail::Operand& order;
  Index row, column;
};

}  // namespace hotloop
