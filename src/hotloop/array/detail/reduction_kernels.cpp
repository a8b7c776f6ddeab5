#include "hotloop/array/detail/adder.hpp"
#include "hotloop/array/detail/merge_kernel.hpp"
#include "hotloop/array/detail/reduce_kernel.hpp"

namespace hotloop::detail {
namespace {

template <bool OnGpu, class T, class Body>
auto with_reducer_of(const Outcome& outcome, const Body& body) {
  constexpr int lanes = reducer_lanes(OnGpu, sizeof(T));
  if (outcome.is_index) return body(Extreme<T, lanes, true>(outcome));
  if (outcome.family == Family::extreme) return body(Extreme<T, lanes, false>(outcome));
  if constexpr (std::is_floating_point_v<T>) {
    if (outcome.skips_nan) return body(FloatSum<T, lanes, true>(outcome));
  }
  return body(SumOf<T, OnGpu>(outcome));
}

template <bool OnGpu, class Body>
auto with_reducer(const Outcome& outcome, const Body& body) {
  if (outcome.input == DType::float32) return with_reducer_of<OnGpu, float>(outcome, body);
  if (outcome.input == DType::float64) return with_reducer_of<OnGpu, double>(outcome, body);
  switch (outcome.input_bytes) {
    case 1: return with_reducer_of<OnGpu, std::int8_t>(outcome, body);
    case 2: return with_reducer_of<OnGpu, std::int16_t>(outcome, body);
    case 4: return with_reducer_of<OnGpu, std::int32_t>(outcome, body);
    default: return with_reducer_of<OnGpu, std::int64_t>(outcome, body);
  }
}

template <class Reducer, bool Across>
void add_on_host(void* scratch, const ReductionLayout& layout, const Tally& tally, const Block& block,
                 const Window& terms) {
  static_assert(sizeof(typename Reducer::State) <= sizeof(Totals<Reducer::lanes>));
  auto* const states =
      reinterpret_cast<typename Reducer::State*>(static_cast<std::byte*>(scratch) + tally.totals_offset);
  if constexpr (Across) {
    Adder<Reducer, false>::add_across(HostGroup(scratch), layout, tally, block, terms, states);
  } else {
    Adder<Reducer, false>::add_along(HostGroup(scratch), layout, tally, block, terms, states);
  }
}

template <class Exec>
void launch_stored(const Exec& exec, const ReductionJob& job) {
  if constexpr (Target<Exec>::is_gpu) {
    with_reducer<true>(job.tallies[0].outcome, [&](const auto& reducer) {
      using Reducer = std::decay_t<decltype(reducer)>;
      launch_reducers<GpuAdder<Reducer>>(exec, job, StoredTerms<typename Reducer::Element>());
    });
  } else {
    launch_reducers<HostAdder>(exec, job, StoredTerms<void>());
  }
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
  constexpr const char* label = "hotloop::array::merge";
  const double nanoseconds = 3.0 * static_cast<double>(std::min(pieces, longest_run));
  if (!Target<Exec>::is_gpu || pieces <= Target<Exec>::coalescing) {
    for_each(exec, label, runs * kernel.packs(), kernel, {nanoseconds});
  } else {
    const int threads = pieces > 128 ? 256 : 32;
    launch_groups<1>(exec, label, runs * kernel.packs(), kernel,
                     {nanoseconds, threads * lanes * words_per_total * 8, threads});
  }
  if (runs == 1) return;
  merge_into(exec, outcome, target, output, to_results);
  if constexpr (Target<Exec>::is_gpu) exec.fence();
}

}  // namespace

Tally::Add host_adder(const Outcome& outcome, bool across) {
  return with_reducer<false>(outcome, [&](const auto& reducer) -> Tally::Add {
    using Reducer = std::decay_t<decltype(reducer)>;
    if (across) return add_on_host<Reducer, true>;
    return add_on_host<Reducer, false>;
  });
}

void launch_reduction(const Executor& executor, const ReductionJob& job) {
  if (job.plan.items > 0) visit(executor, [&](const auto& exec) { launch_stored(exec, job); });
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
