#include "hotloop/core/device_link.hpp"

#include <bit>
#include <map>

#include "hotloop/core/launch.hpp"

namespace hotloop::detail {

#ifdef KOKKOS_ENABLE_CUDA

namespace {

constexpr std::size_t smallest_pinned_bytes = std::size_t{4} << 10;
constexpr std::size_t largest_pinned_bytes = std::size_t{128} << 20;
constexpr std::size_t most_idle_bytes = std::size_t{256} << 20;

void check(cudaError_t status) {
  if (status != cudaSuccess)
    fail(ErrorKind::runtime, "a copy to or from the GPU failed: ", cudaGetErrorString(status));
}

// A stream that blocks would take turns with the default stream, on which Kokkos 3.4 launches.
cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

struct Link {
  cudaStream_t up = make_stream();
  cudaStream_t down = make_stream();
  std::mutex mutex;
  std::multimap<std::size_t, void*> idle_blocks;
  std::size_t idle_bytes = 0;

  [[nodiscard]] cudaStream_t towards(Memory memory) const { return memory == Memory::device ? up : down; }

  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex);
    const auto found = idle_blocks.find(bytes);
    if (found == idle_blocks.end()) return nullptr;
    idle_bytes -= bytes;
    return idle_blocks.extract(found).mapped();
  }

  void give_back(void* block, std::size_t bytes) {
    const std::lock_guard lock(mutex);
    if (idle_bytes + bytes > most_idle_bytes) return void(cudaFreeHost(block));
    idle_blocks.emplace(bytes, block);
    idle_bytes += bytes;
  }
};

// Never destroyed: the driver takes streams and blocks back at exit.
Link& the_link() {
  enter();
  static auto* link = new Link;
  return *link;
}

}  // namespace

std::shared_ptr<void> borrow_pinned(Index bytes) {
  const std::size_t size = std::bit_ceil(std::max(static_cast<std::size_t>(bytes), smallest_pinned_bytes));
  if (size > largest_pinned_bytes) return nullptr;
  Link& link = the_link();
  void* block = link.take(size);
  if (block == nullptr && cudaMallocHost(&block, size) != cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  return {block, [&link, size](void* used) { link.give_back(used, size); }};
}

void start_copy(void* to, Memory to_memory, const void* from, Index bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, the_link().towards(to_memory)));
}

void await_copies(Memory to_memory) { check(cudaStreamSynchronize(the_link().towards(to_memory))); }

void abandon_copies() noexcept { cudaDeviceSynchronize(); }

#else

std::shared_ptr<void> borrow_pinned(Index /*bytes*/) { return nullptr; }
void start_copy(void* /*to*/, Memory /*to_memory*/, const void* /*from*/, Index /*bytes*/) {}
void await_copies(Memory /*to_memory*/) {}
void abandon_copies() noexcept {}

#endif

}  // namespace hotloop::detail
