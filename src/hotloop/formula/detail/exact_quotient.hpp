#pragma once

#include <cmath>
#include <cstdint>

#include "hotloop/core/annotations.hpp"

namespace hotloop::formula::op {

// a / b rounded once, as Python divides ints. Converting them to floats first would round those past 2^53.
HOTLOOP_INLINE double exact_quotient(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return static_cast<double>(a) / static_cast<double>(b);
  const std::uint64_t dividend = a < 0 ? 0 - static_cast<std::uint64_t>(a) : static_cast<std::uint64_t>(a);
  const std::uint64_t divisor = b < 0 ? 0 - static_cast<std::uint64_t>(b) : static_cast<std::uint64_t>(b);
  std::uint64_t quotient = dividend / divisor;
  std::uint64_t rest = dividend % divisor;
  double scale = (a < 0) != (b < 0) ? -1 : 1;
  // Long division, until there are three bits more than a double has. The last records any remainder.
  for (; quotient >> 55 == 0; scale /= 2) {
    const bool fits = 2 * rest >= divisor;
    quotient = 2 * quotient + (fits ? 1 : 0);
    rest = 2 * rest - (fits ? divisor : 0);
  }
  return static_cast<double>(quotient | (rest != 0 ? 1 : 0)) * scale;
}

}  // namespace hotloop::formula::op
