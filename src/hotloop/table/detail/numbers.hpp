#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "hotloop/table/detail/records.hpp"

namespace hotloop::io::detail {

inline constexpr std::uint64_t not_digits = UINT64_MAX;

// These two work on eight characters at once, each already XORed with '0' so that a digit is its value.
template <class Word>
constexpr Word non_digits(Word word) {
  return ((word + each_byte(0x76)) | word) & each_byte(0x80);
}

template <class Word>
constexpr Word eight_digits(Word word) {
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  return (word * 10000 + (word >> 32)) & 0xFFFFFFFF;
}

// The value of the first `count` (1 to 8) characters of a word, or `not_digits`.
constexpr std::uint64_t digits_value(std::uint64_t word, std::size_t count) {
  word = (word ^ each_byte('0')) << (64 - 8 * count);
  return non_digits(word) != 0 ? not_digits : eight_digits(word);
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
