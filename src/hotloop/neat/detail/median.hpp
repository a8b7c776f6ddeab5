#pragma once

#include "hotloop/core/index.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::neat::detail {

/// With a NaN among the values, the result of a sort depends on the comparisons that it makes. This makes
/// those of Python's sort on a short list: it keeps the first run, and inserts each further value by
/// bisection.
template <class T>
HOTLOOP_FUNCTION void sort_as_python(T* values, Index stride, int n) {
  const auto at = [=](int i) -> T& { return values[i * stride]; };
  const bool descends = at(1) < at(0);
  int sorted = 2;
  while (sorted < n && (at(sorted) < at(sorted - 1)) == descends) ++sorted;
  for (int i = 0, j = sorted - 1; descends && i < j; ++i, --j) {
    const T first = at(i);
    at(i) = at(j);
    at(j) = first;
  }
  for (; sorted < n; ++sorted) {
    const T value = at(sorted);
    int low = 0;
    for (int high = sorted; low < high;) {
      const int middle = (low + high) / 2;
      if (value < at(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    for (int i = sorted; i > low; --i) at(i) = at(i - 1);
    at(low) = value;
  }
}

/// Sorts n > 1 terms of N lanes, which lie `stride` apart, and overwrites the first with their median.
/// Batcher's merge exchange (Knuth, algorithm 5.2.2 M) compares fixed pairs, and so sorts all lanes at once.
template <int N, class T>
HOTLOOP_FUNCTION void put_median_first(T* terms, Index stride, int n) {
  const auto term = [&](int k) { return Lanes<T, N>::load(terms + k * stride); };
  Mask<T, N> has_nan = false;
  for (int k = 0; k < n; ++k) has_nan |= isnan(term(k));
  for (int lane = 0; any(has_nan) && lane < N; ++lane) sort_as_python(terms + lane, stride, n);
  int top = 1;
  while (2 * top < n) top *= 2;
  for (int p = any(has_nan) ? 0 : top; p > 0; p /= 2) {
    for (int q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (int i = 0; i + d < n; ++i) {
        if ((i & p) != r) continue;
        const Lanes<T, N> a = term(i), b = term(i + d);
        min(b, a).store(terms + i * stride);
        max(a, b).store(terms + (i + d) * stride);
      }
    }
  }
  (n % 2 == 1 ? term(n / 2) : (term(n / 2 - 1) + term(n / 2)) / 2).store(terms);
}

}  // namespace hotloop::neat::detail
