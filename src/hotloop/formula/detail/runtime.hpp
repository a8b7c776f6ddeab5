#pragma once

// The part of a generated functor that is the same for every function.
#include "hotloop/array/functor.hpp"
#include "hotloop/core/tuning.hpp"
#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/operations.hpp"

namespace hotloop::formula::detail {

/// `Space` is from on_host.hpp or on_device.hpp.
template <class Space, int Numbers>
struct FunctorBase {
  static constexpr bool positional = true;

  const std::int64_t* tables;
  std::int64_t* first_fault;
  const volatile std::sig_atomic_t* interrupted;
  std::int64_t numbers[Numbers + 1];

  explicit FunctorBase(const Launch& launch)
      : tables(launch.tables), first_fault(launch.first_fault), interrupted(launch.interrupted), numbers{} {
    for (int i = 0; i < Numbers; ++i) numbers[i] = launch.numbers[i];
  }

  HOTLOOP_INLINE double real_number(int i) const { return hotloop::detail::reinterpret<double>(numbers[i]); }

  template <int N>
  HOTLOOP_RARE static void report(std::int64_t* first, Position<N> position, std::uint64_t lanes, int fault) {
    for (int lane = 0; lane < position.count; ++lane) {
      if (((lanes >> lane) & 1U) == 0) continue;
      const std::int64_t key = position.index(lane) << fault_bits | fault;
      if (key < *static_cast<volatile std::int64_t*>(first)) Space::keep_lower(first, key);
    }
  }

  template <int N>
  struct Watch {
    const FunctorBase& functor;
    const Position<N>& position;

    template <class T>
    HOTLOOP_INLINE void fail(const Mask<T, N>& lanes, int fault) const {
      report(functor.first_fault, position, lanes.bits(), fault);
    }
    HOTLOOP_INLINE bool stopped() const {
      return !Target<typename Space::Exec>::is_gpu && *functor.interrupted != 0;
    }
  };
};

}  // namespace hotloop::formula::detail
