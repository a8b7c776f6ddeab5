#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "hotloop/neat/detail/sequence.hpp"

namespace hotloop::neat::detail {

/// One work item is a block of networks on one span of rows, or on one minibatch of sequences. Neighbouring
/// items take different networks through the same rows, which they then find in the cache.
template <class Exec, class T, class Custom>
struct Evaluate : JobViews<Exec, T> {
  using Tune = Tuning<Exec, T>;
  using Vec = typename Tune::Vec;
  using Thread = Interpreter<Tune, Custom>;
  static_assert(span_rows % Tune::lanes == 0);

  int stride;  ///< The lanes of a slot. If a minibatch has more, the group takes it in several passes.
  bool copies_inputs;  ///< Whether the inputs are first copied into slots of their own.

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const RecordLayout& layout = this->layout;
    const int own_lane = group.rank() * Tune::lanes_per_thread;
    T* const slots = group.template scratch<T>() + own_lane;
    const Index per_span = layout.recurrent ? 1 : span_rows / Tune::lanes;
    const int networks = this->routines.extent_int(0);
    const int block = this->block;
    const Index blocks = divide_up(networks, block);
    const Index span = item / blocks;
    const int first = static_cast<int>(item % blocks) * block;
    const int count = Tune::block == 1 || networks - first >= block ? block : networks - first;
    LossSums totals[Tune::block];
    for (Index minibatch = span * per_span; minibatch < (span + 1) * per_span; ++minibatch) {
      const Index left = layout.lanes - minibatch * layout.width;
      for (int lane = own_lane; lane < layout.width && lane < left; lane += stride) {
        for (int i = 0; i < Tune::block && i < count; ++i)
          run(this->routines(first + i), minibatch, lane, slots, totals[i]);
      }
    }
    for (int i = 0; i < Tune::block && i < count; ++i)
      this->record_sums(group, span, this->routines(first + i).network, totals[i]);
  }

 private:
  HOTLOOP_INLINE void run(const Routine routine, Index minibatch, int first_lane, T* slots,
                          LossSums& totals) const {
    const RecordLayout& layout = this->layout;
    const Index lane = minibatch * layout.width + first_lane;
    const Index left = layout.lanes - lane;
    const int count = left < Tune::lanes_per_thread ? static_cast<int>(left) : Tune::lanes_per_thread;
    const Index set = Index{routine.values} * stride;
    T* const values = slots + (copies_inputs ? Index{layout.inputs} * stride : 0);
    T* const previous = values + (layout.recurrent ? set : 0);
    Thread thread{
        .inputs = slots,
        .sources = previous,
        .values = values,
        .spare = previous + set,
        .input_stride = copies_inputs ? stride : layout.width,
        .stride = stride,
        .lanes = static_cast<int>(round_up(count, Vec::size)),
        .largest_input = this->largest_inputs.size() > 0 ? this->largest_inputs(minibatch) : T(NAN)};

    const auto each_state = [&](const auto& move) HOTLOOP_INLINE_LAMBDA {
      for (int node = 0; layout.recurrent && node < routine.nodes; ++node) {
        T* const kept = &this->state(routine.first_node + node, lane);
        thread.each_vector(
            [&](int at) { move(thread.sources + Index{node} * thread.stride + at, kept + at, count - at); });
      }
    };
    each_state([](T* slot, T* kept, int n) { Thread::put(slot, Vec::load(kept, n)); });
    for (Index step = 0; step < layout.steps; ++step) {
      const T* const record = &this->records((minibatch * layout.steps + step) * layout.record + first_lane);
      if (copies_inputs) {
        copy_inputs(thread, record, slots);
      } else {
        thread.inputs = record;
      }
      thread.evaluate(this->nodes.data() + routine.first_node, routine.nodes,
                      this->links.data() + routine.first_link);
      if (this->sums.size() > 0) {
        add_losses(thread, routine.network, record, totals);
      } else {
        write_outputs(thread, routine.network, lane, step, count);
      }
      T* const newest = thread.values;
      thread.values = thread.sources;
      thread.sources = newest;
    }
    each_state([](T* slot, T* kept, int n) { Thread::get(slot).store(kept, n); });
  }

  HOTLOOP_INLINE void copy_inputs(const Thread& thread, const T* record, T* slots) const {
    const RecordLayout& layout = this->layout;
    constexpr int batch = tuned<Exec>(1, 4);  // A GPU must issue several loads at once to hide their latency.
    for (int first = 0; first < layout.inputs; first += batch) {
      thread.each_vector([&](int at) {
        Vec vectors[batch];
        HOTLOOP_UNROLL for (int i = 0; i < batch; ++i) {
          const T* const from = record + Index{std::min(first + i, layout.inputs - 1)} * layout.width + at;
          vectors[i] = layout.recurrent ? Vec::load(from) : Thread::get(from);
        }
        HOTLOOP_UNROLL for (int i = 0; i < batch; ++i) {
          if (first + i < layout.inputs)
            Thread::put(slots + Index{first + i} * thread.stride + at, vectors[i]);
        }
      });
    }
  }

  HOTLOOP_INLINE void write_outputs(const Thread& thread, int network, Index lane, Index step,
                                    int count) const {
    const auto apart = static_cast<Index>(this->outputs.stride(1));
    for (std::size_t k = 0; k < this->outputs.extent(3); ++k) {
      const T* const from = thread.values + Index{this->output_slots(network, k)} * thread.stride;
      T* const to = &this->outputs(network, lane, step, k);
      if (apart == 1) {
        thread.each_vector([&](int at) { Thread::get(from + at).store(to + at, count - at); });
      } else {
        for (int at = 0; at < count; ++at) to[at * apart] = from[at];
      }
    }
  }

  HOTLOOP_INLINE void add_losses(const Thread& thread, int network, const T* record, LossSums& totals) const {
    const RecordLayout& layout = this->layout;
    const T* const targets = record + Index{layout.inputs} * layout.width;
    const LossColumns<T> columns{.values = thread.values,
                                 .slots = &this->output_slots(network, 0),
                                 .targets = targets,
                                 .value_stride = thread.stride,
                                 .target_stride = layout.width,
                                 .outputs = layout.targets,
                                 .lanes = thread.lanes};
    columns.template add<Thread, Custom>(this->loss, network == 0, totals);
  }
};

/// Runs the job's routines from `begin` to `end`, with the memory that the last and largest of them needs.
template <class T, class Custom, class Exec>
void launch_routines(const Exec& exec, const Job& job, Index begin, Index end, int threads) {
  if (begin == end) return;
  using Tune = Tuning<Exec, T>;
  const RecordLayout& layout = job.rows.layout;
  const int stride = std::min(layout.stride, threads * Tune::lanes_per_thread);
  const Index slot_bytes = stride * Index{sizeof(T)};
  const Index own_bytes = job.program->routines[end - 1].slots * slot_bytes;
  // A CPU reads the inputs in place. A GPU copies them if they fit, as shared memory leaves it little cache.
  const bool copies_inputs = layout.recurrent || own_bytes + layout.inputs * slot_bytes <=
                                                     tuned<Exec, Index>(0, Target<Exec>::fast_scratch_bytes);
  const Index bytes = own_bytes + (copies_inputs ? layout.inputs * slot_bytes : 0);

  const Evaluate<Exec, T, Custom> functor{
      {exec, job, begin, end, layout.recurrent ? 0 : layout.spans()}, stride, copies_inputs};
  const Index items = layout.spans() * divide_up(end - begin, functor.block);
  const double record_bytes =
      static_cast<double>(layout.minibatches * layout.steps * layout.stride * Index{sizeof(T)});
  const double nanoseconds = 0.003 * record_bytes * cost_of(*job.program) / static_cast<double>(items);
  const auto busy_threads = static_cast<unsigned>(divide_up(stride, Tune::lanes_per_thread));
  // The size of a group decides the order of a span's sum, so for feed-forward networks it is fixed.
  for_each_group(exec, "hotloop::neat::evaluate", items, functor,
                 {.nanoseconds = nanoseconds,
                  .scratch_bytes = bytes,
                  .gpu_threads = layout.recurrent ? static_cast<int>(std::bit_ceil(busy_threads)) : threads});
}

/// One large network must not push all the others out of a GPU's shared memory. So the networks are launched
/// by size, and larger ones get fewer threads, down to a warp. A CPU has one thread to a group, and one
/// launch.
template <class T, class Custom, class Exec>
void launch_in(const Exec& exec, const Job& job) {
  using Tune = Tuning<Exec, T>;
  const RecordLayout& layout = job.rows.layout;
  if (layout.recurrent && layout.lanes == 1) return launch_on_sequence<T, Custom>(exec, job);
  const std::vector<Routine>& routines = job.program->routines;
  Index begin = 0;
  for (int threads = Tune::threads; threads >= 32; threads /= 2) {
    const int lanes =
        std::min(threads * Tune::lanes_per_thread, layout.recurrent ? layout.stride : Tune::lanes);
    const Index fast_slots = Target<Exec>::fast_scratch_bytes / (lanes * Index{sizeof(T)});
    for (const Index most : {fast_slots - layout.inputs, layout.recurrent ? 0 : fast_slots}) {
      const Index end = std::max<Index>(
          begin, std::ranges::upper_bound(routines, most, {}, &Routine::slots) - routines.begin());
      launch_routines<T, Custom>(exec, job, std::exchange(begin, end), end, threads);
    }
  }
  launch_routines<T, Custom>(exec, job, begin, std::ssize(routines), Tune::threads);
}

template <class T, class Custom>
void launch(const Executor& executor, const Job& job) {
  visit(executor, [&](const auto& exec) { launch_in<T, Custom>(exec, job); });
}

}  // namespace hotloop::neat::detail
