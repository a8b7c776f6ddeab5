#pragma once

#include <functional>

#include "hotloop/core/error.hpp"

namespace hotloop {

// "a, b, c", for a message.
template <class Range, class Name = std::identity>
std::string comma_separated(const Range& items, const Name& name = {}) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text += concat(separator, std::invoke(name, item));
    separator = ", ";
  }
  return text;
}

}  // namespace hotloop
