#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <iosfwd>

#include "hotloop/core/dtype.hpp"

namespace hotloop {

inline constexpr int max_rank = 16;

// One number an axis: extents, strides or a list of axes. It never allocates.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Index> values) : Shape(values.begin(), values.end()) {}
  template <class Iterator>
  requires(!std::is_arithmetic_v<Iterator>) Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<Index>(*first));
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  Index& operator[](int axis) { return values_[axis]; }
  Index operator[](int axis) const { return values_[axis]; }
  Index* begin() { return values_.data(); }
  Index* end() { return begin() + size_; }
  [[nodiscard]] const Index* begin() const { return values_.data(); }
  [[nodiscard]] const Index* end() const { return begin() + size_; }

  void push_back(Index value) {
    if (size_ == max_rank) fail_to_grow();
    values_[size_++] = value;
  }
  void insert(int axis, Index value);
  void erase(int axis);
  [[nodiscard]] Index product() const {
    Index result = 1;
    for (const Index value : *this) result *= value;
    return result;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    // Without the predicate this calls memcmp, which takes longer than the few axes do.
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Index x, Index y) { return x == y; });
  }

 private:
  [[noreturn]] static void fail_to_grow();

  std::array<Index, max_rank> values_{};
  int size_ = 0;
};

// As Python prints a tuple: (), (3,) or (3, 4).
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

// The strides, in elements, of a C-ordered array.
Shape contiguous_strides(const Shape& shape);

// The shape that NumPy's broadcasting gives the two; throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Counts a negative axis from the end; throws if it is out of range.
int normalize_axis(Index axis, int rank);

}  // namespace hotloop
