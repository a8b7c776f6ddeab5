#include "hotloop/core/toolchain.hpp"

#include <dlfcn.h>

#include <fstream>

#include "hotloop/core/error.hpp"

namespace hotloop {
namespace {

std::filesystem::path library_holding(const void* symbol) {
  Dl_info found{};
  if (dladdr(symbol, &found) == 0) fail(ErrorKind::runtime, "cannot tell where libhotloop was loaded from");
  return std::filesystem::weakly_canonical(found.dli_fname);
}

// Each line is a key, a space and a value. Relative paths start at the installation's top folder.
Toolchain read_toolchain() {
  const std::filesystem::path library = library_holding(reinterpret_cast<const void*>(&read_toolchain));
  const std::filesystem::path prefix = library.parent_path().parent_path();
  const std::filesystem::path path = prefix / "share/hotloop/toolchain.txt";
  std::ifstream file(path);
  if (!file)
    fail(ErrorKind::io, "cannot read ", path.string(), ": the installation of hotloop is incomplete");

  Toolchain result;
  for (std::string key, value; file >> key && std::getline(file >> std::ws, value);) {
    if (key == "compiler") result.compiler = (prefix / value).lexically_normal();
    if (key == "flag") result.flags.push_back(value);
    if (key == "include") result.include_folders.push_back((prefix / value).lexically_normal());
    if (key == "library") result.libraries.push_back((prefix / value).lexically_normal());
  }
  result.libraries.insert(result.libraries.begin(), library);
  return result;
}

}  // namespace

const Toolchain& toolchain() {
  static const Toolchain loaded = read_toolchain();
  return loaded;
}

}  // namespace hotloop
