#pragma once

#include "hotloop/slope/detail/model.hpp"

namespace hotloop::slope::detail {

template <class V>
struct Outcome {
  V factor;     ///< That of the simplified method, where a rigorous one has no solution.
  V direction;  ///< 1 to the left, -1 to the right.
  V status = code(Status::ok);
  V tan_theta = 0.0;  ///< Or lambda.
  V correction = 1.0;
  V crack_depth = 0.0;
  V punch = 0.0;    ///< See `punch_of`.
  V sheared = far;  ///< A polyline's factor by `janbu_sheared`, beside that of a rigorous method.
  /// The same with no soil stronger than the base, which errs low along a weak layer.
  V weakly_sheared = 0.0;

  HOTLOOP_INLINE MaskOf<V> ok() const { return status == code(Status::ok); }
  [[nodiscard]] HOTLOOP_INLINE Status status_of(int lane) const {
    return static_cast<Status>(static_cast<int>(status[lane]));
  }
  HOTLOOP_INLINE void reject(const MaskOf<V>& where, Status why) {
    status = select(where && ok(), V(code(why)), status);
  }
};

HOTLOOP_INLINE void count(Status status, Counts& counts) {
  counts.valid += status == Status::ok ? 1 : 0;
  counts.low_m_alpha += status == Status::low_m_alpha ? 1 : 0;
  counts.not_converged += status == Status::not_converged ? 1 : 0;
}

/// Counts the first `lanes` of a pack.
template <class V>
HOTLOOP_INLINE void count(const Outcome<V>& outcome, int lanes, Counts& counts) {
  if (all(outcome.ok())) {
    counts.valid += lanes;
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) count(outcome.status_of(lane), counts);
}

}  // namespace hotloop::slope::detail
