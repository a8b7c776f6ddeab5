#pragma once

// What follows from the shape and strides of a reduction's terms alone: the order in which they are added.
#include "hotloop/array/detail/plan.hpp"
#include "hotloop/array/reductions.hpp"

namespace hotloop::detail {

// The most terms in a chunk of a row.
inline constexpr Index longest_chunk = Index{1} << 16;

// For each axis, 1 if it is reduced.
Shape reduced_axes(int rank, const ReductionOptions& options);

struct ReductionAxes {
  ReductionAxes(const Shape& shape, const ReductionOptions& options);
  // An index counts through the reduced axes in C order, so those stay as they are.
  void sort_by(const Shape& strides, Reduction reduction);
  // Whether memory holds the results' first terms, then their second ones and so on, without gaps.
  [[nodiscard]] bool can_fold(const Shape& shape, const Shape& strides) const;

  Shape is_reduced;
  Shape kept, reduced;  // those longer than 1, each fastest first
  Index results = 1, terms = 1;
};

// `count` as it suits plain elements, and less for a functor that is slower.
Index scaled_to_cost(Index count, const KernelTraits& kernel);

Chunking choose_chunking(const KernelTraits& kernel, const ReductionAxes& axes, const Shape& shape,
                         const Shape& strides, bool may_fold);

}  // namespace hotloop::detail
