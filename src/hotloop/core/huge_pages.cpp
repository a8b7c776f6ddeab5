#include "hotloop/core/huge_pages.hpp"

#include <sys/mman.h>

#include <cstdint>

namespace hotloop {

void advise_huge_pages(void* start, std::size_t bytes) {
  if (bytes < 2 * huge_page_bytes) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % 4096;
  madvise(static_cast<char*>(start) + skipped, bytes - skipped, MADV_HUGEPAGE);
}

}  // namespace hotloop
