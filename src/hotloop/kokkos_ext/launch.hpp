#pragma once

// How every algorithm reaches Kokkos::parallel_for and Kokkos::parallel_reduce.
#include <algorithm>

#include "hotloop/core/progress.hpp"
#include "hotloop/kokkos_ext/device.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/kokkos_ext/group.hpp"
#include "hotloop/kokkos_ext/host_launch.hpp"
#include "hotloop/kokkos_ext/views.hpp"

namespace hotloop {

struct LaunchOptions {
  // A rough guess at one item's time on one CPU core. It sets how many threads are worth waking and how
  // the work is shared out, never the result.
  double nanoseconds = 1000;
};

// Calls `body` with the execution space instance that `executor` stands for: a HostExec or a DeviceExec.
template <class Body>
decltype(auto) visit(const Executor& executor, Body&& body) {
  const CallScope call(executor);
  if constexpr (Target<DeviceExec>::is_gpu) {
    if (executor.is_device()) return body(executor.instance<DeviceExec>());
  }
  return body(executor.instance<HostExec>());
}

namespace detail {

template <class Functor>
void run_items(const void* functor, Index begin, Index end, void* /*scratch*/) {
  for (Index item = begin; item < end; ++item) (*static_cast<const Functor*>(functor))(item);
}

template <class Exec>
void run_on_host(const Exec& exec, const HostWork& work, const HostReduction* reduction = nullptr) {
  if constexpr (std::is_same_v<Exec, HostExec>) {
    launch_on_host(exec, work, reduction);
  } else {
    launch_on_executor(exec, work, reduction);
  }
}

template <class Functor, class Value>
void reduce_items(const void* functor, Index begin, Index end, void* partial) {
  Value value = *static_cast<Value*>(partial);  // a local can stay in registers
  for (Index item = begin; item < end; ++item) (*static_cast<const Functor*>(functor))(item, value);
  *static_cast<Value*>(partial) = value;
}

// Calls launch(begin, end) for batches of at most `most` items. A running kernel cannot be cancelled, so
// under an observer the batches take about a tenth of a second, and each is waited for.
template <class Exec, class Launch>
void launch_in_batches(const Exec& exec, const char* label, Index count, double nanoseconds, Index most,
                       const Launch& launch) {
  constexpr double cpu_nanoseconds_per_batch = 50e9;
  const double timely = std::max(cpu_nanoseconds_per_batch / std::max(nanoseconds, 0.01), 16384.0);
  const Index batch = is_observed() ? std::min(static_cast<Index>(timely), most) : most;
  Task task(label, count);
  for (Index begin = 0; begin < count; begin += batch) {
    {
      const auto lock = lock_kokkos();
      launch(begin, std::min(begin + batch, count));
    }
    if (count > batch && is_observed()) exec.fence();
    task.advance(batch);
  }
}

// Before 4.6, Kokkos fails on CUDA ranges of 2^31 items.
inline constexpr Index most_gpu_threads = Index{1} << 30;

// A functor travels as a kernel argument if it fits the 4 kB for those, with room for Kokkos's own part.
// A larger one goes through constant memory: the hint would ask for a way that Kokkos 3.4 cannot compile.
template <class Functor, class Policy>
auto with_launch_hint(const Policy& policy) {
  if constexpr (sizeof(Functor) < 3700) {
    return Kokkos::Experimental::require(policy, Kokkos::Experimental::WorkItemProperty::HintLightWeight);
  } else {
    return policy;
  }
}

template <class Exec, class Functor, bool WithinWarp>
struct TeamFunctor {
  using Group = DeviceGroup<Exec, WithinWarp>;
  Functor functor;
  Index begin, end, scratch_bytes;
  int threads;
  char* slow_scratch;  // for all the groups of a launch, or null if they use shared memory

  HOTLOOP_FUNCTION void operator()(const typename Group::Member& member) const {
    const int groups = WithinWarp ? member.team_size() : 1;
    const int slot = WithinWarp ? member.team_rank() : 0;
    const Index item = begin + Index{member.league_rank()} * groups + slot;
    char* scratch = nullptr;
    if (slow_scratch != nullptr) {
      scratch = slow_scratch + (item - begin) * scratch_bytes;
    } else if (scratch_bytes > 0) {
      scratch = static_cast<char*>(member.team_scratch(0).get_shmem(scratch_bytes * groups + 16));
      scratch += (16 - reinterpret_cast<std::uintptr_t>(scratch) % 16) % 16 + slot * scratch_bytes;
    }
    if (item >= end) return;
    if constexpr (WithinWarp) {
      // The range is as long as the vector, so each lane runs the body exactly once.
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(member, threads),
                           [&](int lane) { functor(Group(member, lane, threads, scratch), item); });
    } else {
      functor(Group(member, member.team_rank(), threads, scratch), item);
    }
  }
};

// `Blocks` of the largest size must fit a multiprocessor at once, which caps the registers of a thread.
template <bool WithinWarp, int Blocks = 1, class Exec, class Functor>
void launch_teams(const Exec& exec, const char* label, Index count, const Functor& functor,
                  const GroupOptions& options) {
  const CallScope call(exec);
  constexpr Index fast_bytes = Target<Exec>::fast_scratch_bytes;
  const int threads = options.gpu_threads;
  const Index bytes = round_up(options.scratch_bytes, 16);
  const Index groups =
      WithinWarp ? std::clamp<Index>(fast_bytes / std::max<Index>(bytes, 1), 1, 128 / threads) : 1;
  const int team_size = WithinWarp ? static_cast<int>(groups) : threads;
  // Kokkos adds 8 bytes for each of a team, and throws unless `Blocks` teams fit a multiprocessor.
  const Index shared_bytes = shared_memory_bytes(Blocks);
  // Kokkos's own slow scratch memory would be set aside for all the threads that a GPU can hold, which runs
  // to many gigabytes. Here one batch after another uses a small workspace.
  constexpr Index workspace_bytes = Index{256} << 20;
  const bool spills = bytes * groups > std::min(fast_bytes, shared_bytes - 8 * team_size - 512);
  const Index most = spills ? std::max<Index>(workspace_bytes / bytes, 1) : most_gpu_threads / threads;
  const auto workspace = spills ? allocate(std::min(count, most) * bytes, Memory::device) : nullptr;
  launch_in_batches(exec, label, count, options.nanoseconds, most, [&](Index begin, Index end) {
    // The bound keeps the compiler from giving a thread more registers than a block of this
    // size can have.
    using Policy = Kokkos::TeamPolicy<Exec, Kokkos::LaunchBounds<WithinWarp ? 128 : 256, Blocks>>;
    Policy policy(exec, static_cast<int>(divide_up(end - begin, groups)), team_size,
                  WithinWarp ? threads : 1);
    if (bytes > 0 && !spills) policy.set_scratch_size(0, Kokkos::PerTeam(bytes * groups + 32));
    Kokkos::parallel_for(label, with_launch_hint<Functor>(policy),
                         TeamFunctor<Exec, Functor, WithinWarp>{functor, begin, end, bytes, threads,
                                                                static_cast<char*>(workspace.get())});
  });
}

}  // namespace detail

// Runs functor(item) for each item from 0 to count - 1, in any order. The functor must not throw.
// Long work reports to this thread's observer, which may cancel it. On a GPU the call returns before the
// work is done, which is ordered on `exec`.
template <class Exec, class Functor>
void for_each(const Exec& exec, const char* label, Index count, const Functor& functor,
              const LaunchOptions& options = {}) {
  if (count <= 0) return;
  if constexpr (Target<Exec>::is_gpu) {
    const CallScope call(exec);
    detail::launch_in_batches(
        exec, label, count, options.nanoseconds, detail::most_gpu_threads, [&](Index begin, Index end) {
          const Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>> policy(exec, begin, end);
          Kokkos::parallel_for(label, detail::with_launch_hint<Functor>(policy), functor);
        });
  } else {
    detail::run_on_host(exec, {label, count, options.nanoseconds, 0, &functor, detail::run_items<Functor>});
  }
}

// Kokkos::parallel_reduce of functor(item, value), under hotloop's thread limits. Partial results are joined
// in no fixed order. On a GPU it is one launch, of at most 2^30 items, and a result in a device View is not
// waited for.
template <class Exec, class Functor, class Reducer>
void parallel_reduce(const Exec& exec, const char* label, Index count, const Functor& functor,
                     const Reducer& reducer, const LaunchOptions& options = {}) {
  if constexpr (Target<Exec>::is_gpu) {
    require(count <= detail::most_gpu_threads, label, ": ", count, " items; expected at most 2^30");
    const CallScope call(exec);
    const auto lock = lock_kokkos();
    const Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>> policy(exec, 0, count);
    Kokkos::parallel_reduce(label, detail::with_launch_hint<Functor>(policy), functor, reducer);
  } else {
    using Value = typename Reducer::value_type;
    Value total;
    reducer.init(total);
    const auto launch = [&](const detail::WorkerPolicy& policy, const detail::Workers& workers) {
      Kokkos::parallel_reduce(label, policy, detail::ReducingWorkers<Value>{workers}, reducer);
      reducer.join(total, reducer.reference());
    };
    const detail::HostReduction reduction{&total, std::cref(launch)};
    detail::run_on_host(
        exec, {label, count, options.nanoseconds, 0, &functor, detail::reduce_items<Functor, Value>},
        &reduction);
    reducer.reference() = total;
  }
}

// As for_each, with a group of threads and scratch memory for each item: functor(group, item), where the
// type of `group` is a template parameter (group.hpp). Groups have at most 256 threads.
// On a GPU, MinBlocks blocks must fit a multiprocessor, which caps the registers of a thread. WholeTeams
// gives even a small group a block of its own, so that the kernel is compiled once and not twice.
template <int MinBlocks = 1, bool WholeTeams = false, class Exec, class Functor>
void for_each_group(const Exec& exec, const char* label, Index count, const Functor& functor,
                    const GroupOptions& options = {}) {
  if (count <= 0) return;
  const int threads = options.gpu_threads;
  require(threads > 0 && threads <= 256 && (threads & (threads - 1)) == 0, label, ": a group of ", threads,
          " threads; expected a power of two up to 256");
  if constexpr (!Target<Exec>::is_gpu) {
    detail::run_on_host(exec, {label, count, options.nanoseconds, options.scratch_bytes, &functor,
                               detail::run_groups<Functor>});
  } else {
    if constexpr (!WholeTeams) {
      if (threads <= Target<Exec>::coalescing)
        return detail::launch_teams<true, MinBlocks>(exec, label, count, functor, options);
    }
    detail::launch_teams<false, MinBlocks>(exec, label, count, functor, options);
  }
}

}  // namespace hotloop
