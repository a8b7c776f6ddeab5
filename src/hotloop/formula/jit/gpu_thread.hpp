#pragma once

// The part of a loop's functor that is the same for every loop. It follows on_host.hpp or on_device.hpp.
#include <algorithm>

#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/jit/gpu.hpp"
#include "hotloop/formula/jit/operations.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"

namespace hotloop::formula::jit {

/// What Run is to code on the host. Neighbouring threads take neighbouring items.
struct GpuThread {
  const Word* given;
  Word first;
  Word threads;
  volatile Word* status;  // threads only ever store 1 there, so their order does not matter
  Word* partials;

  [[nodiscard]] HOTLOOP_INLINE Word take(Word position) const { return given[position]; }
  HOTLOOP_INLINE void give(Word position, Word word) const { partials[position] = word; }
  [[nodiscard]] HOTLOOP_INLINE Word first_item() const { return first; }

  /// The host then finds the earliest pass that fails, and its exception.
  HOTLOOP_INLINE bool fail(int /*number*/) const {  // NOLINT(modernize-use-nodiscard)
    *status = 1;
    return false;
  }
  HOTLOOP_INLINE static bool is_stopped() { return false; }
  [[nodiscard]] HOTLOOP_INLINE bool is_needless() const { return *status != 0; }
  HOTLOOP_INLINE void signal(int site, double result, double a, double b) const {
    const int error = float_error_in(result, a, b);
    if (error >= 0) status[detail::status_word(site, error)] = 1;
  }
};

template <class Loop>
struct GpuFunctor {
  Word given[Loop::given + 1];
  Word threads;
  Word turn;  // by which the partials are rotated, so that those with the last item come last
  Word* status;
  Word* partials;

  HOTLOOP_FUNCTION void operator()(Index thread) const {
    const Word place = thread < turn ? thread - turn + threads : thread - turn;
    Loop::work({given, thread, threads, status, partials + place * Loop::partials});
  }
  void operator()(const HostGroup& /*group*/, Index thread) const { (*this)(thread); }
};

template <class Space, class Loop>
void launch_threads(const GpuLaunch& launch) {
  constexpr const char* label = "hotloop::formula::jit";
  GpuFunctor<Loop> functor{{}, launch.threads, launch.items % launch.threads, launch.status, launch.partials};
  std::copy_n(launch.given, Loop::given, functor.given);
  const auto exec = Space::instance(launch.executor);
  if constexpr (std::is_same_v<typename Space::Exec, HostThreads>) {
    for_each_group(exec, label, launch.threads, functor, {.nanoseconds = launch.nanoseconds});
  } else {
    for_each(exec, label, launch.threads, functor, {.nanoseconds = launch.nanoseconds});
  }
}

}  // namespace hotloop::formula::jit
