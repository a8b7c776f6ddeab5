#pragma once

#include "hotloop/neat/config.hpp"

namespace hotloop::io {

/// Reads neat-python's config file. Sections that are not neat-python's own are passed over.
neat::Config read_neat_config(const std::string& path);

/// The same from text, which messages call `source`.
neat::Config parse_neat_config(std::string_view text, std::string_view source);

/// A file that neat-python reads too.
std::string neat_config_text(const neat::Config& config);

}  // namespace hotloop::io
