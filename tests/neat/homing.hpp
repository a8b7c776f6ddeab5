#pragma once

#include "hotloop/neat/environment.hpp"

namespace hotloop::neat {

/// Steers a point towards 0, until it strays.
struct Homing {
  static constexpr int state_size = 2, observations = 3, actions = 2;
  double limit = 2;

  template <class L>
  HOTLOOP_INLINE void observe(const L* state, L* observation) const {
    observation[0] = state[0];
    observation[1] = state[1];
    observation[2] = state[0] - state[1];
  }
  template <class L>
  HOTLOOP_INLINE auto step(L* state, const L* action, L& reward) const {
    for (int k = 0; k < 2; ++k) state[k] += 0.25 * action[k];
    reward = 1 - state[0] * state[0];
    return !(state[0] * state[0] + state[1] * state[1] < limit);
  }
};

}  // namespace hotloop::neat
