#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hotloop {

// How to compile code that is loaded into this process, against the variant that is loaded.
struct Toolchain {
  std::string compiler;            // as at build time: a path, which another machine may lack
  std::vector<std::string> flags;  // language, instruction set and back end; no -O and no -shared
  std::vector<std::filesystem::path> include_folders;  // hotloop's first, then Kokkos's
  std::vector<std::filesystem::path> libraries;        // libhotloop and the Kokkos under it
};

// Reads share/hotloop/toolchain.txt beside the folder of libhotloop.
const Toolchain& toolchain();

}  // namespace hotloop
