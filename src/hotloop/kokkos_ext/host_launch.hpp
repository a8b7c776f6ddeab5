#pragma once

#include <atomic>
#include <span>

#include "hotloop/kokkos_ext/host_threads.hpp"
#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop::detail {

// The body of a host launch. Kokkos runs it once on each thread, and the threads share out the items: each
// starts on its own contiguous share, which keeps pages on their NUMA node, and then helps with the others'.
// Kokkos's dynamic schedule does the like, but cannot pause at a deadline for an observer to cancel.
struct Workers {
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;
  };

  const HostWork& work;
  std::span<Share> shares;
  Index claim;
  std::byte* scratch;
  Index scratch_stride;
  double deadline = 0;  // or 0 for none

  void operator()(int worker) const { run(worker, scratch + worker * scratch_stride); }
  void run(int worker, void* memory) const;
  [[nodiscard]] Index remaining() const;
};

template <class Value>
struct ReducingWorkers {
  const Workers& workers;
  void operator()(int worker, Value& partial) const { workers.run(worker, &partial); }
};

using WorkerPolicy = Kokkos::RangePolicy<HostExec, Kokkos::IndexType<int>>;

// What a reduction adds to HostWork, whose `run` then gets a partial result in place of scratch memory.
struct HostReduction {
  void* total;
  // Runs the workers by Kokkos::parallel_reduce, and joins their result to the total.
  std::function<void(const WorkerPolicy&, const Workers&)> launch;
};

void launch_on_host(const HostExec& exec, const HostWork& work, const HostReduction* reduction = nullptr);

// The threads that a launch on `exec` may use under the limits in force, on an idle machine.
int usable_threads(const HostExec& exec);

// The threads that stand behind `exec`, within the CPU quota; and how many of `usable` are worth waking now.
int pool_threads(const HostExec& exec);
int threads_for_load(int usable);

// Whether a tool listens. Never inside a launch: its callbacks are not thread-safe, and they fence.
bool is_profiled();

}  // namespace hotloop::detail
