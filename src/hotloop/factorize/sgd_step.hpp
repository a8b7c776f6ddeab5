#pragma once

#include "hotloop/simd/scalar_or_lanes.hpp"

namespace hotloop::factorize {

/// How one row of factors learns. `decay` is the learning rate times the row's ridge penalty.
template <class V>
struct StepSize {
  AsLanes<V> rate;
  AsLanes<V> decay;
};

/// One step of stochastic gradient descent on a rating r, for a factor p of its user and the same factor q of
/// its item. With the error e = r - <user's factors, item's factors>, and the old values on the right:
///
///     p <- p + user.rate e q - user.decay p
///     q <- q + item.rate e p - item.decay q
///
/// V is float, double, or Lanes that hold several factors. It may be called from any kernel.
template <class V>
HOTLOOP_INLINE void sgd_step(V& p, V& q, const AsLanes<V>& error, const StepSize<V>& user,
                             const StepSize<V>& item) {
  const AsLanes<V> old_p = p;
  const AsLanes<V> old_q = q;
  p = from_lanes<V>(fma(user.rate * error, old_q, fma(-user.decay, old_p, old_p)));
  q = from_lanes<V>(fma(item.rate * error, old_p, fma(-item.decay, old_q, old_q)));
}

}  // namespace hotloop::factorize
