#pragma once

#include <cstddef>

namespace hotloop {

inline constexpr std::ptrdiff_t huge_page_bytes = std::ptrdiff_t{2} << 20;

// For a large fresh block: faulting in 4 kB pages takes longer than most kernels take to fill them.
void advise_huge_pages(void* start, std::size_t bytes);

}  // namespace hotloop
