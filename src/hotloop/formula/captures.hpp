#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "hotloop/core/array.hpp"

namespace hotloop::formula {

/// What a program's `captured` and `loan` nodes stand for in one call. Changing these compiles nothing.
struct Captures {
  std::vector<std::int64_t> numbers;  // ints, or the bits of doubles
  std::vector<Array> arrays;          // on the host, and not empty

  [[nodiscard]] bool empty() const { return numbers.empty() && arrays.empty(); }
};

/// The one element of an array: an integer, or the bits of a double.
inline std::int64_t word_of(const Array& number) {
  if (number.memory() != Memory::host) return word_of(number.to(Memory::host));
  return visit_dtype(number.dtype(), [&]<class T>(T) {
    const T value = *static_cast<const T*>(number.raw());
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<std::int64_t>(double{value});
    } else {
      return static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    }
  });
}

}  // namespace hotloop::formula
