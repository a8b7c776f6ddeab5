#pragma once

// The part of a generated functor that is the same for every function.
#include <bit>
#include <utility>

#include "hotloop/array/functor.hpp"
#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/operations.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop::formula::detail {

/// `Space` is from on_host.hpp or on_device.hpp.
template <class Space, int Numbers>
struct FunctorBase {
  static constexpr bool positional = true;

  const std::int64_t* tables;
  std::int64_t* status;
  const volatile std::sig_atomic_t* interrupted;
  bool may_give_up;
  std::int64_t numbers[Numbers + 1];

  explicit FunctorBase(const Launch& launch)
      : tables(launch.tables),
        status(launch.status),
        interrupted(launch.interrupted),
        may_give_up(launch.may_give_up),
        numbers{} {
    for (int i = 0; i < Numbers; ++i) numbers[i] = launch.numbers[i];
  }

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
    Index rounds = 0;
    Index next_look = 0;
    bool were_few = false;
    std::uint64_t unfinished = 0;

    template <class T>
    HOTLOOP_INLINE void fail(const Mask<T, N>& lanes, int fault) const {
      // Made anew, as GCC would otherwise write the caller's to memory for every pack.
      const auto& [count, step, table, order, row, column] = position;
      report(functor.status, Position<N>{count, step, table, order, row, column}, lanes.bits(), fault);
    }
    // Every thread stores the same value, so their order does not matter.
    HOTLOOP_INLINE void note(bool has_happened, int site, int error) const {
      volatile std::int64_t* const word = functor.status + status_word(site, error);
      if (has_happened && *word == 0) *word = 1;
    }
    template <class T, class Result, class A, class B>
    HOTLOOP_INLINE void signal(const Mask<T, N>& lanes, int site, const Lanes<Result, N>& result,
                               const Lanes<A, N>& a, const Lanes<B, N>& b) const {
      const Mask<T, N> infinite =
          lanes & (abs(result) == op::infinity<Result>)&(abs(a) < op::infinity<A>)&(abs(b) < op::infinity<B>);
      note(any(infinite & (a != 0)), site, 0);
      note(any(infinite & (a == 0)), site, 1);
      note(any(lanes & (result != result) & (a == a) & (b == b)), site,
           2);  // NOLINT(misc-redundant-expression)
    }
    // Looks each time that the rounds have doubled. Lanes that were at most half at the last look have by
    // now kept the others idle for about as long as starting them again will take.
    template <class T>
    HOTLOOP_INLINE bool gives_up(const Mask<T, N>& running, int first_look) {
      if (++rounds < next_look) [[likely]]
        return false;
      next_look = rounds < first_look ? first_look : 2 * rounds;
      if (rounds < first_look) return false;
      const bool have_lagged = std::exchange(were_few, 2 * std::popcount(running.bits()) <= N);
      if (have_lagged && functor.may_give_up) unfinished = running.bits();
      return unfinished != 0;
    }
    HOTLOOP_INLINE Lanes<std::uint8_t, N> given_up() const {
      return select(Mask<std::uint8_t, N>::from_bits(unfinished), 1, 0);
    }

    HOTLOOP_INLINE bool stopped() const {
      return !Target<typename Space::Exec>::is_gpu && *functor.interrupted != 0;
    }
  };
};

}  // namespace hotloop::formula::detail
