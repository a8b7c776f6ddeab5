#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace hotloop::io {

// The shortest text that reads back as the same number: "0.1", "3", "1e+20", "nan", "-inf".
void append_number(std::string& text, double value);
void append_number(std::string& text, float value);
template <std::integral T>
void append_number(std::string& text, T value) {
  text += std::to_string(value);
}

template <class T>
std::string number_text(T value) {
  std::string text;
  append_number(text, value);
  return text;
}

// A user's text for a one-line message: in quotes, cut if long, control characters escaped.
std::string quoted_text(std::string_view text);

// Lower case with no spaces or punctuation, so that "Temp Max" and "temp_max" compare equal.
std::string name_key(std::string_view name);

// Whether `path` ends in `extension` (".npy"), in any letter case.
bool has_extension(std::string_view path, std::string_view extension);

std::string ascii_lower(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

}  // namespace hotloop::io
