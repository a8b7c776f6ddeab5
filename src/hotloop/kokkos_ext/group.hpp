#pragma once

#include "hotloop/kokkos_ext/host_threads.hpp"
#include "hotloop/kokkos_ext/reducer.hpp"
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
      // A team's thread has no barrier for its vector lanes, but this ends with one.
      Kokkos::single(Kokkos::PerThread(member_), [] {});
    } else {
      member_.team_barrier();
    }
  }

  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T sum(T value) const {
    return reduce(Combine<T>(value));
  }
  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T min(T value) const {
    return reduce(Kokkos::Min<T, Kokkos::HostSpace>(value));
  }
  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T max(T value) const {
    return reduce(Kokkos::Max<T, Kokkos::HostSpace>(value));
  }

  template <class T>
  [[nodiscard]] HOTLOOP_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

 private:
  template <class Reducer>
  [[nodiscard]] HOTLOOP_FUNCTION typename Reducer::value_type reduce(const Reducer& reducer) const {
    if constexpr (WithinWarp) {
      member_.vector_reduce(reducer);
    } else {
      member_.team_reduce(reducer);
      // Kokkos 3.4 lets a warp start on the next reduction while others still read this one.
      member_.team_barrier();
    }
    return reducer.reference();
  }

  const Member& member_;
  int rank_;
  int size_;
  void* scratch_;
};

}  // namespace hotloop
