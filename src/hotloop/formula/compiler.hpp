#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace hotloop::formula {

/// A unit that includes no Kokkos header needs no nvcc, even in the CUDA variant.
enum class Uses : std::uint8_t { kokkos, host_only };

/// Compiles a translation unit against the loaded variant, or finds it in the cache, loads it for the rest
/// of the process, and returns the address of one of its `extern "C"` symbols.
///
/// Processes that want the same unit compile it once between them. The wait can be cancelled.
void* compile_symbol(const std::string& source, const std::string& symbol, Uses uses = Uses::kokkos);

/// HOTLOOP_CACHE_DIR, or else `hotloop` in the user's cache folder. Compiled code is in its `functions`.
std::filesystem::path cache_folder();

}  // namespace hotloop::formula
