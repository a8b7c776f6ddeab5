#pragma once

#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/detail/actor.hpp"

namespace hotloop::neat::detail {

/// Each thread takes one network through one register of its own rows.
template <class Exec, class T, class Custom>
struct Step {
  using Agent = Actor<Exec, T, Custom>;
  using Vec = typename Agent::Vec;

  Routines<T> program;
  const T* observations;
  Index network_stride, row_stride, input_stride;  ///< They may be 0 or negative, which a View cannot have.
  Index rows;
  ViewOf<Exec, T> actions, state;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index vectors = divide_up(rows, Vec::size);
    const Index unit = item * group.size() + group.rank();
    if (unit >= program.count * vectors) return;
    const Routine routine = program.routines[unit / vectors];
    const Index first = unit % vectors * Vec::size;
    const Index count = rows - first < Vec::size ? rows - first : Vec::size;
    const int kept = program.recurrent ? routine.nodes : 0;
    const auto state_of = [&](int node) { return &state((routine.first_node + node) * rows + first); };

    Agent actor(program, routine, group.template scratch<T>() + group.rank() * Vec::size);
    const T* const seen = observations + routine.network * network_stride + first * row_stride;
    for (int k = 0; k < program.inputs; ++k)
      Vec::load_strided(seen + k * input_stride, row_stride, count).store(actor.input(k));
    for (int node = 0; node < kept; ++node) Vec::load(state_of(node), count).store(actor.value(node));
    actor.act();
    for (int node = 0; node < kept; ++node) Vec::load(actor.value(node)).store(state_of(node), count);
    for (Index row = 0; row < count; ++row) {
      for (int k = 0; k < program.outputs; ++k)
        actions((routine.network * rows + first + row) * program.outputs + k) = actor.output(k)[row];
    }
  }
};

template <class T, class Custom, class Exec>
void launch_step_in(const Exec& exec, const StepJob& job) {
  using Agent = Actor<Exec, T, Custom>;
  const Array& seen = job.observations;
  const int rank = seen.rank();
  const Step<Exec, T, Custom> functor{.program = {job.program, job.binary_bytes},
                                      .observations = seen.data<const T>(),
                                      .network_stride = rank > 1 ? seen.stride(0) : 0,
                                      .row_stride = rank > 2 ? seen.stride(1) : 0,
                                      .input_stride = seen.stride(rank - 1),
                                      .rows = rank > 2 ? seen.extent(1) : 1,
                                      .actions = view_of<T>(exec, job.actions),
                                      .state = view_of<T>(exec, job.state)};
  constexpr int threads = Agent::Tune::threads;
  const Index networks = functor.program.count;
  for_each_group<1, true>(
      exec, "hotloop::neat::step", divide_up(networks * divide_up(functor.rows, Agent::Vec::size), threads),
      functor,
      {.nanoseconds = threads * (20 + cost_of(job.program) / static_cast<double>(networks)),
       .scratch_bytes = Index{functor.program.slots} * Agent::stride * Index{sizeof(T)},
       .gpu_threads = threads});
}

template <class T, class Custom>
void launch_step(const Executor& executor, const StepJob& job) {
  visit(executor, [&](const auto& exec) { launch_step_in<T, Custom>(exec, job); });
}

}  // namespace hotloop::neat::detail
