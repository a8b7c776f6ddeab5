#pragma once

#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io {

// In quotes and escaped.
std::string json_string(std::string_view text);

// A value to print as JSON. Keys keep their order, float32 keeps its short digits, and NaN and the
// infinities become null.
//
//     JsonValue::object({{"sum", 3.5}, {"shape", array.shape()}}).set("values", array).text()
class JsonValue {
 public:
  // NOLINTBEGIN(google-explicit-constructor): these conversions are the interface.
  JsonValue(std::nullptr_t = nullptr) : text_("null") {}
  JsonValue(const char* text) : text_(json_string(text)) {}
  JsonValue(std::string_view text) : text_(json_string(text)) {}
  JsonValue(const std::string& text) : text_(json_string(text)) {}
  template <class T>
  requires std::is_arithmetic_v<T> JsonValue(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      text_ = value ? "true" : "false";
    } else {
      text_ = std::isfinite(value) ? number_text(value) : "null";
    }
  }
  template <class T>
  JsonValue(const std::optional<T>& value) : JsonValue(value ? JsonValue(*value) : JsonValue()) {}
  template <class T, class Allocator>
  JsonValue(const std::vector<T, Allocator>& values) : JsonValue(list()) {
    for (const auto& value : values) append(value);
  }
  JsonValue(const Shape& shape) : JsonValue(std::vector<Index>(shape.begin(), shape.end())) {}
  // Nested lists, or a number for rank 0.
  JsonValue(const Array& array);
  // NOLINTEND(google-explicit-constructor)

  static JsonValue object(std::initializer_list<std::pair<std::string_view, JsonValue>> members = {});
  static JsonValue list(std::initializer_list<JsonValue> items = {});
  // Text that is JSON already.
  static JsonValue verbatim(std::string json);

  // Adds a key that the object does not have yet.
  JsonValue& set(std::string_view key, const JsonValue& value);
  JsonValue& append(const JsonValue& item);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  JsonValue& insert(char closing, std::string_view text);

  std::string text_;
};

}  // namespace hotloop::io
