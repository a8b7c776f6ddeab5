#include "hotloop/array/reductions.hpp"

#include <limits>

#include "hotloop/array/detail/reduction_plan.hpp"

namespace hotloop {
namespace detail {

Shape reduced_axes(int rank, const ReductionOptions& options) {
  Shape is_reduced;
  for (int axis = 0; axis < rank; ++axis) is_reduced.push_back(options.axes ? 0 : 1);
  if (!options.axes) return is_reduced;
  for (const Index axis : *options.axes) {
    require(is_reduced[normalize_axis(axis, rank)]++ == 0, "the axes ", *options.axes,
            " name one axis twice");
  }
  return is_reduced;
}

void fail_reduction(Reduction reduction, DType dtype) {
  require(!gives_index(reduction), name_of(reduction), " met a slice that is all NaN, which has no index");
  fail(ErrorKind::overflow, "the sum does not fit in ", result_dtype(reduction, dtype),
       "; convert the values to float64 for a rounded sum");
}

void reduce_nothing(Reduction reduction, const Array& output) {
  const Reduction plain = plain_form(reduction);
  require(plain <= Reduction::mean, "there is no ", name_of(reduction), " of zero elements");
  output.assign(Array::scalar(plain == Reduction::sum ? 0 : std::numeric_limits<double>::quiet_NaN()));
}

KernelTraits stored_terms_traits(Memory memory, DType dtype) {
  const bool on_gpu = memory == Memory::device;
  return {memory, on_gpu, reducer_lanes(on_gpu), 0.02 * static_cast<double>(size_of(dtype))};
}

}  // namespace detail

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
  if (output.may_overlap(input)) return reduce(executor, reduction, input.copy(), output, options);
  const DType dtype = input.dtype();
  detail::ReductionJob job(detail::stored_terms_traits(executor.memory(), dtype), reduction, dtype, false,
                           {{&input, 1}, {&dtype, 1}}, output, options);
  detail::launch_reduction(executor, job);
  job.finish(executor);
}

Array reduce(const Executor& executor, Reduction reduction, const Array& input,
             const ReductionOptions& options) {
  Array output = Array::empty(result_dtype(reduction, input.dtype()), reduced_shape(input.shape(), options),
                              executor.memory());
  reduce(executor, reduction, input, output, options);
  return output;
}

}  // namespace hotloop
