#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/neat/network.hpp"

namespace hotloop::io {

/// Reads neat-python's JSON export: one document, a list of them, or one a line.
/// A user's activation is refused unless its name is in `custom_activations`, where its position is its
/// index.
std::vector<neat::Network> read_networks(const std::string& path,
                                         std::span<const std::string> custom_activations = {});

/// The same from text, which messages call `source`.
std::vector<neat::Network> parse_networks(std::string_view text, std::string_view source,
                                          std::span<const std::string> custom_activations = {});

/// The export of a genome or a network, pruned, on one line.
std::string network_text(const neat::Network& network, std::span<const std::string> custom_activations = {});

}  // namespace hotloop::io
