#pragma once

// What an algorithm knows of its execution space. It needs no Kokkos header; target.hpp adds the spaces.
#include <type_traits>

#include "hotloop/core/memory.hpp"
#include "hotloop/simd/lane_power.hpp"

namespace Kokkos {
class HostSpace;
}

namespace hotloop {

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

template <class Exec>
inline constexpr Memory memory_of =
    std::is_same_v<typename Exec::memory_space, Kokkos::HostSpace> ? Memory::host : Memory::device;

}  // namespace hotloop
