#pragma once

#include <string>
#include <string_view>

#include "hotloop/core/output_file.hpp"
#include "hotloop/factorize/model.hpp"

namespace hotloop::io {

// An earlier file of that name stays whole until the new one is.
void save_model(const std::string& path, const factorize::Model& model);
// Leaves the commit to the caller.
void write_model(OutputFile& file, const factorize::Model& model);
std::string model_to_bytes(const factorize::Model& model);

// A cut, damaged or foreign file is refused.
factorize::Model load_model(const std::string& path);
factorize::Model model_from_bytes(std::string_view bytes, std::string_view name);

}  // namespace hotloop::io
