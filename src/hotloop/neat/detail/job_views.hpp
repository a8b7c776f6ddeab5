#pragma once

// What the kernel for minibatches and the kernel for a single sequence have in common.
#include <algorithm>

#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/detail/interpreter.hpp"
#include "hotloop/neat/detail/job.hpp"
#include "hotloop/neat/detail/losses.hpp"

namespace hotloop::neat::detail {

template <class Element, class Exec>
ViewOf<Exec, const Element> table_of(const Exec& /*exec*/, const Job& job, Binary::Table table) {
  return ViewOf<Exec, const Element>(job.binary->table<Element>(job.binary_bytes.raw(), table),
                                     job.binary->length[table]);
}

template <class Exec, class T>
struct JobViews {
  ViewOf<Exec, const Routine> routines;
  ViewOf<Exec, const Instruction<T>> nodes;
  ViewOf<Exec, const Link<T>> links;
  ViewOf<Exec, const std::int32_t, 2> output_slots;
  ViewOf<Exec, const T> records, largest_inputs;
  ViewOf<Exec, T, 2> state;
  ViewOf<Exec, T, 4, Kokkos::LayoutStride> outputs;
  ViewOf<Exec, double, 2> sums;
  RecordLayout layout;
  Loss loss;
  int block;  ///< The networks of a work item. No result depends on it.

  /// For the routines from `begin` to `end`, in blocks that still leave each thread several work items.
  JobViews(const Exec& exec, const Job& job, Index begin, Index end, Index spans)
      : routines(table_of<Routine>(exec, job, Binary::routines).data() + begin, end - begin),
        nodes(table_of<Instruction<T>>(exec, job, Binary::instructions)),
        links(table_of<Link<T>>(exec, job, Binary::links)),
        output_slots(table_of<std::int32_t>(exec, job, Binary::output_slots).data(),
                     job.program->routines.size(), job.program->outputs),
        records(view_of<const T>(exec, job.rows.records)),
        largest_inputs(view_of<const T>(exec, job.rows.largest_inputs)),
        state(view_of<T, 2>(exec, job.state)),
        outputs(view_of<T, 4, Kokkos::LayoutStride>(exec, job.outputs)),
        sums(view_of<double, 2>(exec, job.sums)),
        layout(job.rows.layout),
        loss(job.loss),
        block(static_cast<int>(
            std::clamp<Index>((end - begin) * spans / 8 / exec.concurrency(), 1, Tuning<Exec, T>::block))) {}

  /// Reduces the threads' sums over their group. The first network also sums the weights, for all.
  template <class Group>
  HOTLOOP_INLINE void record_sums(const Group& group, Index span, int network, const LossSums& own) const {
    if (sums.size() == 0) return;
    const double total = group.sum(own.loss);
    if (group.rank() == 0) sums(span, network) = total;
    if (network != 0) return;
    const double weight = group.sum(own.weight);
    if (group.rank() == 0) sums(span, sums.extent(1) - 1) = weight;
  }
};

}  // namespace hotloop::neat::detail
