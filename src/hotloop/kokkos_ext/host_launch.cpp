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
thread_local int scoped_thread_limit = 0;
thread_local bool inside_launch = false;

// Each worker starts on its own contiguous share, which keeps pages on their NUMA node, and then helps
// with the others'. Kokkos's dynamic schedule does the like, but cannot stop at a deadline to report
// progress, nor use fewer threads than the pool has.
struct alignas(64) Share {
  std::atomic<Index> next;
  Index end;
};

struct Worker {
  const detail::HostWork& work;
  Share* shares;
  int workers;
  Index claim;
  std::byte* scratch;
  Index scratch_stride;
  double deadline;

  void operator()(int worker) const {
    const bool was_inside = std::exchange(inside_launch, true);
    bool in_time = true;
    for (int turn = 0; turn < workers && in_time; ++turn) {
      Share& share = shares[(worker + turn) % workers];
      while (in_time && share.next.load(std::memory_order_relaxed) < share.end) {
        const Index begin = share.next.fetch_add(claim, std::memory_order_relaxed);
        if (begin >= share.end) break;
        work.run(work.functor, begin, std::min(begin + claim, share.end), scratch + worker * scratch_stride);
        in_time = deadline == 0 || seconds_now() < deadline;
      }
    }
    inside_launch = was_inside;
  }

  [[nodiscard]] Index remaining() const {
    Index items = 0;
    for (int i = 0; i < workers; ++i) items += std::max<Index>(shares[i].end - shares[i].next, 0);
    return items;
  }
};

void run_workers(const HostExec& exec, const Worker& worker) {
  if (worker.workers == 1) {
    const Region region(worker.work.label);
    return worker(0);
  }
  const auto lock = lock_kokkos();
  Kokkos::RangePolicy<HostExec, Kokkos::IndexType<int>> policy(exec, 0, worker.workers);
  policy.set_chunk_size(1);
  Kokkos::parallel_for(worker.work.label, policy, worker);
}

}  // namespace

void set_thread_limit(int threads) {
  require(threads >= 0, "the number of threads is ", threads, "; expected 0 or more");
  global_thread_limit = threads;
}

detail::ThreadLimitScope::ThreadLimitScope(int threads) : outer_(scoped_thread_limit) {
  if (threads > 0) scoped_thread_limit = threads;
}

detail::ThreadLimitScope::~ThreadLimitScope() { scoped_thread_limit = outer_; }

int detail::usable_threads(const HostExec& exec) {
  int threads = inside_launch ? 1 : exec.concurrency();
  for (const int limit : {global_thread_limit.load(), scoped_thread_limit}) {
    if (limit > 0) threads = std::min(threads, limit);
  }
  return threads;
}

void detail::launch_on_host(const HostExec& exec, const HostWork& work) {
  const double item_nanoseconds = std::max(work.nanoseconds, 0.01);
  const double worthwhile =
      std::min(static_cast<double>(work.count) * item_nanoseconds / nanoseconds_per_worker,
               static_cast<double>(work.count));
  if (worthwhile < 1 && work.scratch_bytes == 0) {
    const Region region(work.label);
    return work.run(work.functor, 0, work.count, nullptr);
  }
  enter();
  const int workers = static_cast<int>(std::clamp<double>(worthwhile, 1, usable_threads(exec)));
  std::vector<Share> shares(workers);
  for (int i = 0; i < workers; ++i) {
    shares[i].next = work.count / workers * i + std::min<Index>(i, work.count % workers);
    shares[i].end = shares[i].next + work.count / workers + (i < work.count % workers ? 1 : 0);
  }
  const Index claim =
      std::min(static_cast<Index>(nanoseconds_per_claim / item_nanoseconds), work.count / workers / 8);
  const Index scratch_stride = work.scratch_bytes == 0 ? 0 : round_up(work.scratch_bytes, 64) + scratch_gap;
  const auto scratch =
      scratch_stride == 0 ? nullptr : allocate(scratch_stride * workers - scratch_gap, Memory::host);
  Worker worker{work,
                shares.data(),
                workers,
                std::max<Index>(claim, 1),
                static_cast<std::byte*>(scratch.get()),
                scratch_stride,
                0};

  // An observer must not throw across a parallel region, so nested work is not shown to it.
  if (inside_launch || !is_observed()) return run_workers(exec, worker);
  Task task(work.label, work.count);
  task.advance(0);
  for (Index left = work.count; left > 0;) {
    worker.deadline = seconds_now() + report_interval_seconds;
    {
      const ProgressScope unobserved(nullptr);
      run_workers(exec, worker);
    }
    const Index before = std::exchange(left, worker.remaining());
    task.advance(before - left);
  }
}

void detail::launch_on_executor(const Executor& executor, const HostWork& work) {
  if (work.count <= 0) return;
  enter();
  const ThreadLimitScope limit(executor.thread_limit());
  launch_on_host(executor.instance<HostExec>(), work);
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
  detail::enter();
  for_each(HostExec(), label, count, guarded, {.nanoseconds = nanoseconds_per_claim});
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace hotloop
