#pragma once

// Addition that keeps what rounding takes away. It works on plain floats and on lanes, in any kernel.
#include <cmath>

#include "hotloop/core/annotations.hpp"

namespace hotloop {

// Knuth's two-sum. With s = fl(sum + term) and v = fl(s - sum),
//
//   sum + term = s + [(sum - (s - v)) + (term - v)]
//
// holds exactly. `sum` becomes s and `error` gains the bracket, so that `sum + error` is as accurate as a sum
// with twice the digits. An infinite sum makes the error NaN.
template <class T>
HOTLOOP_INLINE void add_compensated(T& sum, T& error, const T& term) {
  using std::fma;  // fma(a, -1, b) has the bits of b - a, and some CPUs run it beside their additions
  const T s = sum + term;
  const T v = s - sum;
  error += fma(fma(v, T(-1), s), T(-1), sum) + fma(v, T(-1), term);
  sum = s;
}

template <class T>
struct CompensatedSum {
  T sum = 0, error = 0;

  HOTLOOP_INLINE CompensatedSum& operator+=(const CompensatedSum& other) {
    error += other.error;
    add_compensated(sum, error, other.sum);
    return *this;
  }
};

}  // namespace hotloop
