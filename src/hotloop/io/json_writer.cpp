#include "hotloop/io/json_writer.hpp"

namespace hotloop::io {
namespace {

JsonValue nested_lists(const Array& array, int axis, Index offset) {
  if (axis == array.rank()) {
    return visit_dtype(array.dtype(),
                       [&]<class T>(T) { return JsonValue(static_cast<const T*>(array.raw())[offset]); });
  }
  JsonValue list = JsonValue::list();
  for (Index i = 0; i < array.extent(axis); ++i)
    list.append(nested_lists(array, axis + 1, offset + i * array.stride(axis)));
  return list;
}

}  // namespace

JsonValue::JsonValue(const Array& array)
    : JsonValue(array ? nested_lists(array.to(Memory::host), 0, 0) : JsonValue()) {}

JsonValue JsonValue::verbatim(std::string json) {
  JsonValue value;
  value.text_ = std::move(json);
  return value;
}

JsonValue JsonValue::object(std::initializer_list<std::pair<std::string_view, JsonValue>> members) {
  JsonValue result = verbatim("{}");
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

JsonValue JsonValue::list(std::initializer_list<JsonValue> items) {
  JsonValue result = verbatim("[]");
  for (const JsonValue& item : items) result.append(item);
  return result;
}

JsonValue& JsonValue::insert(char closing, std::string_view text) {
  require(text_.ends_with(closing), "only a JSON object takes keys, and only a list takes items");
  text_.pop_back();
  if (text_.size() > 1) text_ += ", ";
  text_ += text;
  text_ += closing;
  return *this;
}

JsonValue& JsonValue::set(std::string_view key, const JsonValue& value) {
  return insert('}', json_string(key) + ": " + value.text_);
}

JsonValue& JsonValue::append(const JsonValue& item) { return insert(']', item.text_); }

}  // namespace hotloop::io
