#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace hotloop::formula::detail {

/// In bytes.
std::uintmax_t cache_size_limit();

/// Has `use` take the file that is cached under `key`: a library (".so") or a precompiled header (".gch").
/// If that is absent, damaged or refused, `build` makes it at a path in an empty folder, and `use` takes
/// that. The path lasts only for the call. All three return whether they succeeded.
bool use_cached(const std::string& key, const std::string& extension,
                const std::function<bool(const std::filesystem::path&)>& build,
                const std::function<bool(const std::filesystem::path&)>& use);

}  // namespace hotloop::formula::detail
