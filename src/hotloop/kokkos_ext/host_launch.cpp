#include "hotloop/kokkos_ext/host_launch.hpp"

#include <atomic>
#include <limits>
#include <vector>

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop {
namespace {

// Waking a thread pays once it gets this much work.
constexpr double nanoseconds_per_worker = 8e3;
// A worker claims this much at a time: long enough for the prefetcher, short enough to share out evenly.
constexpr double nanoseconds_per_claim = 200e3;
// Between two workers' scratch memory. A prefetcher runs several pages on, and would take the other's lines.
constexpr Index scratch_gap = Index{32} << 10;

std::atomic<int> global_thread_limit = 0;
thread_local bool inside_launch = false;

// Work on the calling thread skips Kokkos, whose launch would wake the others. A tool sees it as a region.
template <class Body>
void run_alone(const char* label, const Body& body) {
  const bool profiled = detail::is_profiled();
  if (profiled) Kokkos::Profiling::pushRegion(label);
  body();
  if (profiled) Kokkos::Profiling::popRegion();
}

void run_workers(const HostExec& exec, int threads, const detail::Workers& workers,
                 const detail::HostReduction* reduction) {
  // An observer must not throw across a parallel region, so nested work is not shown to it.
  const ProgressScope unobserved(nullptr);
  const int count = std::min(threads, static_cast<int>(workers.shares.size()));
  if (count == 1) {
    return run_alone(workers.work.label,
                     [&] { workers.run(0, reduction != nullptr ? reduction->total : workers.scratch); });
  }
  const auto lock = lock_kokkos();
  // Not `count` threads, which differs from launch to launch: OpenMP ends those that a launch leaves out.
  detail::with_threads(exec, threads, [&](const HostExec& instance) {
    detail::WorkerPolicy policy(instance, 0, count);
    policy.set_chunk_size(1);
    if (reduction != nullptr) return reduction->launch(policy, workers);
    Kokkos::parallel_for(workers.work.label, policy, workers);
  });
}

}  // namespace

void detail::Workers::run(int worker, void* memory) const {
  const bool was_inside = std::exchange(inside_launch, true);
  bool in_time = true;
  for (std::size_t visited = 0; visited < shares.size() && in_time; ++visited) {
    Share& share = shares[(worker + visited) % shares.size()];
    while (in_time && share.next.load(std::memory_order_relaxed) < share.end) {
      const Index begin = share.next.fetch_add(claim, std::memory_order_relaxed);
      if (begin >= share.end) break;
      work.run(work.functor, begin, std::min(begin + claim, share.end), memory);
      in_time = deadline == 0 || seconds_now() < deadline;
    }
  }
  inside_launch = was_inside;
}

Index detail::Workers::remaining() const {
  Index items = 0;
  for (const Share& share : shares) items += std::max<Index>(share.end - share.next, 0);
  return items;
}

void set_thread_limit(int threads) {
  require(threads >= 0, "the number of threads is ", threads, "; expected 0 or more");
  global_thread_limit = threads;
}

bool detail::is_profiled() {
  return Kokkos::Profiling::profileLibraryLoaded() && !inside_launch && !in_parallel_region();
}

int detail::usable_threads(const HostExec& exec) {
  int threads = inside_launch || in_parallel_region() ? 1 : pool_threads(exec);
  for (const int limit : {global_thread_limit.load(), current_thread_limit()}) {
    if (limit > 0) threads = std::min(threads, limit);
  }
  return threads;
}

void detail::launch_on_host(const HostExec& exec, const HostWork& work, const HostReduction* reduction) {
  const double item_nanoseconds = std::max(work.nanoseconds, 0.01);
  const double worthwhile =
      std::min(static_cast<double>(work.count) * item_nanoseconds / nanoseconds_per_worker,
               static_cast<double>(work.count));
  if (worthwhile < 1 && work.scratch_bytes == 0) {
    return run_alone(work.label, [&] {
      work.run(work.functor, 0, work.count, reduction != nullptr ? reduction->total : nullptr);
    });
  }
  enter();
  const int usable = usable_threads(exec);
  const int count = static_cast<int>(std::clamp<double>(worthwhile, 1, usable));
  std::vector<Workers::Share> shares(count);
  for (int i = 0; i < count; ++i) {
    shares[i].next = work.count / count * i + std::min<Index>(i, work.count % count);
    shares[i].end = shares[i].next + work.count / count + (i < work.count % count ? 1 : 0);
  }
  const Index claim =
      std::min(static_cast<Index>(nanoseconds_per_claim / item_nanoseconds), work.count / count / 8);
  // Kokkos's scratch memory comes only with a launch of all threads, and is never given back.
  const Index scratch_stride = work.scratch_bytes == 0 ? 0 : round_up(work.scratch_bytes, 64) + scratch_gap;
  const auto scratch =
      scratch_stride == 0 ? nullptr : allocate(scratch_stride * count - scratch_gap, Memory::host);
  Workers workers{work, shares, std::max<Index>(claim, 1), static_cast<std::byte*>(scratch.get()),
                  scratch_stride};

  Task task(work.label, work.count);
  task.advance(0);
  for (Index left = work.count; left > 0;) {
    const int threads = count == 1 ? 1 : threads_for_load(usable);
    // Work pauses for the observer, and to take up cores that have come free.
    workers.deadline = is_observed() || threads < count ? seconds_now() + report_interval_seconds : 0;
    run_workers(exec, threads, workers, reduction);
    const Index before = std::exchange(left, workers.remaining());
    task.advance(before - left);
  }
}

void detail::launch_on_executor(const Executor& executor, const HostWork& work,
                                const HostReduction* reduction) {
  if (work.count <= 0) return;
  const CallScope call(executor);
  launch_on_host(executor.instance<HostExec>(), work, reduction);
}

void parallel_tasks(const char* label, Index count, const std::function<void(Index)>& body) {
  std::mutex mutex;
  std::exception_ptr first_error;
  Index first_failed = std::numeric_limits<Index>::max();
  const auto guarded = [&](Index task) {
    try {
      body(task);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (task < first_failed)
        std::tie(first_failed, first_error) = std::pair(task, std::current_exception());
    }
  };
  detail::launch_on_executor(
      current_executor(Memory::host),
      {label, count, nanoseconds_per_claim, 0, &guarded, detail::run_items<decltype(guarded)>});
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace hotloop
