#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "hotloop/core/array.hpp"

namespace hotloop::io {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 64;
// Of one document, which is one line in a JSON Lines file. The tree takes up to 40 times its text.
inline constexpr std::int64_t max_json_bytes = std::int64_t{128} << 20;

// Parses one document; a byte-order mark and comments are passed over, and a repeated key is an error.
// Errors read "name, line 3, column 14: ...", where `text` starts on `first_line`.
Json parse_json(std::string_view text, std::string_view name, std::int64_t first_line = 1);

Json read_json(const std::string& path);

// For output, where keys keep their order.
using OrderedJson = nlohmann::ordered_json;

// Nested lists, or a number for rank 0, as finished text that only json_text can write: a tree would take
// longer to build. A float32 keeps its short digits: 0.1, not 0.10000000149011612.
OrderedJson json_of(const Array& array);
inline OrderedJson json_of(const Shape& shape) { return std::vector<Index>(shape.begin(), shape.end()); }
template <class T>
OrderedJson json_of(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

// On one line, spaced as Python prints it. NaN and the infinities become null, and bad UTF-8 becomes U+FFFD.
std::string json_text(const OrderedJson& json);

}  // namespace hotloop::io
