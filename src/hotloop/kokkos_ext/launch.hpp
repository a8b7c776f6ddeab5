#pragma once

// How every algorithm reaches Kokkos::parallel_for.
#include <algorithm>

#include "hotloop/core/progress.hpp"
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
  detail::enter();
  if constexpr (Target<DeviceExec>::is_gpu) {
    if (executor.is_device()) return body(executor.instance<DeviceExec>());
  }
  const detail::ThreadLimitScope limit(executor.thread_limit());
  return body(executor.instance<HostExec>());
}

namespace detail {

template <class Functor>
void run_items(const void* functor, Index begin, Index end, void* /*scratch*/) {
  for (Index item = begin; item < end; ++item) (*static_cast<const Functor*>(functor))(item);
}

template <class Exec>
void run_on_host(const Exec& exec, const HostWork& work) {
  if constexpr (std::is_same_v<Exec, HostExec>) {
    launch_on_host(exec, work);
  } else {
    const ThreadLimitScope limit(exec.concurrency());
    launch_on_host(HostExec(), work);
  }
}

// Calls launch(begin, end) until `count` items are launched: below 2^31 threads at a time, and for an
// observer in pieces of about a tenth of a second, each waited for.
template <class Exec, class Launch>
void launch_in_pieces(const Exec& exec, const char* label, Index count, double nanoseconds, Index most,
                      const Launch& launch) {
  constexpr double cpu_nanoseconds_per_piece = 50e9;
  const double timely = std::max(cpu_nanoseconds_per_piece / std::max(nanoseconds, 0.01), 16384.0);
  const Index piece = is_observed() ? std::min(static_cast<Index>(timely), most) : most;
  Task task(label, count);
  for (Index begin = 0; begin < count; begin += piece) {
    {
      const auto lock = lock_kokkos();
      launch(begin, std::min(begin + piece, count));
    }
    if (count > piece) exec.fence();
    task.advance(piece);
  }
}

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
  constexpr Index fast_bytes = Target<Exec>::fast_scratch_bytes;
  const int threads = options.gpu_threads;
  const Index bytes = round_up(options.scratch_bytes, 16);
  const Index groups =
      WithinWarp ? std::clamp<Index>(fast_bytes / std::max<Index>(bytes, 1), 1, 128 / threads) : 1;
  const int team_size = WithinWarp ? static_cast<int>(groups) : threads;
  // Kokkos adds 8 bytes for each of a team, and throws unless `Blocks` teams fit a multiprocessor.
  const auto& device = exec.cuda_device_prop();
  const auto shared_bytes =
      static_cast<Index>(std::min(device.sharedMemPerBlock, device.sharedMemPerMultiprocessor / Blocks));
  // Kokkos's own slow scratch memory would be set aside for all the threads that a GPU can hold, which runs
  // to many gigabytes. Here launches take turns on a small workspace.
  constexpr Index workspace_bytes = Index{256} << 20;
  const bool spills = bytes * groups > std::min(fast_bytes, shared_bytes - 8 * team_size - 256);
  const Index most = spills ? std::max<Index>(workspace_bytes / bytes, 1) : (Index{1} << 30) / threads;
  const auto workspace = spills ? allocate(std::min(count, most) * bytes, Memory::device) : nullptr;
  launch_in_pieces(exec, label, count, options.nanoseconds, most, [&](Index begin, Index end) {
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
// work is done: fence before the host reads a result or lets go of memory that the functor uses.
template <class Exec, class Functor>
void for_each(const Exec& exec, const char* label, Index count, const Functor& functor,
              const LaunchOptions& options = {}) {
  if (count <= 0) return;
  if constexpr (Target<Exec>::is_gpu) {
    detail::launch_in_pieces(
        exec, label, count, options.nanoseconds, Index{1} << 30, [&](Index begin, Index end) {
          const Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>> policy(exec, begin, end);
          Kokkos::parallel_for(label, detail::with_launch_hint<Functor>(policy), functor);
        });
  } else {
    detail::run_on_host(exec, {label, count, options.nanoseconds, 0, &functor, detail::run_items<Functor>});
  }
}

// The same with a group of threads and scratch memory for each item: functor(group, item), where the
// type of `group` is a template parameter (group.hpp). Groups have at most 256 threads.
template <class Exec, class Functor>
void for_each_group(const Exec& exec, const char* label, Index count, const Functor& functor,
                    const GroupOptions& options = {}) {
  if (count <= 0) return;
  const int threads = options.gpu_threads;
  require(threads > 0 && threads <= 256 && (threads & (threads - 1)) == 0, label, ": a group of ", threads,
          " threads; expected a power of two up to 256");
  if constexpr (!Target<Exec>::is_gpu) {
    detail::run_on_host(exec, {label, count, options.nanoseconds, options.scratch_bytes, &functor,
                               detail::run_groups<Functor>});
  } else if (threads <= Target<Exec>::coalescing) {
    detail::launch_teams<true>(exec, label, count, functor, options);
  } else {
    detail::launch_teams<false>(exec, label, count, functor, options);
  }
}

}  // namespace hotloop
