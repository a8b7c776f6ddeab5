#include "hotloop/array/detail/chunking.hpp"

#include <bit>
#include <numeric>

namespace hotloop::detail {
namespace {

// A chunk of wide rows has no more than these, so that a block of a file can hold long runs of all of them.
constexpr Index wide_chunk_rows = 1024;

Index power_of_two_below(Index count) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(count)));
}

bool runs_across(const ReductionAxes& axes, const Shape& shape, const Shape& strides, const Tuning& tuning,
                 int threads) {
  if (axes.kept.empty() || axes.reduced.empty()) return !axes.kept.empty();
  if (axes.results < tuning.fewest_results) return axes.terms < axes.results;
  Shape nearest{axes.kept[0], axes.reduced[0]};
  sort_axes(nearest, strides);
  // As for points in space: terms a few elements apart are gathered more quickly than such short runs are.
  const Index apart = strides[static_cast<int>(axes.reduced[0])];
  const bool is_interleaved = apart == shape[static_cast<int>(axes.kept[0])] && apart <= tuning.widest_gather;
  return (nearest[0] == axes.kept[0] && !is_interleaved) || axes.terms < tuning.fewest_terms * threads;
}

// Each chunk's partials are stored and merged, so only long columns are cut for the sake of many items.
Index chunk_rows(Index rows, Index columns, const KernelTraits& kernel, const Tuning& tuning) {
  const auto chunks_for = [&](Index items, Index fewest_rows) {
    const Index fewest = scaled_to_cost(std::max(fewest_rows, longest_chunk / 2 / columns), kernel);
    return std::min(items / divide_up(columns, 2 * tuning.fewest_columns), rows / fewest);
  };
  const Index wanted =
      std::max(chunks_for(tuning.items, tuning.fewest_rows), chunks_for(128, wide_chunk_rows));
  const Index most =
      std::clamp(wide_chunk_rows * wide_chunk_rows / columns, wide_chunk_rows, longest_chunk / 2);
  return divide_up(rows, std::max(power_of_two_below(wanted), divide_up(rows, most)));
}

}  // namespace

Shape reduced_axes(int rank, const ReductionOptions& options) {
  Shape is_reduced;
  for (int axis = 0; axis < rank; ++axis) is_reduced.push_back(options.axes ? 0 : 1);
  if (!options.axes) return is_reduced;
  for (const Index axis : *options.axes)
    require(is_reduced[normalize_axis(axis, rank)]++ == 0, "the axes ", *options.axes,
            " name one axis twice");
  return is_reduced;
}

ReductionAxes::ReductionAxes(Reduction reduction, const Shape& shape, const Shape& strides,
                             const ReductionOptions& options) {
  require(strides.size() == shape.size(), "the strides ", strides, " do not fit the shape ", shape);
  const Shape is_reduced = reduced_axes(shape.size(), options);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    (is_reduced[axis] != 0 ? terms : results) *= shape[axis];
    if (shape[axis] > 1) (is_reduced[axis] != 0 ? reduced : kept).push_back(axis);
  }
  sort_axes(kept, strides);
  if (!gives_index(reduction)) sort_axes(reduced, strides);
}

bool ReductionAxes::is_dense(const Shape& shape, const Shape& strides) const {
  Index dense = 1;
  for (const Shape* part : {&kept, &reduced}) {
    for (const Index axis : *part) {
      if (strides[static_cast<int>(axis)] != dense) return false;
      dense *= shape[static_cast<int>(axis)];
    }
  }
  return true;
}

Chunks choose_chunks(const KernelTraits& kernel, const ReductionAxes& axes, const Shape& shape,
                     const Shape& strides, bool stored) {
  const Tuning& tuning = tuning_of(kernel);
  const int fewest_threads = stored ? tuning.fewest_threads : tuning.warp_threads;
  const auto threads = static_cast<int>(
      std::clamp<Index>(power_of_two_below(axes.terms / 32), fewest_threads, tuning.most_threads));
  Chunks chunks{false, 1, threads, shape};
  if (stored && axes.results > 1 && axes.results <= 64 && axes.is_dense(shape, strides)) {
    const Index pack = Index{kernel.lanes} * tuning.threads;
    const Index fold = pack / std::gcd(axes.results, pack);
    if (axes.terms >= 8 * fold) chunks.fold = static_cast<int>(fold);
  }
  chunks.across = chunks.fold > 1 || runs_across(axes, shape, strides, tuning, fewest_threads);
  Index room = chunks.across ? chunks.fold * chunk_rows(divide_up(axes.terms, chunks.fold),
                                                        axes.results * chunks.fold, kernel, tuning)
                             : round_up(scaled_to_cost(longest_chunk, kernel), Index{kernel.lanes} * threads);
  if (chunks.fold == 1) std::ranges::fill(chunks.shape, 1);
  for (const Index number : axes.reduced) {
    const auto axis = static_cast<int>(number);
    room /= chunks.shape[axis] = std::min(shape[axis], room);
  }
  return chunks;
}

}  // namespace hotloop::detail
