#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace hotloop::io {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 64;
// Of one document, which is one line in a JSON Lines file. The tree takes up to 40 times its text.
inline constexpr std::int64_t max_json_bytes = std::int64_t{128} << 20;

// Parses one document; a byte-order mark and comments are passed over, and a repeated key is an error.
// Errors read "name, line 3, column 14: ...", where `text` starts on `first_line`.
Json parse_json(std::string_view text, std::string_view name, std::int64_t first_line = 1);

Json read_json(const std::string& path);

}  // namespace hotloop::io
