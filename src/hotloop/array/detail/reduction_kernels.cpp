#include "hotloop/array/detail/reduce_kernel.hpp"
#include "hotloop/array/half_reductions.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"
#include "hotloop/simd/lane_half.hpp"

namespace hotloop::detail {

HOTLOOP_HOST_SUMS(, add_along)
HOTLOOP_HOST_SUMS(, add_across)

namespace {

template <class Exec, class T, class Body>
void with_reducer_of(const Operation& operation, const Body& body) {
  constexpr int lanes = reducer_lanes<Exec, T>;
  if (operation.is_index) return body(Extreme<T, lanes, true>(operation));
  if (operation.family == Family::extreme) return body(Extreme<T, lanes, false>(operation));
  if constexpr (std::is_floating_point_v<T>) {
    if (operation.skips_nan) return body(FloatSum<T, lanes, true>(operation));
  }
  body(SumOf<Exec, T>(operation));
}

// Calls `body` with a zero of the type that the reducers read: integers are all taken as signed.
template <class Body>
auto visit_element(bool is_floating, Index bytes, const Body& body) {
  if (is_floating) return bytes == 4 ? body(float{}) : body(double{});
  if (bytes <= 2) return bytes == 1 ? body(std::int8_t{}) : body(std::int16_t{});
  return bytes == 4 ? body(std::int32_t{}) : body(std::int64_t{});
}

template <class Reducer, class Exec>
void launch_reducer(const Exec& exec, const ReductionJob& job) {
  const ReduceKernel<StoredTerms<typename Reducer::Element>, Reducer> kernel(job,
                                                                             {job.table, job.operands[0]});
  for_each_group<3>(exec, "hotloop::array::reduce", job.items, kernel,
                    {job.item_nanoseconds, job.scratch_bytes, job.threads});
}

void launch_stored(const Executor& executor, const ReductionJob& job, const void* /*functor*/) {
  const Operation& operation = job.destinations[0].operation;
  visit(executor, [&]<class Exec>(const Exec& exec) {
    visit_element(operation.is_floating, operation.input_bytes, [&]<class T>(T) {
      with_reducer_of<Exec, T>(operation,
                               [&]<class Reducer>(const Reducer&) { launch_reducer<Reducer>(exec, job); });
    });
  });
}

// A reducer of floats that widens its elements as it loads them.
template <class Reducer, HalfFormat Format>
struct FromHalves : Reducer {
  using Element = std::int16_t;

  HOTLOOP_INLINE explicit FromHalves(const Operation& operation) : Reducer(operation) {}
  [[nodiscard]] HOTLOOP_INLINE auto terms(const Lanes<Element, Reducer::lanes>& bits) const {
    return Reducer::terms(Format == HalfFormat::float16 ? from_float16(bits) : from_bfloat16(bits));
  }
};

template <HalfFormat Format>
void launch_halves(const Executor& executor, const ReductionJob& job, const void* /*functor*/) {
  visit(executor, [&]<class Exec>(const Exec& exec) {
    with_reducer_of<Exec, float>(job.destinations[0].operation, [&]<class Reducer>(const Reducer&) {
      launch_reducer<FromHalves<Reducer, Format>>(exec, job);
    });
  });
}

// Joins the partials of each result.
template <class Exec, class Total>
struct MergeKernel {
  Destination to;
  ViewOf<Exec, const std::int64_t, 3> partials;  // (word, chunk, result)
  ViewOf<Exec, Total> totals;                    // of earlier blocks, or empty
  Index chunks;

  [[nodiscard]] HOTLOOP_INLINE Total total_of(Index chunk, Index result) const {
    return Total::of({{partials(0, chunk, result), partials(1, chunk, result), partials(2, chunk, result)}});
  }

  // With a group for each result.
  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index result) const {
    Total total = group.rank() < chunks ? total_of(group.rank(), result) : Total();
    for (Index chunk = group.rank() + group.size(); chunk < chunks; chunk += group.size())
      total += total_of(chunk, result);
    total = group.sum(total);
    if (group.rank() != 0) return;
    if (totals.size() > 0) total += totals(result);
    if (to.results == nullptr) return void(totals(result) = total);
    const Partial<1> partial = total.partial();
    switch (to.operation.input_bytes) {
      case 1: return store_results<Total::family, 1>(to.operation, partial, to.result(result), 1);
      case 2: return store_results<Total::family, 2>(to.operation, partial, to.result(result), 1);
      case 4: return store_results<Total::family, 4>(to.operation, partial, to.result(result), 1);
      default: return store_results<Total::family, 8>(to.operation, partial, to.result(result), 1);
    }
  }
};

// The same for one result with so many chunks that all threads should share them.
template <class Exec, class Total>
struct MergeOneResult {
  MergeKernel<Exec, Total> merge;
  Index result;

  HOTLOOP_FUNCTION void operator()(Index chunk, Total& total) const {
    total += merge.total_of(chunk, result);
  }
};

template <class Total, class Exec>
void merge(const Exec& exec, const Destination& to, const Array& partials, const Array& totals) {
  constexpr const char* label = "hotloop::array::merge";
  constexpr double chunk_nanoseconds = 5;
  const Index results = partials ? partials.extent(2) : totals.extent(0);
  MergeKernel<Exec, Total> kernel{
      to, view_of<const std::int64_t, 3>(exec, partials),
      ViewOf<Exec, Total>(static_cast<Total*>(totals.raw()), totals ? results : 0),
      partials ? partials.extent(1) : 0};
  Workspace<Exec> memory(exec);
  if (!totals && kernel.chunks > 1024 * results) {
    kernel.totals = memory.template empty<Total>(results);
    for (Index result = 0; result < results; ++result) {
      const Combine<Total, typename Exec::memory_space> reducer(Kokkos::subview(kernel.totals, result));
      parallel_reduce(exec, label, kernel.chunks, MergeOneResult<Exec, Total>{kernel, result}, reducer,
                      {chunk_nanoseconds});
    }
    kernel.chunks = 0;
  }
  const int threads = kernel.chunks <= 16 ? 1 : (kernel.chunks <= 256 ? 32 : 256);
  for_each_group(exec, label, results, kernel,
                 {chunk_nanoseconds * static_cast<double>(kernel.chunks + 3), 0, threads});
}

}  // namespace

Terms elements_of(const Executor& executor, const Array& input, const DType& dtype) {
  const KernelTraits traits = visit(executor, [&]<class Exec>(const Exec&) {
    const int lanes = visit_element(false, size_of(dtype), []<class T>(T) { return reducer_lanes<Exec, T>; });
    return traits_of<Exec>(lanes, 0.02 * static_cast<double>(size_of(dtype)));
  });
  return {traits, {{&input, 1}, {&dtype, 1}}, {&dtype, 1}, nullptr, launch_stored};
}

void merge_partials(const Executor& executor, const Destination& destination, const Array& partials,
                    const Array& totals) {
  visit(executor, [&](const auto& exec) {
    visit_total(destination.operation.family,
                [&]<class Total>(const Total&) { merge<Total>(exec, destination, partials, totals); });
  });
}

}  // namespace hotloop::detail

hotloop::Array hotloop::reduce(const Executor& executor, Reduction reduction, HalfFormat format,
                               const Array& bits, const ReductionOptions& options) {
  static constexpr DType stored = DType::int16;
  static constexpr DType widened = DType::float32;
  require(bits.dtype() == stored, "the bits of 16-bit floats are ", bits.dtype(), "; expected ", stored);
  const CallScope call(executor);
  detail::Terms terms = detail::elements_of(executor, bits, widened);
  terms.inputs.dtypes = {&stored, 1};
  terms.launch = format == HalfFormat::float16 ? detail::launch_halves<HalfFormat::float16>
                                               : detail::launch_halves<HalfFormat::bfloat16>;
  Array output =
      Array::empty(result_dtype(reduction, widened), reduced_shape(bits.shape(), options), executor.memory());
  detail::run_reduction(executor, reduction, terms, {&output, 1}, options);
  return output;
}
