#pragma once

// Recurrent networks on a lone sequence. It has no rows to fill lanes with, so a bundle of a network's nodes
// does, and later the steps do for the loss. Each node has the operations that it has in a batch, in the same
// order.

#include "hotloop/neat/detail/job_views.hpp"

namespace hotloop::neat::detail {

/// One work item is a block of networks. They take each step in turn, which hides the latency of one.
template <class Exec, class T, class Custom>
struct EvaluateSequence : JobViews<Exec, T> {
  using Size = TileSize<Exec, T, 1>;
  using Cell = typename Size::Cell;
  using Work = Tile<Size, Custom>;
  static constexpr int width = Bundles<T>::width;
  static constexpr int threads = tuned<Exec>(1, 32);
  /// The steps whose outputs are kept for one pass of the loss.
  static constexpr int chunk = tuned<Exec>(128, threads);

  ViewOf<Exec, const Index> first_bundles;
  ViewOf<Exec, const Bundle> bundles;
  ViewOf<Exec, const BundleRow<T>> rows;
  int block;
  Index table_room;  ///< For the 0, the inputs and the values of the largest network.
  Index spare_room;  ///< For a thread's widest median.

  /// Scratch memory holds two tables and the kept outputs for each network, the targets, and the spare room.
  [[nodiscard]] HOTLOOP_INLINE Index network_room() const {
    return 2 * table_room + Index{this->tiling.targets} * chunk;
  }
  [[nodiscard]] HOTLOOP_INLINE Index target_room() const { return Index{this->tiling.targets + 1} * chunk; }
  [[nodiscard]] Index room() const { return block * network_room() + target_room() + threads * spare_room; }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Tiling& tiling = this->tiling;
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
      for (int node = group.rank(); node < routines[i].steps; node += group.size())
        values_in(table(i, 0))[node] = this->state(routines[i].first_step + node, 0);
    }
    group.barrier();

    LossTotals totals[Size::block];
    for (Index step = 0; step < tiling.steps; ++step) {
      const bool is_last = step + 1 == tiling.steps;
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
      for (int i = 0; i < Size::block && i < count; ++i) {
        const LossColumns<T> columns{kept(i) + group.rank(), nullptr,  targets + group.rank(), chunk, chunk,
                                     tiling.targets,         place + 1};
        columns.template add<Work, Custom>(this->loss, routines[i].network == 0, totals[i]);
      }
    }

    for (int i = 0; i < Size::block && i < count; ++i) {
      for (int node = group.rank(); node < routines[i].steps; node += group.size())
        this->state(routines[i].first_step + node, 0) = values_in(table(i, tiling.steps))[node];
      this->record_sums(group, 0, routines[i].network, totals[i]);
    }
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE T* values_in(T* table) const { return table + 1 + this->tiling.inputs; }

  /// Cells reach past the last input, so the values are written afterwards.
  template <class Group>
  HOTLOOP_INLINE void copy_inputs(const Group& group, Index step, T* table) const {
    const T* const record = &this->records(step * this->tiling.record);
    for (int k = group.rank() * Cell::size; k < this->tiling.inputs; k += group.size() * Cell::size)
      Cell::load(record + k).store(table + 1 + k);
  }

  /// A cell that reaches past the last node of its bundle is overwritten by the next.
  template <class Group>
  HOTLOOP_INLINE void advance(const Group& group, const Routine& routine, T* old, T* fresh, T* spare) const {
    const Work work{.inputs = old + 1,
                    .sources = values_in(old),
                    .values = values_in(fresh),
                    .spare = spare,
                    .input_stride = 1,
                    .stride = 1,
                    .lanes = 1,
                    .largest_input = T(NAN)};
    const int table_size = 1 + this->tiling.inputs + routine.steps;
    const Index end = first_bundles(routine.network + 1) * width;
    for (Index at = first_bundles(routine.network) * width + group.rank() * Cell::size; at < end;
         at += group.size() * Cell::size) {
      const Bundle& bundle = bundles(at / width);
      const int lane = Cell::size == width ? 0 : static_cast<int>(at % width);
      if (lane >= bundle.nodes) continue;
      const Step<T>* const steps = &this->steps(routine.first_step + bundle.first_node);
      T* const slot = work.values + bundle.first_node + lane;
      if (steps->form == Form::literal) {
        Work::put(slot, 0);
        const Link<T>* links = this->links.data() + bundle.first;
        for (int node = 0; node < lane + Cell::size && node < bundle.nodes; links += steps[node++].links) {
          if (node >= lane)
            slot[node - lane] = work.template literal_argument<Lanes<T, 1>>(steps[node], links, 0)[0];
        }
      } else {
        const BundleRow<T>* const row = &rows(bundle.first);
        Cell sum = Cell::load(row->weights + lane);
        for (int k = 1; k <= bundle.depth; ++k)
          sum = fma(lookup<Cell::size>(old, table_size, row[k].places + lane),
                    Cell::load(row[k].weights + lane), sum);
        Work::put(slot, work.finish(*steps, sum));
      }
      if (!steps->is_fused()) Work::activate(steps->activation, slot, 1);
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
    const Tiling& tiling = this->tiling;
    for (Index k = 0; k <= tiling.targets; ++k) {
      for (int i = group.rank(); i < chunk; i += group.size())
        columns[k * chunk + i] =
            i < steps ? this->records((first + i) * tiling.record + tiling.inputs + k) : 0;
    }
  }
};

template <class T, class Custom, class Exec>
void launch_on_sequence(const Exec& exec, const Job& job) {
  using Functor = EvaluateSequence<Exec, T, Custom>;
  constexpr Index cell = Functor::Cell::size;
  const Tiling& tiling = job.piece.tiling;
  const Index networks = std::ssize(job.routines);
  Index values = 0;
  Index median = 0;
  for (const Routine& routine : job.routines) {
    values = std::max<Index>(values, routine.values);
    median = std::max<Index>(median, routine.slots - 2 * routine.values);
  }
  const Functor functor{views_of<T>(exec, job, 0, networks),
                        elements_of<Index>(exec, job.first_bundle_bytes),
                        elements_of<Bundle>(exec, job.bundle_bytes),
                        elements_of<BundleRow<T>>(exec, job.bundle_row_bytes),
                        block_for<Exec, T>(exec, networks, 1),
                        round_up(std::max<Index>(1 + tiling.inputs + values + cell, lookup_room<T>), cell),
                        median * cell};
  const Index items = divide_up(networks, functor.block);
  for_each_group(
      exec, "hotloop::neat::evaluate_sequence", items, functor,
      {.nanoseconds = 0.05 * static_cast<double>(tiling.steps * job.cost) / static_cast<double>(items),
       .scratch_bytes = functor.room() * Index{sizeof(T)},
       .gpu_threads = Functor::threads});
}

}  // namespace hotloop::neat::detail
