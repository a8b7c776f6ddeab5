#pragma once

// Recurrent networks on a single sequence, which would use only one lane. So here the lanes hold a bundle of
// a network's nodes, and for the loss they hold consecutive steps. Each node has the same operations, in the
// same order, as in a batch of sequences.
#include "hotloop/neat/detail/job_views.hpp"

namespace hotloop::neat::detail {

/// One work item is a block of networks. They all take a step before the next, so that the CPU overlaps them.
template <class Exec, class T, class Custom>
struct EvaluateSequence : JobViews<Exec, T> {
  using Tune = Tuning<Exec, T, 1>;
  using Vec = typename Tune::Vec;
  using Thread = Interpreter<Tune, Custom>;
  static constexpr int width = BundleRow<T>::width;
  static constexpr int threads = tuned<Exec>(1, 32);
  /// The outputs of this many steps are kept, and their losses then found together.
  static constexpr int chunk = tuned<Exec>(128, threads);

  ViewOf<Exec, const Index> first_bundles;
  ViewOf<Exec, const Bundle> bundles;
  ViewOf<Exec, const BundleRow<T>> rows;
  Index table_room;  ///< For the 0, the inputs and the values of the largest network.
  Index spare_room;  ///< For a thread's widest median.

  /// Scratch memory holds two tables and the kept outputs for each network, the targets, and the spare room.
  [[nodiscard]] HOTLOOP_INLINE Index network_room() const {
    return 2 * table_room + Index{this->layout.targets} * chunk;
  }
  [[nodiscard]] HOTLOOP_INLINE Index target_room() const { return Index{this->layout.targets + 1} * chunk; }
  [[nodiscard]] Index room() const {
    return this->block * network_room() + target_room() + threads * spare_room;
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const RecordLayout& layout = this->layout;
    const int block = this->block;
    const Routine* const routines = &this->routines(item * block);
    const Index left = static_cast<Index>(this->routines.extent(0)) - item * block;
    const int count = left < block ? static_cast<int>(left) : block;
    T* const scratch = group.template scratch<T>();
    T* const targets = scratch + block * network_room();
    T* const spare = targets + target_room() + group.rank() * spare_room;
    const auto table = [&](int i, Index step) {
      return scratch + i * network_room() + (step & 1) * table_room;
    };
    const auto kept = [&](int i) { return scratch + i * network_room() + 2 * table_room; };

    for (Index i = group.rank(); i < count * network_room(); i += group.size()) scratch[i] = 0;
    group.barrier();
    for (int i = 0; i < count; ++i) {
      copy_inputs(group, 0, table(i, 0));
      for (int node = group.rank(); node < routines[i].nodes; node += group.size())
        values_in(table(i, 0))[node] = this->state(routines[i].first_node + node, 0);
    }
    group.barrier();

    LossSums totals[Tune::block];
    for (Index step = 0; step < layout.steps; ++step) {
      const bool is_last = step + 1 == layout.steps;
      const int place = static_cast<int>(step % chunk);
      for (int i = 0; i < count; ++i) {
        if (!is_last) copy_inputs(group, step + 1, table(i, step + 1));
        advance(group, routines[i], table(i, step), table(i, step + 1), spare);
        group.barrier();
        keep_outputs(group, routines[i].network, step, values_in(table(i, step + 1)), kept(i) + place);
      }
      if (this->sums.size() == 0 || (place + 1 < chunk && !is_last)) continue;
      gather_targets(group, step - place, place + 1, targets);
      group.barrier();
      for (int i = 0; i < Tune::block && i < count; ++i) {
        const LossColumns<T> columns{kept(i) + group.rank(), nullptr,  targets + group.rank(), chunk, chunk,
                                     layout.targets,         place + 1};
        columns.template add<Thread, Custom>(this->loss, routines[i].network == 0, totals[i]);
      }
    }

    for (int i = 0; i < Tune::block && i < count; ++i) {
      for (int node = group.rank(); node < routines[i].nodes; node += group.size())
        this->state(routines[i].first_node + node, 0) = values_in(table(i, layout.steps))[node];
      this->record_sums(group, 0, routines[i].network, totals[i]);
    }
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE T* values_in(T* table) const { return table + 1 + this->layout.inputs; }

  /// The last vector may reach past the inputs, so the values must be written after this.
  template <class Group>
  HOTLOOP_INLINE void copy_inputs(const Group& group, Index step, T* table) const {
    const T* const record = &this->records(step * this->layout.record);
    for (int k = group.rank() * Vec::size; k < this->layout.inputs; k += group.size() * Vec::size)
      Vec::load(record + k).store(table + 1 + k);
  }

  /// One step of one network. A vector may reach past the nodes of its bundle; the next one overwrites that.
  template <class Group>
  HOTLOOP_INLINE void advance(const Group& group, const Routine& routine, T* old, T* fresh, T* spare) const {
    const Thread thread{.inputs = old + 1,
                        .sources = values_in(old),
                        .values = values_in(fresh),
                        .spare = spare,
                        .input_stride = 1,
                        .stride = 1,
                        .lanes = 1,
                        .largest_input = T(NAN)};
    const int table_size = 1 + this->layout.inputs + routine.nodes;
    const Index end = first_bundles(routine.network + 1) * width;
    for (Index at = first_bundles(routine.network) * width + group.rank() * Vec::size; at < end;
         at += group.size() * Vec::size) {
      const Bundle& bundle = bundles(at / width);
      const int lane = Vec::size == width ? 0 : static_cast<int>(at % width);
      if (lane >= bundle.nodes) continue;
      const Instruction<T>* const nodes = &this->nodes(routine.first_node + bundle.first_node);
      T* const slot = thread.values + bundle.first_node + lane;
      if (nodes->form == Form::literal) {
        Thread::put(slot, 0);
        const Link<T>* links = this->links.data() + bundle.first;
        for (int node = 0; node < lane + Vec::size && node < bundle.nodes; links += nodes[node++].links) {
          if (node >= lane)
            slot[node - lane] = thread.template literal_argument<Lanes<T, 1>>(nodes[node], links, 0)[0];
        }
      } else {
        const BundleRow<T>* const row = &rows(bundle.first);
        Vec sum = Vec::load(row->weights + lane);
        for (int k = 1; k <= bundle.depth; ++k)
          sum = fma(lookup<Vec::size>(old, table_size, row[k].places + lane),
                    Vec::load(row[k].weights + lane), sum);
        Thread::put(slot, thread.finish(*nodes, sum));
      }
      if (!nodes->is_fused()) Thread::activate(nodes->activation, slot, 1);
    }
  }

  template <class Group>
  HOTLOOP_INLINE void keep_outputs(const Group& group, int network, Index step, const T* values,
                                   T* kept) const {
    for (int k = group.rank(); k < this->output_slots.extent_int(1); k += group.size()) {
      T& output = this->sums.size() > 0 ? kept[Index{k} * chunk] : this->outputs(network, 0, step, k);
      output = values[this->output_slots(network, k)];
    }
  }

  /// Turns the targets and weights of some steps into columns, with zeros after them.
  template <class Group>
  HOTLOOP_INLINE void gather_targets(const Group& group, Index first, int steps, T* columns) const {
    const RecordLayout& layout = this->layout;
    for (Index k = 0; k <= layout.targets; ++k) {
      for (int i = group.rank(); i < chunk; i += group.size())
        columns[k * chunk + i] =
            i < steps ? this->records((first + i) * layout.record + layout.inputs + k) : 0;
    }
  }
};

template <class T, class Custom, class Exec>
void launch_on_sequence(const Exec& exec, const Job& job) {
  using Functor = EvaluateSequence<Exec, T, Custom>;
  constexpr Index vector = Functor::Vec::size;
  const RecordLayout& layout = job.rows.layout;
  const Index networks = std::ssize(job.program->routines);
  Index values = 0;
  Index median = 0;
  for (const Routine& routine : job.program->routines) {
    values = std::max<Index>(values, routine.values);
    median = std::max<Index>(median, routine.slots - 2 * routine.values);
  }
  const Functor functor{
      {exec, job, 0, networks, 1},
      table_of<Index>(exec, job, Binary::first_bundles),
      table_of<Bundle>(exec, job, Binary::bundles),
      table_of<BundleRow<T>>(exec, job, Binary::bundle_rows),
      round_up(std::max<Index>(1 + layout.inputs + values + vector, lookup_room<T>), vector),
      median};
  const Index items = divide_up(networks, functor.block);
  for_each_group(exec, "hotloop::neat::evaluate_sequence", items, functor,
                 {.nanoseconds = 0.05 * static_cast<double>(layout.steps) * cost_of(*job.program) /
                                 static_cast<double>(items),
                  .scratch_bytes = functor.room() * Index{sizeof(T)},
                  .gpu_threads = Functor::threads});
}

}  // namespace hotloop::neat::detail
