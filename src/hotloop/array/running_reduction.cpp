#include "hotloop/array/running_reduction.hpp"

#include "hotloop/array/detail/reduction_plan.hpp"

namespace hotloop {
namespace {

using detail::words_per_total;

Index terms_of(const TermOrder& order) {
  Index terms = 1;
  for (int axis = 0; axis < order.shape.size(); ++axis)
    terms *= order.term_strides[axis] == 0 ? 1 : order.shape[axis];
  return terms;
}

// The totals of a block as (words, pieces, kept axes...), where `fastest_first` orders its results.
Array by_kept_axes(const Array& partials, const Shape& block, const Shape& kept_axes,
                   const Shape& fastest_first) {
  Shape shape{words_per_total, partials.extent(1)};
  Shape strides{partials.stride(0), partials.stride(1)};
  for (const Index axis : kept_axes) {
    Index stride = 1;
    for (const Index* faster = fastest_first.begin(); faster != fastest_first.end() && *faster != axis;
         ++faster)
      stride *= block[static_cast<int>(*faster)];
    shape.push_back(block[static_cast<int>(axis)]);
    strides.push_back(stride);
  }
  return {partials.raw(), DType::int64, shape, strides, Memory::host, partials.owner()};
}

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
    : reduction_(reduction), dtype_(dtype), shape_(shape), options_(options) {
  const detail::ReductionAxes axes(shape, options);
  require(!options.order ||
              (options.order->shape.size() == shape.size() && terms_of(*options.order) == axes.terms),
          "the order of the terms is that of another array");
  Shape extents{words_per_total, pieces(options)};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axes.is_reduced[axis] != 0 || shape[axis] == 1) continue;
    kept_axes_.push_back(axis);
    extents.push_back(shape[axis]);
  }
  totals_ = Array::zeros(DType::int64, extents);
  if (plain_form(reduction) <= Reduction::mean) return;
  totals_.at(0, 0).assign(Array::scalar(INT64_MIN));
  totals_.at(0, 1).assign(Array::scalar(INT64_MAX));
}

Index RunningReduction::pieces(const ReductionOptions& options) {
  if (!options.order) return 1;
  return options.order->chunking.before(terms_of(*options.order)) * options.order->chunking.fold;
}

// If the block's terms are whole chunks of the order, one after another.
std::optional<Index> RunningReduction::first_piece(const Shape& block, const Shape& origin) const {
  if (!options_.order) return {};
  const detail::Chunking& chunking = options_.order->chunking;
  Index first = 0;
  Index spanned = 1;
  Index terms = 1;
  for (int axis = 0; axis < block.size(); ++axis) {
    const Index stride = options_.order->term_strides[axis];
    first += origin[axis] * stride;
    spanned += (block[axis] - 1) * stride;
    terms *= stride == 0 ? 1 : block[axis];
  }
  const Index within = first % chunking.segment;
  const bool keeps_segments =
      within + terms <= chunking.segment || (within == 0 && terms % chunking.segment == 0);
  if (spanned != terms || !keeps_segments || !chunking.begins_at(first) || !chunking.begins_at(first + terms))
    return {};
  return chunking.before(first) * chunking.fold;
}

void RunningReduction::add(const Executor& executor, const Array& block, const Shape& origin) {
  if (block.dtype() != dtype_)
    fail(ErrorKind::wrong_type, "a block holds ", block.dtype(), "; expected ", dtype_);
  bool fits = block.rank() == shape_.size() && origin.size() == shape_.size();
  for (int axis = 0; fits && axis < shape_.size(); ++axis)
    fits = origin[axis] >= 0 && origin[axis] <= shape_[axis] - block.extent(axis);
  require(fits, "a block of shape ", block.shape(), " at ", origin, " is not within the shape ", shape_);
  if (block.size() == 0) return;

  detail::ReductionJob job(detail::stored_terms_traits(executor.memory(), dtype_), reduction_, block, {},
                           first_piece(block.shape(), origin) ? options_ : ReductionOptions{options_.axes});
  detail::launch_reduction(executor, job);
  job.finish(executor);
  add_partials(executor, job, 0, block.shape(), origin);
}

void RunningReduction::add_partials(const Executor& executor, const detail::ReductionJob& job,
                                    std::size_t number, const Shape& block, const Shape& origin) {
  Array partials = job.partials(number);
  if (!job.follows_given_order() && partials.extent(1) > 1) {
    partials = Array::empty(DType::int64, {words_per_total, 1, partials.extent(2)});
    detail::merge_partials(executor, {reduction_, dtype_, 0}, job.partials(number), partials, false);
  }
  partials = partials.to(Memory::host);
  if (gives_index(reduction_)) {
    shift_indices(partials.at(0, 1).span<std::int64_t>(), block, origin, shape_,
                  detail::reduced_axes(shape_.size(), options_));
  }
  absorb(by_kept_axes(partials, block, kept_axes_, job.kept_axes()), first_piece(block, origin).value_or(0),
         origin);
  added_ += block.product();
}

void RunningReduction::absorb(const Array& partials, Index first, const Shape& origin) {
  const Index end = first + partials.extent(1);
  Array own = totals_.slice(1, first, end);
  for (int i = 0; i < kept_axes_.size(); ++i) {
    const Index begin = origin[static_cast<int>(kept_axes_[i])];
    own = own.slice(2 + i, begin, begin + partials.extent(2 + i));
  }
  const bool are_unused = first >= end_of_used_ || end <= first_used_;
  first_used_ = end_of_used_ == 0 ? first : std::min(first_used_, first);
  end_of_used_ = std::max(end_of_used_, end);
  if (are_unused) return own.assign(partials);
  Shape shape = partials.shape();
  shape.insert(1, 2);
  const Array both = Array::empty(DType::int64, shape);
  both.at(1, 0).assign(own);
  both.at(1, 1).assign(partials);
  detail::merge_partials(Executor::host(), {reduction_, dtype_, 0}, both, own, false);
}

// The totals of the pieces in use, then their range and the number of elements.
std::vector<std::int64_t> RunningReduction::state() const {
  const Array used = totals_.slice(1, first_used_, end_of_used_);
  std::vector<std::int64_t> state(used.size() + 3);
  Array(state.data(), used.shape()).assign(used);
  std::ranges::copy(std::array{first_used_, end_of_used_, added_}, state.end() - 3);
  return state;
}

void RunningReduction::merge(std::span<const std::int64_t> state) {
  constexpr const char* foreign = "the state to merge is of another reduction";
  require(state.size() >= 3, foreign);
  const auto tail = state.last(3);
  require(tail[0] >= 0 && tail[0] <= tail[1] && tail[1] <= totals_.extent(1), foreign);
  const Shape shape = totals_.slice(1, tail[0], tail[1]).shape();
  require(shape.product() + 3 == std::ssize(state), foreign);
  Shape origin = shape_;
  std::ranges::fill(origin, 0);
  if (shape.product() > 0) absorb(Array(state.data(), shape), tail[0], origin);
  added_ += tail[2];
}

Array RunningReduction::result(const Executor& executor) const {
  require(added_ == shape_.product(), "the blocks held ", added_, " elements; expected ", shape_.product());
  if (added_ == 0) return reduce(Executor::host(), reduction_, Array::empty(dtype_, shape_), options_);
  detail::Outcome outcome(reduction_, dtype_, detail::ReductionAxes(shape_, options_).terms);
  detail::Flag failure;
  if (outcome.can_fail()) outcome.failure = failure.address_in(executor.memory());
  Array result = Array::empty(result_dtype(reduction_, dtype_), reduced_shape(shape_, options_));
  detail::merge_partials(executor, outcome, totals_.to(executor.memory()), result, true);
  if (failure.is_set()) detail::fail_reduction(reduction_, dtype_);
  return result;
}

}  // namespace hotloop
