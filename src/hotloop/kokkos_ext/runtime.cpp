#include "hotloop/kokkos_ext/runtime.hpp"

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <cstdlib>

#include "hotloop/kokkos_ext/cpu_share.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop {
namespace {

struct RuntimeState {
  std::recursive_mutex mutex;
  std::atomic<bool> entered = false;
  std::atomic<bool> finalized = false;
  bool owns_kokkos = false;
  bool forked = false;
  Settings defaults;
  int deferred_threads = 0;  // the size of the pool, if Kokkos was started with one thread in its place
  bool watches_load = false;
  std::optional<detail::CpuQuota> quota;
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
  detail::forget_cpu_load();
}

[[maybe_unused]] bool any_is_set(std::initializer_list<const char*> variables) {
  return std::ranges::any_of(variables, [](const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != '\0';
  });
}

// Unless the user has chosen the number of threads, a quota caps it. Unless they have chosen that, or how
// threads wait, or where they run, it also follows the load.
void share_cores([[maybe_unused]] const Settings& settings) {
#ifdef KOKKOS_ENABLE_OPENMP
  if (settings.threads > 0 || any_is_set({"OMP_NUM_THREADS", "KOKKOS_NUM_THREADS"})) return;
  if (Kokkos::is_initialized() && HostExec().concurrency() != omp_get_num_procs()) return;
  RuntimeState& state = runtime();
  state.quota = detail::find_cpu_quota();
  state.watches_load = !any_is_set({"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"}) &&
                       omp_get_proc_bind() == omp_proc_bind_false;
#endif
}

int within_quota(int threads) {
  const std::optional<detail::CpuQuota>& quota = runtime().quota;
  return quota ? std::min(threads, static_cast<int>(std::ceil(quota->cores))) : threads;
}

// Kokkos sets the thread's GPU and its number of OpenMP threads, which other libraries go by too.
void start_without_side_effects(Settings settings) {
  const int gpus = detail::visible_gpus();
  const bool chooses_gpu = settings.device >= 0 && gpus > 0;
  if (chooses_gpu) settings.device %= gpus;
  const int callers_gpu = detail::selected_gpu();
#ifdef KOKKOS_ENABLE_OPENMP
  // Kokkos has a fixed table of its threads, and writes past its end if there are more.
  constexpr int most_threads = 512;
  const int callers_threads = omp_get_max_threads();
  if (settings.threads > 0 || !any_is_set({"KOKKOS_NUM_THREADS"})) {
    settings.threads =
        std::min(settings.threads > 0 ? settings.threads : within_quota(callers_threads), most_threads);
    if (!settings.shares_kokkos && detail::can_choose_threads)
      runtime().deferred_threads = std::exchange(settings.threads, 1);
  }
  // Kokkos first counts the threads of a parallel region, which would start them all.
  if (settings.threads > 0) omp_set_num_threads(settings.threads);
  detail::start_kokkos(settings);
  omp_set_num_threads(callers_threads);
#else
  detail::start_kokkos(settings);
#endif
  if (!chooses_gpu) detail::select_gpu(callers_gpu);
}

void finalize_at_exit() {
  // Host threads need no shutting down, and a daemon thread may be in the middle of a launch.
  if (has_device() || Kokkos::Profiling::profileLibraryLoaded()) finalize();
}

void start(const Settings& settings) {
  RuntimeState& state = runtime();
  if (state.finalized) fail(ErrorKind::runtime, "hotloop was used after it was finalized");
  if (!state.entered) share_cores(settings);
  if (!Kokkos::is_initialized()) {
    if (state.entered) fail(ErrorKind::runtime, "hotloop was used after Kokkos::finalize");
    start_without_side_effects(settings);
    state.owns_kokkos = true;
    std::atexit(finalize_at_exit);
  }
  if (!state.entered.exchange(true)) pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  detail::adopt_calling_thread();
}

}  // namespace

void initialize(const Settings& settings) {
  const std::lock_guard lock(runtime().mutex);
  if (settings.threads != 0) set_thread_limit(settings.threads);
  start(settings);
}

void set_default_settings(const Settings& settings) {
  const std::lock_guard lock(runtime().mutex);
  runtime().defaults = settings;
}

void finalize() {
  RuntimeState& state = runtime();
  const std::lock_guard lock(state.mutex);
  if (!state.owns_kokkos || state.forked || !Kokkos::is_initialized() || state.finalized) return;
  detail::adopt_calling_thread();
  detail::select_gpu(device_ordinal());
  state.finalized = true;
  Kokkos::finalize();
}

void detail::enter() {
  thread_local bool has_entered = false;
  if (has_entered && Kokkos::is_initialized()) return;
  // A worker must not wait for the lock that its own launch holds.
  if (in_parallel_region() && runtime().entered) return;
  const std::lock_guard lock(runtime().mutex);
  start(runtime().defaults);
  has_entered = true;
}

std::unique_lock<std::recursive_mutex> lock_kokkos() {
  std::unique_lock lock(runtime().mutex);
  start(runtime().defaults);
  return lock;
}

int detail::pool_threads(const HostExec& exec) {
  return within_quota(runtime().deferred_threads > 0 ? runtime().deferred_threads : threads_of(exec));
}

int detail::threads_for_load(int usable) {
  return runtime().watches_load ? std::min(usable, free_cores(runtime().quota)) : usable;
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
  const CallScope call(*this);
  instance<DeviceExec>().fence();
}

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
          .device = detail::gpu_name()};
}

}  // namespace hotloop
