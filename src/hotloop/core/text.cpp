#include "hotloop/core/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace hotloop::io {
namespace {

template <class T>
void append_shortest(std::string& text, T value) {
  std::array<char, 32> digits{};
  char* const end = digits.data() + digits.size();
  // Left to itself, to_chars writes 100000 as 1e+05, and NaN with a sign.
  const bool plain = std::abs(value) >= T(1e-4) && std::abs(value) < T(sizeof(T) == 4 ? 1e7 : 1e16);
  text.append(digits.data(),
              plain ? std::to_chars(digits.data(), end, value, std::chars_format::fixed).ptr
                    : std::to_chars(digits.data(), end, std::isnan(value) ? std::abs(value) : value).ptr);
}

}  // namespace

void append_number(std::string& text, double value) { append_shortest(text, value); }
void append_number(std::string& text, float value) { append_shortest(text, value); }

std::string quoted_text(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::size_t shown = std::min<std::size_t>(text.size(), 60);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xC0) == 0x80) --shown;
  std::string result = "'";
  for (const char c : text.substr(0, shown)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F) {
      result += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
    } else {
      result += c;
    }
  }
  return result + (shown < text.size() ? "...'" : "'");
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string name_key(std::string_view name) {
  std::string key = ascii_lower(name);
  std::erase_if(key, [](char c) { return (c & 0x80) == 0 && (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return key;
}

bool has_extension(std::string_view path, std::string_view extension) {
  return ascii_lower(path).ends_with(ascii_lower(extension));
}

std::string_view trimmed(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace hotloop::io
