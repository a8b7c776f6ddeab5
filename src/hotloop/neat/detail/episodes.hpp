#pragma once

// Whole episodes in one kernel. Each lane is one episode of one network, so the rules of the environment run
// on full registers even if each network plays once. The networks then take their own lanes in turn; they do
// not wait for each other, so a CPU overlaps them.
#include "hotloop/neat/detail/actor.hpp"

namespace hotloop::neat::detail {

template <class Exec, class Rules, class Custom>
struct PlayEpisodes {
  using Agent = Actor<Exec, double, Custom>;
  using Vec = typename Agent::Vec;
  using L = Pack<Exec, double, tuned<Exec>(2, 1)>;
  static constexpr int lanes = L::size;

  Rules rules;
  Routines<double> program;
  const double* starts;
  double* rewards;
  Index episodes, steps;

  /// A network, and those lanes of its episodes that fit a register.
  struct Player {
    Agent actor;
    int first_lane;
    std::uint64_t own_lanes;
  };

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index first = (item * group.size() + group.rank()) * lanes;
    const Index last = program.count * episodes - 1;
    if (first > last) return;
    // Lanes past the end repeat the last episode.
    const auto game = [&](int lane) { return first + lane < last ? first + lane : last; };

    Player players[lanes];
    int count = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      if (lane == 0 || game(lane) / episodes != game(lane - 1) / episodes ||
          lane - players[count - 1].first_lane == Vec::size) {
        const Routine routine = program.routines[game(lane) / episodes];
        double* const slots = group.template scratch<double>() + group.rank() * Vec::size;
        players[count] = {Agent(program, routine, slots + Index{count} * program.slots * Agent::stride), lane,
                          0};
        for (int node = 0; program.recurrent && node < routine.nodes; ++node)
          Vec(0).store(players[count].actor.value(node));
        ++count;
      }
      players[count - 1].own_lanes |= std::uint64_t{1} << lane;
    }

    L state[Rules::state_size];
    for (int k = 0; k < Rules::state_size; ++k)
      state[k] = L::generate([&](int lane) { return starts[game(lane) % episodes * Rules::state_size + k]; });
    const L total = play(players, count, state);
    for (int lane = 0; lane < lanes && first + lane <= last; ++lane)
      rewards[program.routines[game(lane) / episodes].network * episodes + game(lane) % episodes] =
          total[lane];
  }

 private:
  HOTLOOP_INLINE L play(Player* players, int count, L* state) const {
    // A player's register may reach past its lanes. Those are the next player's to overwrite, or spare.
    double seen[Rules::observations][lanes + Vec::size - 1] = {};
    double chosen[Rules::actions][lanes + Vec::size - 1] = {};
    L action[Rules::actions] = {};
    L total = 0;
    typename L::mask_type playing = true;
    for (Index step = 0; step < steps && any(playing); ++step) {
      L observation[Rules::observations];
      rules.observe(state, observation);
      for (int k = 0; k < Rules::observations; ++k) observation[k].store(seen[k]);
      const std::uint64_t busy_lanes = playing.bits();
      for (Player* player = players; player != players + count; ++player) {
        if ((player->own_lanes & busy_lanes) == 0) continue;
        for (int k = 0; k < Rules::observations; ++k)
          Vec::load(seen[k] + player->first_lane).store(player->actor.input(k));
        player->actor.act();
        for (int k = 0; k < Rules::actions; ++k)
          Vec::load(player->actor.output(k)).store(chosen[k] + player->first_lane);
      }
      // A lane whose episode is over repeats its last step, so the rules meet nothing that they would not
      // alone.
      for (int k = 0; k < Rules::actions; ++k) action[k] = select(playing, L::load(chosen[k]), action[k]);
      L next[Rules::state_size];
      for (int k = 0; k < Rules::state_size; ++k) next[k] = state[k];
      L reward = 0;
      const typename L::mask_type is_over = rules.step(next, action, reward);
      total += select(playing, reward, 0);
      playing &= !is_over;
      for (int k = 0; k < Rules::state_size; ++k) state[k] = select(playing, next[k], state[k]);
    }
    return total;
  }
};

template <class Custom, class Exec, class Rules>
void launch_episodes(const Exec& exec, const Rules& rules, const EpisodeJob& job) {
  using Functor = PlayEpisodes<Exec, Rules, Custom>;
  using Agent = typename Functor::Agent;
  const Functor functor{rules,
                        {job.program, job.binary_bytes},
                        job.starts.data<const double>(),
                        job.rewards.data<double>(),
                        job.starts.extent(0),
                        job.steps};
  constexpr int threads = Agent::Tune::threads;
  const double step_nanoseconds = 20 + cost_of(job.program) / static_cast<double>(functor.program.count);
  for_each_group<1, true>(
      exec, "hotloop::neat::episodes", divide_up(job.rewards.size(), threads * Functor::lanes), functor,
      {.nanoseconds = threads * Functor::lanes * static_cast<double>(job.steps) * step_nanoseconds,
       .scratch_bytes = Index{Functor::lanes} * functor.program.slots * Agent::stride * Index{sizeof(double)},
       .gpu_threads = threads});
}

}  // namespace hotloop::neat::detail
