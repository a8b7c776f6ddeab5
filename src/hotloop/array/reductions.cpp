#include "hotloop/array/reductions.hpp"

#include <limits>

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/reduction_plan.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop {
namespace detail {
namespace {

Shape grain_of(Reduction reduction, const Terms& terms, const ReductionOptions& options) {
  if (!options.block_of) fail(ErrorKind::invalid_argument, "the options name no whole array in block_of");
  const auto& [shape, strides] = *options.block_of;
  const ReductionAxes axes(reduction, shape, strides, options);
  Shape ones = shape;
  std::ranges::fill(ones, 1);
  if (!depends_on_order(reduction, terms.dtypes) || shape.product() == 0) return ones;
  return choose_chunks(terms.kernel, axes, shape, strides, terms.functor == nullptr).shape;
}

void run_job(const Executor& executor, Reduction reduction, const Terms& terms, ReductionJob& job) {
  Flag failure;
  DType failing = DType::int64;
  for (std::size_t i = 0; i < job.destinations.size(); ++i) {
    Destination& to = job.destinations[i];
    if (to.results == nullptr || !to.operation.can_fail()) continue;
    to.operation.failure = failure.address_in(executor.memory());
    failing = terms.dtypes[i];
  }
  if (job.items > 0) terms.launch(executor, job, terms.functor);
  for (std::size_t i = 0; i < job.partials.size(); ++i) {
    if (job.destinations[i].results != nullptr)
      merge_partials(executor, job.destinations[i], job.partials[i], {});
  }
  if (failure.is_set()) fail_reduction(reduction, failing);
}

// Pieces that hold whole results write them. Others add to running totals.
void reduce_in_pieces(const Executor& executor, Reduction reduction, const Terms& terms, const Shape& shape,
                      Arrays outputs, ReductionOptions options) {
  if (!options.block_of)
    options.block_of = {shape, leading_array(terms.inputs.arrays).broadcast_to(shape).strides()};
  const Shape grain = grain_of(reduction, terms, options);
  const auto piece_at = [&](Index begin) {
    return Piece(terms.kernel.memory, shape, begin, {terms.inputs}, {}, -1, grain);
  };
  const Shape is_reduced = reduced_axes(shape.size(), options);
  for (Array& output : outputs) {
    for (int axis = 0; axis < shape.size() && output && !options.keep_dims; ++axis)
      output = is_reduced[axis] != 0 ? output.with_new_axis(axis) : output;
  }
  options.keep_dims = true;
  std::vector<RunningReduction> totals;
  if (reduced_shape(piece_at(0).shape(), options) == reduced_shape(shape, options)) {
    for (const DType dtype : terms.dtypes) totals.emplace_back(reduction, dtype, shape, options);
  }
  const auto job_from = [&](Index begin) {
    const Piece piece = piece_at(begin);
    return ReductionJob(reduction, terms, piece, totals.empty() ? piece.of(outputs) : Arrays(), options);
  };
  run_pieces(
      executor, job_from, [&](ReductionJob& job) { run_job(executor, reduction, terms, job); },
      [&](const ReductionJob& job) {
        for (std::size_t i = 0; i < totals.size(); ++i)
          totals[i].add_partials(job, job.partials[i], job.piece.origin());
      });
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (outputs[i]) outputs[i].assign(totals[i].result(Executor::host()));
  }
}

}  // namespace

void fail_reduction(Reduction reduction, DType dtype) {
  require(!gives_index(reduction), name_of(reduction), " met a slice that is all NaN, which has no index");
  fail(ErrorKind::overflow, "the sum does not fit in ", result_dtype(reduction, dtype),
       "; convert the values to float64 for a rounded sum");
}

void run_reduction(const Executor& executor, Reduction reduction, const Terms& terms,
                   std::span<const Array> outputs, const ReductionOptions& options) {
  const CallScope call(executor, "hotloop::reduce");
  const Shape shape = common_shape(terms.inputs.arrays);
  check_outputs(outputs, reduced_shape(shape, options));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i])
      check_conversion(result_dtype(reduction, terms.dtypes[i]), outputs[i].dtype(), "an output");
  }
  if (const Piece piece(terms.kernel.memory, shape, 0, {terms.inputs}, {}); piece.is_whole()) {
    ReductionJob job(reduction, terms, piece, outputs, options);
    job.staging.await_inputs();
    run_job(executor, reduction, terms, job);
    job.staging.deliver();
  } else {
    reduce_in_pieces(executor, reduction, terms, shape, {outputs.begin(), outputs.end()}, options);
  }
  if (shape.product() == 0 && ReductionAxes(reduction, shape, shape, options).terms == 0) {
    const bool is_sum = plain_form(reduction) == Reduction::sum;
    require(is_sum || plain_form(reduction) == Reduction::mean, "there is no ", name_of(reduction),
            " of zero elements");
    for (const Array& output : outputs)
      output.assign(Array::scalar(is_sum ? 0 : std::numeric_limits<double>::quiet_NaN()));
  }
  executor.fence();
}

}  // namespace detail

Shape sum_grain(const Executor& executor, Reduction reduction, DType dtype, const ReductionOptions& options) {
  return detail::grain_of(reduction, detail::elements_of(executor, Array(), dtype), options);
}

Reduction reduction_named(std::string_view name) {
  const auto* const found = std::find(reduction_names.begin(), reduction_names.end(), name);
  require(found != reduction_names.end(), "there is no reduction '", name,
          "'; expected sum, mean, min, max, argmin or argmax, or one of them after 'nan'");
  return static_cast<Reduction>(found - reduction_names.begin());
}

Shape reduced_shape(const Shape& shape, const ReductionOptions& options) {
  const Shape is_reduced = detail::reduced_axes(shape.size(), options);
  Shape result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (is_reduced[axis] == 0 || options.keep_dims) result.push_back(is_reduced[axis] == 0 ? shape[axis] : 1);
  }
  return result;
}

void reduce(const Executor& executor, Reduction reduction, const Array& input, const Array& output,
            const ReductionOptions& options) {
  require(static_cast<bool>(output), "the output array is missing");
  if (output.may_overlap(input)) {
    const CallScope call(executor);
    return reduce(executor, reduction, input.copy(), output, options);
  }
  detail::run_reduction(executor, reduction, detail::elements_of(executor, input, input.dtype()),
                        {&output, 1}, options);
}

Array reduce(const Executor& executor, Reduction reduction, const Array& input,
             const ReductionOptions& options) {
  const CallScope call(executor);
  Array output = Array::empty(result_dtype(reduction, input.dtype()), reduced_shape(input.shape(), options),
                              executor.memory());
  reduce(executor, reduction, input, output, options);
  return output;
}

}  // namespace hotloop
