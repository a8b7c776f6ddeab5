#include "hotloop/kokkos_ext/runtime.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop {
namespace {

struct RuntimeState {
  std::recursive_mutex mutex;
  std::atomic<bool> entered = false;
  std::atomic<bool> finalized = false;
  bool owns_kokkos = false;
  bool forked = false;
};

// Never destroyed: other threads may still be at work while the process exits.
RuntimeState& runtime() {
  static auto* state = new RuntimeState;
  return *state;
}

// A child would wait for ever on threads that only its parent has. Without a pool it makes its own.
void before_fork() {
  runtime().mutex.lock();
#ifdef KOKKOS_ENABLE_OPENMP
  if (omp_in_parallel() == 0) omp_pause_resource_all(omp_pause_soft);
#endif
}

void after_fork_in_parent() { runtime().mutex.unlock(); }

void after_fork_in_child() {
  // The child's thread has a new id, so it cannot unlock what the parent's locked.
  new (&runtime().mutex) std::recursive_mutex;
  runtime().forked = true;
}

Settings with_visible_device(Settings settings) {
#ifdef KOKKOS_ENABLE_CUDA
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess)
    fail(ErrorKind::runtime, "the cuda variant cannot start: ", cudaGetErrorString(status));
  if (settings.device >= 0) settings.device %= devices;
#endif
  return settings;
}

// Kokkos has a fixed table of its OpenMP threads, and writes past its end if there are more.
Settings within_thread_table(Settings settings) {
#ifdef KOKKOS_ENABLE_OPENMP
  constexpr int most_threads = 512;
  if ((settings.threads > 0 ? settings.threads : omp_get_max_threads()) > most_threads)
    settings.threads = most_threads;
#endif
  return settings;
}

void finalize_at_exit() {
  // Host threads need no shutting down, and a daemon thread may be in the middle of a launch.
  if (has_device() || Kokkos::Profiling::profileLibraryLoaded()) finalize();
}

// CUDA starts every thread on GPU 0, and older releases of Kokkos select their GPU only on the first.
void select_device_once() {
#ifdef KOKKOS_ENABLE_CUDA
  thread_local bool selected = false;
  if (!std::exchange(selected, true) && !runtime().forked) cudaSetDevice(DeviceExec().cuda_device());
#endif
}

void start(const Settings& settings) {
  RuntimeState& state = runtime();
  if (state.finalized) fail(ErrorKind::runtime, "hotloop was used after it was finalized");
  if (!Kokkos::is_initialized()) {
    if (state.entered) fail(ErrorKind::runtime, "hotloop was used after Kokkos::finalize");
    detail::start_kokkos(within_thread_table(with_visible_device(settings)));
    state.owns_kokkos = true;
    std::atexit(finalize_at_exit);
  }
  if (!state.entered.exchange(true)) pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  detail::adopt_calling_thread();
  select_device_once();
}

}  // namespace

void initialize(const Settings& settings) {
  const std::lock_guard lock(runtime().mutex);
  if (settings.threads != 0) set_thread_limit(settings.threads);
  start(settings);
}

void finalize() {
  RuntimeState& state = runtime();
  const std::lock_guard lock(state.mutex);
  if (!state.owns_kokkos || state.forked || !Kokkos::is_initialized() || state.finalized.exchange(true))
    return;
  detail::adopt_calling_thread();
  Kokkos::finalize();
}

void detail::enter() {
  thread_local bool has_entered = false;
  if (has_entered && Kokkos::is_initialized()) return;
#ifdef KOKKOS_ENABLE_OPENMP
  // A worker must not wait for the lock that its own launch holds.
  if (omp_in_parallel() != 0 && runtime().entered) return;
#endif
  const std::lock_guard lock(runtime().mutex);
  start({});
  has_entered = true;
}

std::unique_lock<std::recursive_mutex> lock_kokkos() {
  std::unique_lock lock(runtime().mutex);
  start({});
  return lock;
}

bool has_device() { return Target<DeviceExec>::is_gpu; }

Executor::Executor(Memory memory) : memory_(memory) {
  if (memory == Memory::host) return;
  if (!has_device()) fail(ErrorKind::unsupported, "this variant of hotloop was built without CUDA");
  if (runtime().forked) {
    fail(ErrorKind::runtime, "CUDA does not survive fork: start worker processes with the spawn method");
  }
}

Executor Executor::host(int threads) {
  require(threads >= 0, "the number of threads is ", threads, "; expected 0 or more");
  Executor executor;
  executor.threads_ = threads;
  return executor;
}

int Executor::concurrency() const {
  return visit(*this, []<class Exec>(const Exec& exec) -> int {
    if constexpr (Target<Exec>::is_gpu) {
      return exec.concurrency();
    } else {
      return detail::usable_threads(exec);
    }
  });
}

void Executor::fence() const {
  if (!is_device()) return;
  detail::enter();
  instance<DeviceExec>().fence();
}

#ifdef KOKKOS_ENABLE_CUDA

int device_ordinal() {
  detail::enter();
  return DeviceExec().cuda_device();
}

std::intptr_t device_stream() {
  detail::enter();
  cudaStream_t stream = DeviceExec().cuda_stream();
  return reinterpret_cast<std::intptr_t>(stream == nullptr ? cudaStreamLegacy : stream);
}

static std::string device_name() { return DeviceExec().cuda_device_prop().name; }

#else

int device_ordinal() { return -1; }
std::intptr_t device_stream() { return -1; }
static std::string device_name() { return {}; }

#endif

Info info() {
  const int threads = Executor::host().concurrency();
  const bool threaded = std::string_view(HostExec::name()) != "Serial";
  return {.version = HOTLOOP_VERSION,
          .kokkos_version =
              concat(KOKKOS_VERSION / 10000, '.', KOKKOS_VERSION / 100 % 100, '.', KOKKOS_VERSION % 100),
          .backend = has_device() ? "cuda" : (threaded ? "openmp" : "serial"),
          .isa = HOTLOOP_ISA,
          .threads = threads,
          .vector_bits = 8 * register_bytes,
          .device = device_name()};
}

}  // namespace hotloop
