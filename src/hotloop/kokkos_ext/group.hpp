#pragma once

#include "hotloop/kokkos_ext/host_threads.hpp"
#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop {

// The counterpart of HostGroup on a GPU: a Kokkos team, or the vector lanes of one of its threads when it
// fits in a warp.
template <class Exec, bool WithinWarp>
class DeviceGroup {
 public:
  using Member = typename Kokkos::TeamPolicy<Exec>::member_type;

  HOTLOOP_FUNCTION DeviceGroup(const Member& member, int rank, int size, void* scratch)
      : member_(member), rank_(rank), size_(size), scratch_(scratch) {}
  [[nodiscard]] HOTLOOP_FUNCTION int rank() const { return rank_; }
  [[nodiscard]] HOTLOOP_FUNCTION int size() const { return size_; }

  HOTLOOP_FUNCTION void barrier() const {
    if constexpr (WithinWarp) {
#ifdef __CUDA_ARCH__
      __syncwarp(warp_mask());
#endif
    } else {
      member_.team_barrier();
    }
  }

  // The sum over the group of a 32 or 64-bit number, in a fixed order, given to every thread.
  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T sum(T value) const {
    if constexpr (WithinWarp) {
#ifdef __CUDA_ARCH__
      for (int distance = size_ / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(warp_mask(), value, distance);
      }
#endif
    } else {
      member_.team_reduce(Kokkos::Sum<T>(value));
      // Kokkos 3.4 lets a warp start on the next sum while others still read this one.
      member_.team_barrier();
    }
    return value;
  }

  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

 private:
  [[nodiscard]] HOTLOOP_FUNCTION unsigned warp_mask() const {
    return (0xffffffffU >> (32 - size_)) << (member_.team_rank() * size_ % 32);
  }

  const Member& member_;
  int rank_;
  int size_;
  void* scratch_;
};

}  // namespace hotloop
