#include "hotloop/kokkos_ext/device_memory.hpp"

#include "hotloop/kokkos_ext/block_cache.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::detail {

#ifdef KOKKOS_ENABLE_CUDA

namespace {

constexpr Index largest_pinned_bytes = Index{128} << 20;
// The rest is left to other libraries in the process.
constexpr Index idle_share_of_device = 8;

template <class Space>
BlockCache& new_cache(const char* label, Index most_idle_bytes) {
  const auto obtain = [label](Index bytes) -> void* {
    const auto lock = lock_kokkos();
    try {
      return Space().allocate(label, bytes);
    } catch (const std::exception&) {
      cudaGetLastError();  // or the next launch would report it
      return nullptr;
    }
  };
  const auto release = [label](void* block, Index bytes) {
    if (Kokkos::is_initialized()) Space().deallocate(label, block, bytes);
  };
  // Any thread may return a block, even one that has another GPU selected. An error here will come again.
  const auto await_users = [ours = device_ordinal()] {
    int theirs = ours;
    if (!Kokkos::is_initialized() || cudaGetDevice(&theirs) != cudaSuccess) return;
    if (theirs != ours) cudaSetDevice(ours);
    cudaDeviceSynchronize();
    if (theirs != ours) cudaSetDevice(theirs);
  };
  // Never destroyed, as a block may be a Python global.
  auto* const cache = new BlockCache({obtain, release, await_users}, most_idle_bytes);
  Kokkos::push_finalize_hook([cache] { cache->release_idle(); });
  return *cache;
}

}  // namespace

std::shared_ptr<void> allocate_on_device(Index bytes) {
  enter();
  static BlockCache& cache = new_cache<Kokkos::CudaSpace>(
      "hotloop::core::array",
      static_cast<Index>(DeviceExec().cuda_device_prop().totalGlobalMem) / idle_share_of_device);
  if (std::shared_ptr<void> block = cache.borrow(bytes)) return block;
  std::size_t available = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&available, &total);
  fail(ErrorKind::out_of_memory, "out of GPU memory: ", megabytes(bytes), " more were needed, and ",
       megabytes(static_cast<Index>(available)), " of ", megabytes(static_cast<Index>(total)), " are free");
}

std::shared_ptr<void> borrow_pinned(Index bytes) {
  enter();
  static BlockCache& cache =
      new_cache<Kokkos::CudaHostPinnedSpace>("hotloop::core::pinned", 2 * largest_pinned_bytes);
  return bytes > largest_pinned_bytes ? nullptr : cache.borrow(bytes);
}

#else

std::shared_ptr<void> allocate_on_device(Index /*bytes*/) { return nullptr; }
std::shared_ptr<void> borrow_pinned(Index /*bytes*/) { return nullptr; }

#endif

}  // namespace hotloop::detail
