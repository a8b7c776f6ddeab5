#include "hotloop/table/detail/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "hotloop/core/text.hpp"

namespace hotloop::io::detail {
namespace {

constexpr std::string_view typographic_minus = "\u2212";

template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

std::size_t thousands_separator_size(std::string_view text, char mark) {
  for (const std::string_view separator : {mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F"}) {
    if (text.starts_with(separator)) return separator.size();
  }
  return 0;
}

// The spelling that from_chars takes, or nothing where the groups of thousands are malformed.
std::optional<std::string> plain_spelling(std::string_view text, char mark) {
  std::string plain;
  if (text.starts_with('+') || text.starts_with('-') || text.starts_with(typographic_minus)) {
    if (text[0] != '+') plain = "-";
    text.remove_prefix(text.starts_with(typographic_minus) ? typographic_minus.size() : 1);
    if (text.starts_with('-')) return std::nullopt;
  }
  const std::size_t first_group = leading_digits(text);
  const bool may_group = first_group >= 1 && first_group <= 3 && text[0] != '0';
  plain += text.substr(0, first_group);
  text.remove_prefix(first_group);
  bool grouped = false;
  while (const std::size_t skip = thousands_separator_size(text, mark)) {
    if (!may_group || leading_digits(text.substr(skip)) != 3) return std::nullopt;
    plain += text.substr(skip, 3);
    text.remove_prefix(skip + 3);
    grouped = true;
  }
  if (grouped && text.find_first_of("eE") != std::string_view::npos) return std::nullopt;
  for (const char c : text) plain += c == mark ? '.' : c;
  return plain;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char mark) {
  if (mark == '.') {
    if (const std::optional<double> value = parse_whole<double>(text)) return value;
  }
  const std::optional<std::string> plain = plain_spelling(text, mark);
  return plain ? parse_whole<double>(*plain) : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse_whole<std::int64_t>(text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0));
}

bool is_missing(std::string_view text) {
  static constexpr std::array<std::string_view, 8> spellings = {"",     "na",   "n/a",  "nan",
                                                                "null", "none", "#n/a", "<na>"};
  return text.size() <= 4 &&
         std::find(spellings.begin(), spellings.end(), ascii_lower(text)) != spellings.end();
}

bool is_number(std::string_view text) {
  constexpr std::size_t longest = 1100;  // The least double, written in full. Longer texts are whole lines.
  return text.size() <= longest && (parse_number(text, '.') || parse_number(text, ','));
}

}  // namespace hotloop::io::detail
