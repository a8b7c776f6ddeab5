#pragma once

#include "hotloop/core/annotations.hpp"
#include "hotloop/core/dtype.hpp"

namespace hotloop::neat::detail {

/// Batcher's merge exchange (Knuth, algorithm 5.2.2 M): `order(i, j)` on a sequence of pairs that sorts any
/// n > 1 values, and so sorts every lane at once.
template <class Order>
HOTLOOP_INLINE void sorting_network(int n, const Order& order) {
  int top = 1;
  while (2 * top < n) top *= 2;
  for (int p = top; p > 0; p /= 2) {
    for (int q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (int i = 0; i + d < n; ++i) {
        if ((i & p) == r) order(i, i + d);
      }
    }
  }
}

/// With a NaN among the values, a sort's result depends on the comparisons it makes. This makes those of
/// Python's for a short list: it keeps the first run, then inserts each further value by bisection.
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

}  // namespace hotloop::neat::detail
