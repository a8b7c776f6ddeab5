#pragma once

#include <string>

#include "hotloop/neat/generation.hpp"

namespace hotloop::io {

/// The fitness and the species of each generation, and the best network. Inputs and outputs that have no
/// names show their keys.
std::string evolution_svg(const neat::Config& config, const neat::Run& run,
                          std::span<const std::string> input_names = {},
                          std::span<const std::string> output_names = {});

}  // namespace hotloop::io
