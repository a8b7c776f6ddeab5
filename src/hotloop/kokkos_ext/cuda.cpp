// Every direct call of CUDA. Kokkos's own allocations wait for the whole device, and it has no way to order
// one instance after another.
#include <map>

#include "hotloop/core/error.hpp"
#include "hotloop/kokkos_ext/block_cache.hpp"
#include "hotloop/kokkos_ext/device.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop {

#ifdef KOKKOS_ENABLE_CUDA

namespace {

constexpr Index largest_pinned_bytes = Index{128} << 20;
// The rest is left to other libraries in the process.
constexpr std::uint64_t pooled_share_of_device = 8;

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(ErrorKind::runtime, "work on the GPU failed: ", cudaGetErrorString(status));
}

DeviceExec current_instance() {
  detail::enter();
  return current_executor(Memory::device).instance<DeviceExec>();
}

// Never destroyed: the driver takes them back at exit.
struct GpuResources {
  cudaMemPool_t pool = nullptr;
  cudaStream_t uploads = nullptr, downloads = nullptr;

  [[nodiscard]] cudaStream_t towards(Memory memory) const {
    return memory == Memory::device ? uploads : downloads;
  }
};

// The GPU of `exec` must be selected.
GpuResources resources_of(const DeviceExec& exec) {
  static auto& by_ordinal = *new std::map<int, GpuResources>;
  const auto lock = lock_kokkos();
  if (const auto found = by_ordinal.find(exec.cuda_device()); found != by_ordinal.end()) return found->second;
  GpuResources made;
  // A pool of our own, since the settings of the default one would affect other libraries.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = exec.cuda_device();
  check(cudaMemPoolCreate(&made.pool, &properties));
  std::uint64_t kept_bytes = exec.cuda_device_prop().totalGlobalMem / pooled_share_of_device;
  check(cudaMemPoolSetAttribute(made.pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
  // A blocking stream would wait for the default one, on which Kokkos 3.4 launches.
  check(cudaStreamCreateWithFlags(&made.uploads, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&made.downloads, cudaStreamNonBlocking));
  return by_ordinal[exec.cuda_device()] = made;
}

// Waits for every stream of a GPU, and frees `block` if there is one. Any thread may come here, even one that
// has another GPU selected. An error here will come again.
void await_all_streams(int gpu, void* block = nullptr) {
  const int callers = detail::selected_gpu();
  if (callers != gpu) detail::select_gpu(gpu);
  cudaDeviceSynchronize();
  if (block != nullptr) cudaFree(block);
  if (callers != gpu) detail::select_gpu(callers);
}

// The call that took a block. While it lasts, only its stream uses the block.
struct Borrower {
  std::uint64_t call = detail::current_gpu_call();
  cudaStream_t stream = current_instance().cuda_stream();
  int gpu = current_instance().cuda_device();

  [[nodiscard]] bool is_in_progress() const { return call != 0 && call == detail::current_gpu_call(); }
};

detail::BlockCache& pinned_cache() {
  const auto obtain = [](Index bytes) -> void* {
    void* block = nullptr;
    if (cudaHostAlloc(&block, bytes, cudaHostAllocPortable) == cudaSuccess) return block;
    cudaGetLastError();  // or the next launch would report it
    return nullptr;
  };
  // Never destroyed, as a block may outlive main().
  static auto* const cache = new detail::BlockCache(
      {obtain, [](void* block, Index /*bytes*/) { cudaFreeHost(block); }}, 2 * largest_pinned_bytes);
  return *cache;
}

}  // namespace

int device_ordinal() { return current_instance().cuda_device(); }

std::intptr_t device_stream() {
  cudaStream_t stream = current_instance().cuda_stream();
  return reinterpret_cast<std::intptr_t>(stream == nullptr ? cudaStreamLegacy : stream);
}

int detail::visible_gpus() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
    fail(ErrorKind::runtime, "the cuda variant cannot start: ", cudaGetErrorString(status));
  return count;
}

std::string detail::gpu_name() { return DeviceExec().cuda_device_prop().name; }

Index detail::shared_memory_bytes(int blocks) {
  const DeviceExec exec = current_instance();
  const cudaDeviceProp& gpu = exec.cuda_device_prop();
  return static_cast<Index>(std::min(gpu.sharedMemPerBlock, gpu.sharedMemPerMultiprocessor / blocks));
}

int detail::selected_gpu() {
  int ordinal = 0;
  cudaGetDevice(&ordinal);
  return ordinal;
}

void detail::select_gpu(int ordinal) { cudaSetDevice(ordinal); }

void detail::await_unknown_streams() {
  if (current_gpu_call() == 0) await_all_streams(device_ordinal());
}

std::shared_ptr<void> detail::allocate_on_device(Index bytes, bool for_upload) {
  const Borrower borrower;
  const CallScope call(current_executor(Memory::device));
  const GpuResources resources = resources_of(current_instance());
  void* block = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&block, std::max<Index>(bytes, 1), resources.pool,
                                                     for_upload ? resources.uploads : borrower.stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // or the next launch would report it
    std::size_t available = 0;
    std::size_t total = 0;
    cudaMemGetInfo(&available, &total);
    fail(ErrorKind::out_of_memory, "out of GPU memory: ", megabytes(bytes), " more were needed, and ",
         megabytes(static_cast<Index>(available)), " of ", megabytes(static_cast<Index>(total)), " are free");
  }
  check(status);
  // Outside a call, any stream may be the first to use the block.
  if (borrower.call == 0) check(cudaStreamSynchronize(borrower.stream));
  const auto space = Kokkos::Profiling::make_space_handle(DeviceExec::memory_space::name());
  Kokkos::Profiling::allocateData(space, "hotloop::array", block, bytes);
  return {block, [=](void* used) {
            if (!Kokkos::is_initialized()) return;
            Kokkos::Profiling::deallocateData(space, "hotloop::array", used, bytes);
            if (borrower.is_in_progress()) return static_cast<void>(cudaFreeAsync(used, borrower.stream));
            await_all_streams(borrower.gpu, used);
          }};
}

std::shared_ptr<void> detail::borrow_pinned(Index bytes) {
  const Borrower borrower;
  const CallScope call(current_executor(Memory::device));
  std::shared_ptr<void> block = bytes > largest_pinned_bytes ? nullptr : pinned_cache().borrow(bytes);
  if (!block) return nullptr;
  return {block.get(), [borrower, block](void* /*used*/) {
            if (borrower.is_in_progress()) return static_cast<void>(cudaStreamSynchronize(borrower.stream));
            if (Kokkos::is_initialized()) await_all_streams(borrower.gpu);
          }};
}

void detail::zero_on_device(void* to, Index bytes) {
  check(cudaMemsetAsync(to, 0, bytes, current_instance().cuda_stream()));
}

void detail::start_copy(void* to, Memory to_memory, const void* from, Index bytes) {
  const CallScope call(current_executor(Memory::device));
  const DeviceExec exec = current_instance();
  cudaStream_t stream = resources_of(exec).towards(to_memory);
  if (to_memory == Memory::host) {
    cudaEvent_t written = nullptr;
    check(cudaEventCreateWithFlags(&written, cudaEventDisableTiming));
    const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> owner(written, cudaEventDestroy);
    check(cudaEventRecord(written, exec.cuda_stream()));
    check(cudaStreamWaitEvent(stream, written, 0));
  }
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

void detail::await_copies(Memory to_memory) {
  const CallScope call(current_executor(Memory::device));
  check(cudaStreamSynchronize(resources_of(current_instance()).towards(to_memory)));
}

#else

// No Executor for a GPU can be made in this variant, so there is no work for the rest of these.
int device_ordinal() { return -1; }
std::intptr_t device_stream() { return -1; }
int detail::visible_gpus() { return 0; }
std::string detail::gpu_name() { return {}; }
Index detail::shared_memory_bytes(int /*blocks*/) { return 0; }
int detail::selected_gpu() { return -1; }
void detail::select_gpu(int /*ordinal*/) {}
void detail::await_unknown_streams() {}
std::shared_ptr<void> detail::allocate_on_device(Index /*bytes*/, bool /*for_upload*/) { return nullptr; }
std::shared_ptr<void> detail::borrow_pinned(Index /*bytes*/) { return nullptr; }
void detail::zero_on_device(void* /*to*/, Index /*bytes*/) {}
void detail::start_copy(void* /*to*/, Memory /*to_memory*/, const void* /*from*/, Index /*bytes*/) {}
void detail::await_copies(Memory /*to_memory*/) {}

#endif

}  // namespace hotloop
