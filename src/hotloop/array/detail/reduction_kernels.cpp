#include "hotloop/array/detail/merge_kernel.hpp"
#include "hotloop/array/detail/reduce_kernel.hpp"

namespace hotloop::detail {
namespace {

template <class T, class Exec>
void launch_for_type(const Exec& exec, const ReductionJob& job, const StoredTerms& terms) {
  constexpr int lanes = reducer_lanes(Target<Exec>::is_gpu);
  const Outcome& outcome = job.layout.outcome;
  if (outcome.is_index) return launch_reducer<Extreme<T, lanes, true>>(exec, job, terms);
  if (outcome.family == Family::extreme) return launch_reducer<Extreme<T, lanes, false>>(exec, job, terms);
  if constexpr (std::is_floating_point_v<T>) {
    if (outcome.skips_nan) return launch_reducer<FloatSum<T, lanes, true>>(exec, job, terms);
  }
  launch_reducer<SumOf<T, lanes>>(exec, job, terms);
}

// `output` is contiguous.
template <class Exec>
void merge_into(const Exec& exec, const Outcome& outcome, const Array& partials, const Array& output,
                bool to_results) {
  constexpr int lanes = Target<Exec>::template lanes<double>;
  constexpr Index longest_run = tuned<Exec>(Index{1} << 16, Index{1} << 11);
  const Index pieces = partials.extent(1);
  const Index results = partials.size() / words_per_total / pieces;
  const Index runs = divide_up(pieces, longest_run);
  const Array target =
      runs == 1 ? output : Array::empty(DType::int64, Shape{words_per_total, runs, results}, memory_of<Exec>);
  const MergeKernel<lanes> kernel{outcome,
                                  partials.data<const std::int64_t>(),
                                  pieces,
                                  results,
                                  longest_run,
                                  target.raw(),
                                  to_results && runs == 1};
  const int threads = tuned<Exec>(1, pieces > 128 ? 256 : 32);
  launch_groups<1>(exec, "hotloop::array::merge", runs * kernel.packs(), kernel,
                   {.nanoseconds = 3.0 * static_cast<double>(std::min(pieces, longest_run)),
                    .scratch_bytes = tuned<Exec>(0, threads * lanes * words_per_total * 8),
                    .gpu_threads = threads});
  if (runs == 1) return;
  merge_into(exec, outcome, target, output, to_results);
  if constexpr (Target<Exec>::is_gpu) exec.fence();
}

}  // namespace

void launch_reduction(const Executor& executor, const ReductionJob& job, const HostTerms& computed) {
  if (job.plan.items == 0) return;
  const StoredTerms terms{computed};
  visit(executor, [&](const auto& exec) {
    const Outcome& outcome = job.layout.outcome;
    if (outcome.input == DType::float32) return launch_for_type<float>(exec, job, terms);
    if (outcome.input == DType::float64) return launch_for_type<double>(exec, job, terms);
    switch (outcome.input_bytes) {
      case 1: return launch_for_type<std::int8_t>(exec, job, terms);
      case 2: return launch_for_type<std::int16_t>(exec, job, terms);
      case 4: return launch_for_type<std::int32_t>(exec, job, terms);
      default: return launch_for_type<std::int64_t>(exec, job, terms);
    }
  });
}

void merge_partials(const Executor& executor, const Outcome& outcome, const Array& partials,
                    const Array& output, bool to_results) {
  const bool in_place = output.is_contiguous() && output.memory() == executor.memory();
  const Array dense = in_place ? output : Array::empty(output.dtype(), output.shape(), executor.memory());
  visit(executor, [&](const auto& exec) { merge_into(exec, outcome, partials, dense, to_results); });
  if (executor.is_device()) executor.fence();
  if (!in_place) output.assign(dense);
}

}  // namespace hotloop::detail
