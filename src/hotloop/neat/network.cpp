#include "hotloop/neat/network.hpp"

#include <algorithm>

namespace hotloop::neat {

std::string network_label(std::size_t position, std::string_view name) {
  constexpr std::size_t longest = 80;
  std::string label = "network " + std::to_string(position);
  if (!name.empty() && name.size() <= longest) label.append(" (").append(name).append(")");
  std::ranges::replace_if(
      label, [](unsigned char c) { return c < ' '; }, '?');
  return label;
}

}  // namespace hotloop::neat
