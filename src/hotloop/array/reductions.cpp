#include "hotloop/array/reductions.hpp"

#include <limits>

#include "hotloop/array/detail/pieces.hpp"
#include "hotloop/array/detail/reduction_plan.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop {
namespace detail {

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
  return {memory, on_gpu, reducer_lanes(on_gpu, size_of(dtype)), 0.02 * static_cast<double>(size_of(dtype))};
}

namespace {

void reduce_at_once(const Executor& executor, Reduction reduction, const Array& input, const Array& output,
                    const ReductionOptions& options) {
  ReductionJob job(stored_terms_traits(executor.memory(), input.dtype()), reduction, input, output, options);
  launch_reduction(executor, job);
  job.finish(executor);
}

constexpr Index first_flags = 4096;

// The first true decides a maximum of bools, and the first false a minimum. So the search takes ever longer
// stretches, and stops at the one that has it.
void search_flags(const Executor& executor, Reduction reduction, const Array& input, const Array& output) {
  const bool wanted = plain_form(reduction) == Reduction::max || plain_form(reduction) == Reduction::argmax;
  const Array flags = input.reshape({input.size()});
  const auto is_wanted = [&](Index i) {
    return (static_cast<const std::uint8_t*>(flags.raw())[i] != 0) == wanted;
  };
  Index found = 0;
  for (Index begin = 0, end = first_flags; begin < flags.size() && !is_wanted(found);
       begin = std::exchange(end, 8 * end)) {
    Index within = 0;
    reduce_at_once(executor, wanted ? Reduction::argmax : Reduction::argmin,
                   flags.slice(0, begin, std::min(end, flags.size())), Array(&within, Shape()), {});
    if (is_wanted(begin + within)) found = begin + within;
  }
  bool extreme = is_wanted(found) == wanted;
  output.assign(gives_index(reduction) ? Array(&found, output.shape()) : Array(&extreme, output.shape()));
}

}  // namespace

void reduce_in_pieces(const Executor& executor, Reduction reduction, Array input, const Array& output,
                      const ReductionOptions& options) {
  const Shape shape = reduced_shape(input.shape(), options);
  check_outputs({&output, 1}, shape);
  const Shape is_reduced = reduced_axes(input.rank(), options);
  const bool as_flat = output.size() == 1 && input.is_contiguous();
  if (as_flat) input = input.reshape({input.size()});
  Shape axes = long_axes(input.shape());
  sort_axes(axes, input.strides());
  const int axis = static_cast<int>(axes[axes.size() - 1]);
  Index length =
      std::max<Index>(input.extent(axis) / divide_up(input.bytes(), piece_bytes(executor.memory())), 1);
  ReductionOptions of_parts = as_flat ? ReductionOptions{} : options;
  of_parts.order = term_order(executor, reduction, input.dtype(), input.shape(), input.strides(), of_parts);
  if (of_parts.order && of_parts.order->grain[axis] <= std::max(length, as_flat ? longest_chunk : 1))
    length = round_up(length, of_parts.order->grain[axis]);

  std::optional<RunningReduction> running;
  if (as_flat || is_reduced[axis] != 0) running.emplace(reduction, input.dtype(), input.shape(), of_parts);
  Shape origin = input.shape();
  std::fill(origin.begin(), origin.end(), 0);
  for (Index& begin = origin[axis]; begin < input.extent(axis); begin += length) {
    const Index end = std::min(begin + length, input.extent(axis));
    if (running) {
      running->add(executor, input.slice(axis, begin, end), origin);
    } else {
      const auto dropped =
          options.keep_dims ? 0 : std::count(is_reduced.begin(), is_reduced.begin() + axis, 1);
      reduce(executor, reduction, input.slice(axis, begin, end),
             output.slice(axis - static_cast<int>(dropped), begin, end), of_parts);
    }
  }
  if (running) output.assign(running->result(executor));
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
  if (input.memory() != executor.memory() && input.bytes() > detail::piece_bytes(executor.memory()))
    return detail::reduce_in_pieces(executor, reduction, input, output, options);
  if (input.dtype() == DType::boolean && plain_form(reduction) > Reduction::mean &&
      input.size() > detail::first_flags && input.memory() == Memory::host && input.is_contiguous() &&
      output.size() == 1 && output.shape() == reduced_shape(input.shape(), options) &&
      output.dtype() == result_dtype(reduction, DType::boolean))
    return detail::search_flags(executor, reduction, input, output);
  detail::reduce_at_once(executor, reduction, input, output, options);
}

Array reduce(const Executor& executor, Reduction reduction, const Array& input,
             const ReductionOptions& options) {
  Array output = Array::empty(result_dtype(reduction, input.dtype()), reduced_shape(input.shape(), options),
                              executor.memory());
  reduce(executor, reduction, input, output, options);
  return output;
}

}  // namespace hotloop
