#pragma once

#include <type_traits>

#include "hotloop/core/kokkos_compat.hpp"
#include "hotloop/core/lane_math.hpp"

namespace hotloop {

using HostExec = Kokkos::DefaultHostExecutionSpace;
// The same as HostExec in a variant without a GPU.
using DeviceExec = Kokkos::DefaultExecutionSpace;

// The constants by which an algorithm fits its target. Nothing else about it may differ.
template <class Exec>
struct Target {
  static constexpr bool is_gpu = !std::is_same_v<typename Exec::memory_space, Kokkos::HostSpace>;
  // Elements of T in one register.
  template <class T>
  static constexpr int lanes = is_gpu ? 1 : register_lanes<T>;
  // Independent registers in flight that hide the latency of a chain of arithmetic.
  static constexpr int registers = is_gpu ? 1 : (register_bytes == 64 ? 4 : 2);
  // Neighbouring work items that should touch neighbouring addresses: a warp.
  static constexpr int coalescing = is_gpu ? 32 : 1;
  // The scratch memory of a group that stays in the first-level cache or in shared memory.
  static constexpr Index fast_scratch_bytes = is_gpu ? 46 * 1024 : 32 * 1024;
};

template <class Exec, class T>
HOTLOOP_FUNCTION constexpr T tuned(T on_cpu, T on_gpu) {
  return Target<Exec>::is_gpu ? on_gpu : on_cpu;
}

// The lanes that a functor works on: `Registers` vector registers on a CPU, as many scalars on a GPU.
template <class Exec, class T, int Registers = Target<Exec>::registers>
using Pack = Lanes<T, Target<Exec>::template lanes<T> * Registers>;

}  // namespace hotloop
