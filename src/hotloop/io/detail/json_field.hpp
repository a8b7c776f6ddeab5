#pragma once

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/json.hpp"

namespace hotloop::io::detail {

// A value in a JSON document, whose errors name its path, such as "layers[0].top". It refers to its parent.
class JsonField {
 public:
  explicit JsonField(const Json& root) : value_(root) {}

  [[nodiscard]] const Json& value() const { return value_; }
  // A member that is null counts as absent.
  [[nodiscard]] bool has(std::string_view key) const {
    return value_.contains(key) && !value_[key].is_null();
  }

  JsonField operator[](std::string_view key) const {
    const auto member = expect(value_.is_object(), "an object").find(key);
    if (member == value_.end()) fail(ErrorKind::invalid_argument, path_of(key), " is missing");
    return {*member, this, key, 0};
  }

  [[nodiscard]] JsonField item(std::size_t i) const {
    return {expect(value_.is_array() && i < value_.size(), "a longer list")[i], this, {}, i};
  }

  template <class Visit>
  void each(const Visit& visit) const {
    expect(value_.is_array(), "a list");
    for (std::size_t i = 0; i < value_.size(); ++i) visit(JsonField(value_[i], this, {}, i));
  }

  [[nodiscard]] double number() const { return expect(value_.is_number(), "a number").get<double>(); }
  [[nodiscard]] bool flag() const { return expect(value_.is_boolean(), "true or false").get<bool>(); }
  [[nodiscard]] const std::string& text() const {
    return expect(value_.is_string(), "text").get_ref<const std::string&>();
  }
  [[nodiscard]] std::int64_t integer() const {
    const bool fits = !value_.is_number_unsigned() || value_.get<std::uint64_t>() >> 63 == 0;
    return expect(value_.is_number_integer() && fits, "a 64-bit integer").get<std::int64_t>();
  }

  const Json& expect(bool condition, const char* wanted) const {
    if (condition) return value_;
    const std::string shown = value_.is_string() ? "the text " + quoted_text(value_.get<std::string>())
                                                 : quoted_text(value_.dump());
    fail(ErrorKind::invalid_argument, parent_ == nullptr ? "the whole" : path(), " is ", shown, "; expected ",
         wanted);
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::invalid_argument, path(), ": ", parts...);
  }

  [[nodiscard]] std::string path_of(std::string_view key) const {
    return concat(path(), parent_ == nullptr ? "" : ".", key);
  }

 private:
  JsonField(const Json& value, const JsonField* parent, std::string_view key, std::size_t index)
      : value_(value), parent_(parent), key_(key), index_(index) {}

  [[nodiscard]] std::string path() const {
    if (parent_ == nullptr) return {};
    return key_.empty() ? concat(parent_->path(), "[", index_, "]") : parent_->path_of(key_);
  }

  const Json& value_;
  const JsonField* parent_ = nullptr;
  std::string_view key_;
  std::size_t index_ = 0;
};

}  // namespace hotloop::io::detail
