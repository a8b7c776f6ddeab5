#include "hotloop/array/running_reduction.hpp"

#include <cstring>

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/partials.hpp"

namespace hotloop {
namespace {

// From counting through the reduced axes of a block to counting through those of the whole.
void shift_indices(std::span<std::int64_t> indices, const Shape& block, const Shape& origin,
                   const Shape& whole, const Shape& is_reduced) {
  for (std::int64_t& index : indices) {
    Index rest = std::exchange(index, 0);
    Index stride = 1;
    for (int axis = whole.size() - 1; axis >= 0; --axis) {
      if (is_reduced[axis] == 0) continue;
      index += (origin[axis] + rest % block[axis]) * stride;
      rest /= block[axis];
      stride *= whole[axis];
    }
    if (rest > 0) index = INT64_MAX;  // from a lane that met no element
  }
}

}  // namespace

RunningReduction::RunningReduction(Reduction reduction, DType dtype, const Shape& shape,
                                   const ReductionOptions& options)
    : reduction_(reduction),
      dtype_(dtype),
      shape_(shape),
      options_(options),
      kept_(reduced_shape(shape, {options.axes, true})) {
  visit_total(detail::Operation(reduction, dtype, 0).family, [&]<class Total>(const Total& nothing) {
    totals_ = Array::empty(DType::int64, {kept_.product(), sizeof(Total) / sizeof(std::int64_t)});
    std::uninitialized_fill_n(static_cast<Total*>(totals_.raw()), kept_.product(), nothing);
  });
}

void RunningReduction::add(const Executor& executor, const Array& block, const Shape& origin) {
  const CallScope call(executor, "hotloop::RunningReduction::add");
  if (block.dtype() != dtype_)
    fail(ErrorKind::wrong_type, "a block holds ", block.dtype(), "; expected ", dtype_);
  bool fits = block.rank() == shape_.size() && origin.size() == shape_.size();
  for (int axis = 0; fits && axis < shape_.size(); ++axis)
    fits = origin[axis] >= 0 && origin[axis] <= shape_[axis] - block.extent(axis);
  require(fits, "a block of shape ", block.shape(), " at ", origin, " is not within the shape ", shape_);
  if (block.size() == 0) return;

  const detail::Terms terms = detail::elements_of(executor, block, dtype_);
  detail::ReductionJob job(reduction_, terms, detail::Piece(block.shape()), {}, options_);
  job.staging.await_inputs();
  terms.launch(executor, job, nullptr);
  add_partials(job, job.partials[0], origin);
}

void RunningReduction::add_partials(const detail::ReductionJob& job, const Array& partials,
                                    const Shape& origin) {
  const Shape block = job.piece.shape();
  const Shape is_reduced = detail::reduced_axes(shape_.size(), options_);
  const Array on_host = partials.to(Memory::host);
  if (gives_index(reduction_))
    shift_indices(on_host.at(0, 1).span<std::int64_t>(), block, origin, shape_, is_reduced);

  // The totals of the block's results, in the order in which the job counts those.
  const Index words = totals_.extent(1);
  const Shape steps = contiguous_strides(kept_);
  auto* first = totals_.data<std::int64_t>();
  for (int axis = 0; axis < block.size(); ++axis)
    first += is_reduced[axis] != 0 ? 0 : origin[axis] * steps[axis] * words;
  Shape shape{words};
  Shape strides{1};
  for (const Index axis : job.axes.kept) {
    shape.insert(0, block[static_cast<int>(axis)]);
    strides.insert(0, steps[static_cast<int>(axis)] * words);
  }
  const Array own(first, DType::int64, shape, strides);
  const Array dense = own.contiguous();
  detail::merge_partials(Executor::host(), {{reduction_, dtype_, 0}, nullptr, 0, nullptr, 0}, on_host, dense);
  if (dense.raw() != first) own.assign(dense);
  added_ += block.product();
}

// The totals, and then the number of elements.
std::vector<std::int64_t> RunningReduction::state() const {
  std::vector<std::int64_t> state(totals_.size() + 1, added_);
  std::copy_n(totals_.data<std::int64_t>(), totals_.size(), state.begin());
  return state;
}

void RunningReduction::merge(std::span<const std::int64_t> state) {
  require(std::ssize(state) == totals_.size() + 1, "the state to merge is of another reduction");
  visit_total(detail::Operation(reduction_, dtype_, 0).family, [&]<class Total>(Total other) {
    for (Index i = 0; i < totals_.extent(0); ++i) {
      std::memcpy(static_cast<void*>(&other), &state[i * totals_.extent(1)], sizeof(other));
      static_cast<Total*>(totals_.raw())[i] += other;
    }
  });
  added_ += state.back();
}

Array RunningReduction::result(const Executor& executor) const {
  const CallScope call(executor, "hotloop::RunningReduction::result");
  require(added_ == shape_.product(), "the blocks held ", added_, " elements; expected ", shape_.product());
  if (added_ == 0) return reduce(executor, reduction_, Array::empty(dtype_, shape_), options_);
  Array result =
      Array::empty(result_dtype(reduction_, dtype_), reduced_shape(shape_, options_), executor.memory());
  detail::Flag failure;
  detail::Destination to{
      {reduction_, dtype_, added_ / result.size()}, nullptr, 0, static_cast<std::byte*>(result.raw()), 0};
  if (to.operation.can_fail()) to.operation.failure = failure.address_in(executor.memory());
  detail::merge_partials(executor, to, {}, totals_.to(executor.memory()));
  executor.fence();
  if (failure.is_set()) detail::fail_reduction(reduction_, dtype_);
  return result;
}

}  // namespace hotloop
