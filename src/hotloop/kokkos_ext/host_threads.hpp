#pragma once

// Launches on the host without Kokkos's headers. The parallel_for itself is compiled into the library.
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop {

struct GroupOptions {
  double nanoseconds = 1000;
  // For each group. Up to Target::fast_scratch_bytes it is shared memory on a GPU, and beyond that global.
  Index scratch_bytes = 0;
  // The size of a group on a GPU: a power of two. Groups of up to 32 share a block and sum by shuffles.
  int gpu_threads = 128;
};

// The threads that work together on one item of for_each_group, with their scratch memory.
// Every thread of the group must reach each barrier and each reduction.
//
// On a CPU the group is one thread, and these calls compile to nothing.
class HostGroup {
 public:
  HOTLOOP_FUNCTION explicit HostGroup(void* scratch) : scratch_(scratch) {}
  HOTLOOP_FUNCTION static constexpr int rank() { return 0; }
  HOTLOOP_FUNCTION static constexpr int size() { return 1; }
  HOTLOOP_FUNCTION static void barrier() {}
  // Over the group's threads, in a fixed order, and given to all of them. `sum` takes a 32 or 64-bit number,
  // or a struct of up to 64 bytes with `+=`. `min` and `max` take numbers that are not NaN.
  template <class T>
  HOTLOOP_FUNCTION static T sum(T value) {
    return value;
  }
  template <class T>
  HOTLOOP_FUNCTION static T min(T value) {
    return value;
  }
  template <class T>
  HOTLOOP_FUNCTION static T max(T value) {
    return value;
  }
  // Uninitialised, and aligned for any lanes.
  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

 private:
  void* scratch_;
};

namespace detail {

// A functor with its type erased, so that the launch is compiled once and each functor once, whether it runs
// on many threads or on the caller's. One indirect call serves a whole run of items.
struct HostWork {
  const char* label;
  Index count;
  double nanoseconds;
  Index scratch_bytes;
  const void* functor;
  void (*run)(const void* functor, Index begin, Index end, void* scratch);
};

template <class Functor>
void run_groups(const void* functor, Index begin, Index end, void* scratch) {
  for (Index item = begin; item < end; ++item)
    (*static_cast<const Functor*>(functor))(HostGroup(scratch), item);
}

struct HostReduction;
void launch_on_executor(const Executor& executor, const HostWork& work,
                        const HostReduction* reduction = nullptr);

}  // namespace detail

// Stands in for the execution space of a host executor. Code that is compiled while a user waits launches
// through this, since Kokkos's headers take longer to compile than all the rest of it.
struct HostThreads {
  using memory_space = Kokkos::HostSpace;
  const Executor& executor;

  operator const Executor&() const { return executor; }  // NOLINT(*-explicit-*)
};

template <int MinBlocks = 1, bool WholeTeams = false, class Functor>
void for_each_group(const HostThreads& threads, const char* label, Index count, const Functor& functor,
                    const GroupOptions& options = {}) {
  detail::launch_on_executor(threads, {label, count, options.nanoseconds, options.scratch_bytes, &functor,
                                       detail::run_groups<Functor>});
}

}  // namespace hotloop
