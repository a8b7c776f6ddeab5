#include <cmath>

#include "fuzz.hpp"
#include "hotloop/io/section_file.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  const slope::Section section = io::parse_section(bytes, "fuzz");
  expect(section.ground.size() >= 2 && !section.layers.empty());
  for (const auto& point : section.ground) expect(std::isfinite(point.x) && std::isfinite(point.y));
}
