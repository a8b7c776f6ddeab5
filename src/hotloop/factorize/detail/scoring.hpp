#pragma once

#include "hotloop/factorize/detail/resident.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::factorize::detail {

/// Calls body(the execution space instance, a zero of the precision's type).
template <class Body>
decltype(auto) visit_typed(const Executor& executor, DType precision, const Body& body) {
  return visit(executor, [&](const auto& exec) {
    return visit_precision(precision, [&](auto zero) { return body(exec, zero); });
  });
}

/// The users or the items of a model that is `resident` in the memory of Exec.
template <class Exec, class T>
struct SideViews {
  ViewOf<Exec, const T, 2> factors;
  ViewOf<Exec, const T> biases;

  SideViews(const Exec& exec, const Side& side)
      : factors(view_of<const T, 2>(exec, side.factors)), biases(view_of<const T>(exec, side.biases)) {}

  /// An id that the model has not seen has no bias.
  [[nodiscard]] HOTLOOP_INLINE T bias(Index position) const { return position >= 0 ? biases(position) : 0; }
};

}  // namespace hotloop::factorize::detail
