#include "hotloop/core/memory.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "hotloop/core/huge_pages.hpp"
#include "hotloop/kokkos_ext/in_order.hpp"

namespace hotloop {
namespace {

constexpr Index bytes_per_item = Index{256} << 10;

std::shared_ptr<void> allocate_on_host(Index bytes) {
  // Plain malloc, aligned by hand: glibc hands a freed block of the same size straight back, with its pages
  // still mapped, which it does not do for aligned_alloc.
  const Index alignment = bytes >= 16 * huge_page_bytes ? huge_page_bytes : 64;
  void* block = std::malloc(static_cast<std::size_t>(bytes) + alignment);
  if (block == nullptr) {
    fail(ErrorKind::out_of_memory, "out of memory: ", detail::megabytes(bytes),
         " more were needed, and the machine has ",
         detail::megabytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)), " in all");
  }
  advise_huge_pages(block, bytes + alignment);
  const auto skipped = -reinterpret_cast<std::uintptr_t>(block) % alignment;
  return {static_cast<char*>(block) + skipped, [block](void*) { std::free(block); }};
}

// Threads share a large copy or fill, which also places fresh pages near those that will use them.
template <class Body>
void for_each_stretch(const char* label, Index bytes, const Body& body) {
  if (bytes <= bytes_per_item) return body(0, bytes);
  const ProgressScope whole_or_not_at_all(nullptr);
  parallel_tasks(label, divide_up(bytes, bytes_per_item), [&](Index item) {
    body(item * bytes_per_item, std::min(bytes_per_item, bytes - item * bytes_per_item));
  });
}

template <class Body>
void visit_bytes(void* data, Memory memory, Index bytes, const Body& body) {
  if (memory == Memory::host) return body(ViewOf<HostExec, char>(static_cast<char*>(data), bytes));
  body(ViewOf<DeviceExec, char>(static_cast<char*>(data), bytes));
}

}  // namespace

std::string detail::megabytes(Index bytes) { return concat(divide_up(bytes, 1000000), " MB"); }

std::shared_ptr<void> allocate(Index bytes, Memory memory) {
  require(bytes >= 0, "cannot allocate ", bytes, " bytes");
  if (memory == Memory::host) return allocate_on_host(bytes);
  const Executor refuses_without_a_device = Executor::device();
  return detail::allocate_on_device(bytes);
}

void copy_bytes(void* to, Memory to_memory, const void* from, Memory from_memory, Index bytes) {
  if (bytes == 0) return;
  if (to_memory == Memory::host && from_memory == Memory::host) {
    return for_each_stretch("hotloop::core::copy", bytes, [&](Index offset, Index length) {
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, length);
    });
  }
  if constexpr (Target<DeviceExec>::is_gpu) {
    const bool involves_host = to_memory == Memory::host || from_memory == Memory::host;
    detail::on_gpu_in_order(involves_host, [&](const DeviceExec& exec) {
      const auto lock = lock_kokkos();
      visit_bytes(to, to_memory, bytes, [&](const auto& target) {
        visit_bytes(const_cast<void*>(from), from_memory, bytes,
                    [&](const auto& source) { Kokkos::deep_copy(exec, target, source); });
      });
    });
  }
}

void zero_bytes(void* to, Memory memory, Index bytes) {
  if (bytes == 0) return;
  if (memory == Memory::host) {
    return for_each_stretch("hotloop::core::zero", bytes, [&](Index offset, Index length) {
      std::memset(static_cast<char*>(to) + offset, 0, length);
    });
  }
  detail::on_gpu_in_order(false, [&](const DeviceExec& /*exec*/) { detail::zero_on_device(to, bytes); });
}

}  // namespace hotloop
