#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "hotloop/core/annotations.hpp"

namespace hotloop {

// A sum of doubles whose bits do not depend on the order or grouping of its terms, so that threads, blocks
// and ranks may add theirs as they come. It follows the binned sums of ReproBLAS, with integer digits.
//
// Bin b holds the 32 binary places from 2^(32 b - 1074) up. A term is cut into one digit for each bin, and
// the digits of a bin are added as integers, without carrying. Only the five highest bins that any term
// reaches are kept: at least 116 bits below the largest term. There is room for 2^31 terms.
class BinnedSum {
 public:
  BinnedSum() = default;
  HOTLOOP_INLINE explicit BinnedSum(double term) {
    const auto bits = std::bit_cast<std::uint64_t>(term);
    const int exponent = static_cast<int>(bits >> 52) & 0x7ff;
    if (exponent == 0x7ff) {
      not_finite_ = term;
      return;
    }
    // |term| = mantissa * 2^(place - 1074)
    const int place = exponent == 0 ? 0 : exponent - 1;
    const std::uint64_t mantissa = (bits << 1 >> 1) - (static_cast<std::uint64_t>(place) << 52);
    const auto upper = static_cast<std::int64_t>(mantissa >> (32 - place % 32));
    const std::int64_t sign = term < 0 ? -1 : 1;
    top_ = place / 32 + 2;
    digit_[0] = sign * (upper >> 32);
    digit_[1] = sign * (upper & digit_mask);
    digit_[2] = sign * static_cast<std::int64_t>((mantissa << place % 32) & digit_mask);
  }

  HOTLOOP_INLINE BinnedSum& operator+=(BinnedSum other) {
    raise_to(other.top_);
    other.raise_to(top_);
    HOTLOOP_UNROLL for (int i = 0; i < bins; ++i) digit_[i] += other.digit_[i];
    not_finite_ += other.not_finite_;
    return *this;
  }

  // The digits, rounded once to the nearest double.
  [[nodiscard]] HOTLOOP_FUNCTION double value() const {
    if (not_finite_ != 0)
      return not_finite_ == not_finite_ ? not_finite_ : std::numeric_limits<double>::quiet_NaN();
    std::int64_t digit[bins + 1]{};
    std::int64_t head = 0;
    for (int i = bins - 1; i > 0; --i, head >>= 32) digit[i] = (head += digit_[i]) & digit_mask;
    head += digit_[0];
    int next = 1;
    while (next < bins && head >= -digit_mask / 2 && head <= digit_mask / 2)
      head = head * (digit_mask + 1) + digit[next++];
    // Later digits matter only where they break a tie, for which one low bit stands.
    std::int64_t tail = digit[next];
    for (int i = next + 1; i < bins; ++i) tail |= digit[i] != 0 ? 1 : 0;
    // Both halves fit a double, so only their sum is rounded.
    const double upper = static_cast<double>(head >> 20) * 0x1p52;
    const auto lower = static_cast<double>((head & 0xfffff) << 32 | tail);
    const std::int64_t exponent = 32 * (top_ - next) - 1074;  // even, and maybe beyond the range of a double
    const auto root = std::bit_cast<double>((exponent / 2 + 1023) << 52);
    return (upper + lower) * root * root;
  }

 private:
  static constexpr int bins = 5;
  static constexpr std::int64_t digit_mask = 0xffffffff;

  // Drops the lowest bins until the highest is at least `top`.
  HOTLOOP_INLINE void raise_to(std::int64_t top) {
    if (top_ >= top) return;
    HOTLOOP_ROLLED for (int dropped = 0; dropped < bins && top_ + dropped < top; ++dropped) {
      HOTLOOP_UNROLL for (int i = bins - 1; i >= 0; --i) digit_[i] = i > 0 ? digit_[i - 1] : 0;
    }
    top_ = top;
  }

  std::int64_t top_ = 0;  // the bin of digit_[0]
  std::int64_t digit_[bins]{};
  double not_finite_ = 0;  // the sum of the infinities and NaNs
};

}  // namespace hotloop
