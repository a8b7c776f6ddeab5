#include "hotloop/core/memory.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "hotloop/core/huge_pages.hpp"
#include "hotloop/core/launch.hpp"

namespace hotloop {
namespace {

using DeviceSpace = DeviceExec::memory_space;

constexpr Index bytes_per_item = Index{256} << 10;

std::string megabytes(Index bytes) { return concat(divide_up(bytes, 1000000), " MB"); }

std::shared_ptr<void> allocate_on_host(Index bytes) {
  // Plain malloc, aligned by hand: glibc hands a freed block of the same size straight back, with its pages
  // still mapped, which it does not do for aligned_alloc.
  const Index alignment = bytes >= 16 * huge_page_bytes ? huge_page_bytes : 64;
  void* block = std::malloc(static_cast<std::size_t>(bytes) + alignment);
  if (block == nullptr) {
    fail(ErrorKind::out_of_memory, "out of memory: ", megabytes(bytes),
         " more were needed, and the machine has ",
         megabytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)), " in all");
  }
  advise_huge_pages(block, bytes + alignment);
  const auto skipped = -reinterpret_cast<std::uintptr_t>(block) % alignment;
  return {static_cast<char*>(block) + skipped, [block](void*) { std::free(block); }};
}

std::string free_device_memory() {
  std::size_t available = 0;
  std::size_t total = 0;
#ifdef KOKKOS_ENABLE_CUDA
  cudaGetLastError();
  cudaMemGetInfo(&available, &total);
#endif
  return megabytes(static_cast<Index>(available)) + " of " + megabytes(static_cast<Index>(total));
}

std::shared_ptr<void> allocate_on_device(Index bytes) {
  const Executor refuses_without_a_device = Executor::device();
  const auto lock = lock_kokkos();
  constexpr const char* label = "hotloop::core::array";
  bytes = std::max<Index>(bytes, 1);
  void* block = nullptr;
  try {
    block = DeviceSpace().allocate(label, bytes);
  } catch (const std::exception&) {
    fail(ErrorKind::out_of_memory, "out of GPU memory: ", megabytes(bytes), " more were needed, and ",
         free_device_memory(), " are free");
  }
  return {block, [bytes](void* pointer) {
            if (Kokkos::is_initialized()) DeviceSpace().deallocate(label, pointer, bytes);
          }};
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

std::shared_ptr<void> allocate(Index bytes, Memory memory) {
  require(bytes >= 0, "cannot allocate ", bytes, " bytes");
  return memory == Memory::host ? allocate_on_host(bytes) : allocate_on_device(bytes);
}

void copy_bytes(void* to, Memory to_memory, const void* from, Memory from_memory, Index bytes) {
  if (bytes == 0) return;
  if (to_memory == Memory::host && from_memory == Memory::host) {
    return for_each_stretch("hotloop::core::copy", bytes, [&](Index offset, Index length) {
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, length);
    });
  }
  if constexpr (Target<DeviceExec>::is_gpu) {
    const auto lock = lock_kokkos();
    visit_bytes(to, to_memory, bytes, [&](const auto& target) {
      visit_bytes(const_cast<void*>(from), from_memory, bytes,
                  [&](const auto& source) { Kokkos::deep_copy(target, source); });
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
#ifdef KOKKOS_ENABLE_CUDA
  const auto lock = lock_kokkos();
  Kokkos::deep_copy(ViewOf<DeviceExec, char>(static_cast<char*>(to), bytes), char{0});
#endif
}

}  // namespace hotloop
