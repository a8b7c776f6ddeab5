#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace hotloop::io::detail {

// Calls visit(line, its number from 1). A line ends in LF, CR or both.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    visit(line, number);
  }
}

}  // namespace hotloop::io::detail
