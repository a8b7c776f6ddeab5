#include "hotloop/array/running_reduction.hpp"

#include "hotloop/array/detail/reduction_plan.hpp"

namespace hotloop {
namespace {

using detail::words_per_total;

Shape with_front(Shape shape, std::initializer_list<Index> front) {
  int axis = 0;
  for (const Index extent : front) shape.insert(axis++, extent);
  return shape;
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
    : reduction_(reduction),
      dtype_(dtype),
      shape_(shape),
      options_(options),
      kept_shape_(reduced_shape(shape, {options.axes, true})) {
  if (kept_shape_.product() == 1) return;
  totals_ = Array::zeros(DType::int64, with_front(kept_shape_, {words_per_total}));
  if (plain_form(reduction) <= Reduction::mean) return;
  totals_.at(0, 0).assign(Array::scalar(INT64_MIN));
  totals_.at(0, 1).assign(Array::scalar(INT64_MAX));
}

void RunningReduction::add(const Executor& executor, const Array& block, const Shape& origin) {
  if (block.dtype() != dtype_)
    fail(ErrorKind::wrong_type, "a block holds ", block.dtype(), "; expected ", dtype_);
  bool fits = block.rank() == shape_.size() && origin.size() == shape_.size();
  for (int axis = 0; fits && axis < shape_.size(); ++axis)
    fits = origin[axis] >= 0 && origin[axis] <= shape_[axis] - block.extent(axis);
  require(fits, "a block of shape ", block.shape(), " at ", origin, " is not within the shape ", shape_);
  if (block.size() == 0) return;

  detail::ReductionJob job(detail::stored_terms_traits(executor.memory(), dtype_), reduction_, dtype_, false,
                           {{&block, 1}, {&dtype_, 1}}, {}, options_);
  detail::launch_reduction(executor, job);
  job.finish(executor);
  Array partials = job.partials;
  if (totals_ && partials.extent(1) > 1) {
    partials = Array::empty(DType::int64, {words_per_total, 1, partials.extent(2)});
    detail::merge_partials(executor, job.layout.outcome, job.partials, partials, false);
  }
  partials = partials.to(Memory::host);
  if (gives_index(reduction_)) {
    shift_indices(partials.at(0, 1).span<std::int64_t>(), block.shape(), origin, shape_,
                  detail::reduced_axes(shape_.size(), options_));
  }
  if (totals_) {
    const Shape kept = reduced_shape(block.shape(), {options_.axes, true});
    absorb(partials.reshape(with_front(kept, {words_per_total})), origin);
  }
  added_ += block.size();
  if (totals_) return;
  const Shape strides = contiguous_strides(shape_);
  Index first = 0;
  for (int axis = 0; axis < shape_.size(); ++axis) first += origin[axis] * strides[axis];
  const auto words = partials.span<const std::int64_t>();
  const Index count = partials.extent(1);
  for (Index i = 0; i < count; ++i)
    pieces_.push_back({first, {words[i], words[count + i], words[2 * count + i]}});
}

void RunningReduction::absorb(const Array& partials, const Shape& origin) {
  Array own = totals_;
  for (int axis = 0; axis < kept_shape_.size(); ++axis) {
    if (kept_shape_[axis] > 1)
      own = own.slice(axis + 1, origin[axis], origin[axis] + partials.extent(axis + 1));
  }
  if (added_ == 0) return own.assign(partials);
  Shape shape = partials.shape();
  shape.insert(1, 2);
  const Array both = Array::empty(DType::int64, shape);
  both.at(1, 0).assign(own);
  both.at(1, 1).assign(partials);
  detail::merge_partials(Executor::host(), {reduction_, dtype_, 0}, both, own, false);
}

std::vector<std::int64_t> RunningReduction::state() const {
  std::vector<std::int64_t> state = totals_ ? totals_.to_vector<std::int64_t>() : std::vector<std::int64_t>();
  for (const Piece& piece : pieces_)
    state.insert(state.end(), {piece.first, piece.words[0], piece.words[1], piece.words[2]});
  state.push_back(added_);
  return state;
}

void RunningReduction::merge(std::span<const std::int64_t> state) {
  const Index words = std::ssize(state) - 1;
  require(totals_ ? words == totals_.size() : words % 4 == 0, "the state to merge is of another reduction");
  if (totals_) {
    Shape origin = shape_;
    std::fill(origin.begin(), origin.end(), 0);
    if (words > 0) absorb(Array(state.data(), totals_.shape()), origin);
  }
  added_ += state.back();
  if (totals_) return;
  for (Index i = 0; i < words; i += 4)
    pieces_.push_back({state[i], {state[i + 1], state[i + 2], state[i + 3]}});
}

Array RunningReduction::result(const Executor& executor) const {
  require(added_ == shape_.product(), "the blocks held ", added_, " elements; expected ", shape_.product());
  if (added_ == 0) return reduce(Executor::host(), reduction_, Array::empty(dtype_, shape_), options_);
  Array partials = totals_ ? totals_.with_new_axis(1) : Array();
  if (!totals_) {
    std::vector<Piece> pieces = pieces_;
    std::stable_sort(pieces.begin(), pieces.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    partials = Array::empty(DType::int64, {words_per_total, std::ssize(pieces)});
    auto* word = partials.data<std::int64_t>();
    for (int i = 0; i < words_per_total; ++i) {
      for (const Piece& piece : pieces) *word++ = piece.words[i];
    }
  }
  detail::Outcome outcome(reduction_, dtype_, added_ / kept_shape_.product());
  detail::Flag failure;
  if (outcome.can_fail()) outcome.failure = failure.address_in(executor.memory());
  Array result = Array::empty(result_dtype(reduction_, dtype_), reduced_shape(shape_, options_));
  detail::merge_partials(executor, outcome, partials.to(executor.memory()), result, true);
  if (failure.is_set()) detail::fail_reduction(reduction_, dtype_);
  return result;
}

}  // namespace hotloop
