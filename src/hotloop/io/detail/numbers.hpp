#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "hotloop/io/detail/records.hpp"

namespace hotloop::io::detail {

inline constexpr std::uint64_t not_digits = UINT64_MAX;

// The value of the first `count` (1 to 8) characters of a word, or `not_digits`.
constexpr std::uint64_t digits_value(std::uint64_t word, std::size_t count) {
  word = (word ^ each_byte('0')) << (64 - 8 * count);
  if ((((word + each_byte(0x76)) | word) & each_byte(0x80)) != 0) return not_digits;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  return (word * 10000 + (word >> 32)) & 0xFFFFFFFF;
}

// A sign and up to 8 digits and marks, such as "-12.5", with no branch on their number. One division of
// exact numbers rounds correctly. A `mark` of 0 admits integers only.
inline bool parse_short_decimal(const Cell& cell, char mark, double& value) {
  static constexpr std::array<double, 16> divisors = {1,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                      -1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7};
  const std::size_t negative = *cell.data == '-' ? 1 : 0;
  const std::size_t size = cell.size - negative;
  if (size - 1 >= 8) return false;
  const std::uint64_t word = load_word(cell.data + negative);
  const std::uint64_t inside = mark == 0 ? 0 : first_bytes_mask[size];
  const std::uint64_t marks = bytes_below(word ^ each_byte(static_cast<unsigned char>(mark)), 1) & inside;
  const std::size_t whole = static_cast<std::size_t>(std::countr_zero(marks | ~first_bytes_mask[size])) / 8;
  const std::size_t digits = size - static_cast<std::size_t>(marks != 0);
  if (digits == 0) return false;
  const std::uint64_t before = first_bytes_mask[whole];
  const std::uint64_t scaled = digits_value((word & before) | ((word >> 8) & ~before), digits);
  value = static_cast<double>(static_cast<std::int64_t>(scaled)) / divisors[digits - whole + 8 * negative];
  return scaled != not_digits;
}

// Any number with this decimal mark: exponents, infinities, a plus or typographic minus, groups of thousands.
std::optional<double> parse_number(std::string_view text, char mark);
// Digits with an optional sign, and nothing else.
std::optional<std::int64_t> parse_integer(std::string_view text);
// Empty, NA, NaN, null and the like.
bool is_missing(std::string_view text);
// Under either decimal mark.
bool is_number(std::string_view text);

}  // namespace hotloop::io::detail
