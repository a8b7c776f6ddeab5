#include "hotloop/array/detail/reduction_axes.hpp"

#include <bit>
#include <numeric>

#include "hotloop/array/detail/layout.hpp"
#include "hotloop/array/detail/reduction_plan.hpp"

namespace hotloop {
namespace detail {
namespace {

// 16-bit terms cannot overflow 32-bit lanes in a chunk of this many rows, and 16 bits can count them.
constexpr Index most_chunk_rows = Index{1} << 15;
// A chunk of wide rows has no more than these, so that a block of a file can hold long runs of all of them.
constexpr Index wide_chunk_rows = 1024;

struct ChunkTuning {
  // Storing a chunk's totals takes time, which is better spent on a few items than on many.
  struct Goal {
    Index items, least_rows;
  };

  Index shortest_row;        // worth merging the lanes of
  Index fewest_results;      // worth a pack of their own
  Index item_columns;        // about the fewest that an item reads well
  Index widest_interleaved;  // results between the terms of one, at which those are still taken along
  Goal few, many;
};
constexpr ChunkTuning cpu_chunks{48, 8, 2048, 4, {8, 128}, {128, 1024}};
constexpr ChunkTuning gpu_chunks{256, 64, 512, 0, {2048, 64}, {2048, 64}};

bool runs_across(const ReductionAxes& axes, const Shape& shape, const Shape& strides,
                 const ChunkTuning& tuning) {
  if (axes.kept.empty() || axes.reduced.empty()) return !axes.kept.empty();
  if (axes.results < tuning.fewest_results) return axes.terms < axes.results;
  Shape nearest{axes.kept[0], axes.reduced[0]};
  sort_axes(nearest, strides);
  // As for points in space: terms a few elements apart are gathered more quickly than such short runs are.
  const Index apart = strides[static_cast<int>(axes.reduced[0])];
  const bool is_interleaved =
      apart == shape[static_cast<int>(axes.kept[0])] && apart <= tuning.widest_interleaved;
  return (nearest[0] == axes.kept[0] && !is_interleaved) || axes.terms < tuning.shortest_row;
}

// How many rows of results to read as one, so that few results still fill all the lanes.
int fold_for(const ReductionAxes& axes, const KernelTraits& kernel) {
  const Index group_lanes = Index{kernel.lanes} * gpu_group_threads;
  if (axes.results == 1 || axes.results > (kernel.on_gpu ? group_lanes / 2 : 64)) return 1;
  const Index fold =
      kernel.on_gpu ? group_lanes / axes.results : kernel.lanes / std::gcd(axes.results, kernel.lanes);
  return axes.terms >= 8 * fold ? static_cast<int>(fold) : 1;
}

Index chunk_rows(Index rows, Index columns, const KernelTraits& kernel, const ChunkTuning& tuning) {
  const auto chunks_for = [&](const ChunkTuning::Goal& goal) {
    const Index least = scaled_to_cost(std::max(goal.least_rows, longest_chunk / 2 / columns), kernel);
    return std::min(goal.items / divide_up(columns, tuning.item_columns), rows / least);
  };
  const Index wanted = std::max(chunks_for(tuning.few), chunks_for(tuning.many));
  const auto even = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(wanted)));
  const Index most =
      std::clamp(wide_chunk_rows * wide_chunk_rows / columns, wide_chunk_rows, most_chunk_rows);
  return divide_up(rows, std::max(even, divide_up(rows, most)));
}

Shape with_reduced_axes_joined(Shape shape, const Shape& strides, const ReductionAxes& axes) {
  for (int i = 1, joined = 0; i < axes.reduced.size(); ++i) {
    const auto inner = static_cast<int>(axes.reduced[joined]);
    const auto outer = static_cast<int>(axes.reduced[i]);
    if (strides[outer] == strides[inner] * shape[inner]) {
      shape[inner] *= std::exchange(shape[outer], 1);
    } else {
      joined = i;
    }
  }
  return shape;
}

}  // namespace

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

ReductionAxes::ReductionAxes(const Shape& shape, const ReductionOptions& options)
    : is_reduced(reduced_axes(shape.size(), options)) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    (is_reduced[axis] != 0 ? terms : results) *= shape[axis];
    if (shape[axis] > 1) (is_reduced[axis] != 0 ? reduced : kept).push_back(axis);
  }
}

void ReductionAxes::sort_by(const Shape& strides, Reduction reduction) {
  sort_axes(kept, strides);
  if (!gives_index(reduction)) sort_axes(reduced, strides);
}

bool ReductionAxes::can_fold(const Shape& shape, const Shape& strides) const {
  Index dense = 1;
  for (const Shape* part : {&kept, &reduced}) {
    for (const Index axis : *part) {
      if (strides[static_cast<int>(axis)] != dense) return false;
      dense *= shape[static_cast<int>(axis)];
    }
  }
  return true;
}

Index scaled_to_cost(Index count, const KernelTraits& kernel) {
  if (kernel.nanoseconds <= 1) return count;
  return std::max<Index>(static_cast<Index>(static_cast<double>(count) / kernel.nanoseconds), 1);
}

Chunking choose_chunking(const KernelTraits& kernel, const ReductionAxes& axes, const Shape& shape,
                         const Shape& strides, bool may_fold) {
  const ChunkTuning& tuning = kernel.on_gpu ? gpu_chunks : cpu_chunks;
  const int fold = may_fold && axes.can_fold(shape, strides) ? fold_for(axes, kernel) : 1;
  const bool across = fold > 1 || runs_across(axes, shape, strides, tuning);
  const int threads = kernel.on_gpu ? (axes.terms >= 8192 ? 256 : 32) : 1;
  const Index most = across
                         ? fold * chunk_rows(divide_up(axes.terms, fold), axes.results * fold, kernel, tuning)
                         : round_up(scaled_to_cost(longest_chunk, kernel), Index{kernel.lanes} * threads);
  if (axes.terms <= most)
    return {kernel.on_gpu, across, fold, threads, round_up(axes.terms, fold), axes.terms};

  const Shape joined = with_reduced_axes_joined(shape, strides, axes);
  Index whole_axes = 1;
  const Index* axis = axes.reduced.begin();
  while (whole_axes * joined[static_cast<int>(*axis)] <= most)
    whole_axes *= joined[static_cast<int>(*axis++)];
  return {kernel.on_gpu,
          across,
          fold,
          threads,
          most / whole_axes * whole_axes,
          whole_axes * joined[static_cast<int>(*axis)]};
}

}  // namespace detail

std::optional<TermOrder> term_order(const Executor& executor, Reduction reduction, DType dtype,
                                    const Shape& shape, const Shape& strides,
                                    const ReductionOptions& options) {
  require(strides.size() == shape.size(), "the strides ", strides, " do not fit the shape ", shape);
  detail::ReductionAxes axes(shape, options);
  if (!is_floating(dtype) || plain_form(reduction) > Reduction::mean || shape.product() == 0) return {};
  axes.sort_by(strides, reduction);
  TermOrder order{detail::with_reduced_axes_joined(shape, strides, axes), shape, shape,
                  detail::choose_chunking(detail::stored_terms_traits(executor.memory(), dtype), axes, shape,
                                          strides, true)};
  if (order.chunking.fold == 1) std::ranges::fill(order.grain, 1);
  std::ranges::fill(order.term_strides, 0);
  Index terms = 1;
  for (const Index number : axes.reduced) {
    const auto axis = static_cast<int>(number);
    order.grain[axis] = std::clamp<Index>(order.chunking.length / terms, 1, order.shape[axis]);
    order.term_strides[axis] = std::exchange(terms, terms * shape[axis]);
  }
  return order;
}

}  // namespace hotloop
