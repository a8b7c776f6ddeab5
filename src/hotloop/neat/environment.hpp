#pragma once

#include "hotloop/neat/control.hpp"
#include "hotloop/neat/custom.hpp"
#include "hotloop/neat/detail/episodes.hpp"

namespace hotloop::neat {

/// Compiles the rules of a task, written on lanes of float64, into the kernel of play():
///
///     struct Rules {
///       static constexpr int state_size = 2, observations = 2, actions = 1;
///       template <class L> HOTLOOP_INLINE void observe(const L* state, L* observation) const;
///       // Changes the state, and returns the mask of the lanes whose episode is over.
///       template <class L> HOTLOOP_INLINE auto step(L* state, const L* action, L& reward) const;
///     };
///
/// `Functions` brings custom activations, as in custom.hpp.
template <class Functions = NoCustomFunctions, class Rules>
Environment environment_of(const Rules& rules) {
  return {Rules::state_size, Rules::observations, Rules::actions, Functions::activations,
          [rules](const Executor& executor, const detail::EpisodeJob& job) {
            visit(executor, [&](const auto& exec) { detail::launch_episodes<Functions>(exec, rules, job); });
          }};
}

}  // namespace hotloop::neat
