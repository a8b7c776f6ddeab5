#pragma once

#include <string>
#include <string_view>

namespace hotloop::io {

// With U+FFFD for whatever is not UTF-8, as SVG and NetCDF need. The JSON library does the work.
std::string valid_utf8(std::string_view text);

}  // namespace hotloop::io
