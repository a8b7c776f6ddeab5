#pragma once

#include <string>
#include <string_view>

#include "hotloop/slope/section.hpp"

namespace hotloop::io {

/// A valid section from its JSON form (docs/slope.md). It has a circle or a surface only if its task says so.
/// Errors start with `name` and name the field.
slope::Section parse_section(std::string_view text, std::string_view name);

slope::Section read_section(const std::string& path);

}  // namespace hotloop::io
