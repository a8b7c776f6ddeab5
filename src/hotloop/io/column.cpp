#include "hotloop/io/column.hpp"

#include <sys/mman.h>

namespace hotloop::io::detail {

void advise_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  if (bytes >= 2 * huge_page) ::madvise(static_cast<char*>(start) + skipped, bytes - skipped, MADV_HUGEPAGE);
}

}  // namespace hotloop::io::detail
