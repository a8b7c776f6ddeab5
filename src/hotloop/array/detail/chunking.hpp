#pragma once

// The terms of each result are cut into chunks, which are boxes of the array. A chunk is added in one fixed
// order, and the chunks of a result are merged in any order (partials.hpp). How it is cut follows from the
// shape and strides alone, so the bits of a float sum never depend on the threads.
#include "hotloop/array/detail/layout.hpp"
#include "hotloop/array/reductions.hpp"

namespace hotloop::detail {

// 16 bits can count the terms of a chunk, and 16-bit terms cannot overflow 32-bit lanes in one.
inline constexpr Index longest_chunk = Index{1} << 16;

// For each axis, 1 if it is reduced.
Shape reduced_axes(int rank, const ReductionOptions& options);

// Only float sums round.
inline bool depends_on_order(Reduction reduction, std::span<const DType> dtypes) {
  return plain_form(reduction) <= Reduction::mean && std::ranges::any_of(dtypes, is_floating);
}

struct ReductionAxes {
  ReductionAxes() = default;
  // An index counts through the reduced axes in C order. Otherwise `strides` set the order.
  ReductionAxes(Reduction reduction, const Shape& shape, const Shape& strides,
                const ReductionOptions& options);
  // Whether memory holds the results' first terms, then their second ones and so on, without gaps.
  [[nodiscard]] bool is_dense(const Shape& shape, const Shape& strides) const;

  Shape kept, reduced;  // those longer than 1, each fastest first
  Index results = 1, terms = 1;
};

struct Chunks {
  // Lanes run either *along* the terms of one result, and are joined at the end, or *across* the results.
  bool across;
  int fold;     // across: this many short rows are read as one, so that few results still fill the lanes
  int threads;  // along: those that share a result
  Shape shape;  // of one chunk
};

// `stored` is false for terms that a functor computes.
Chunks choose_chunks(const KernelTraits& kernel, const ReductionAxes& axes, const Shape& shape,
                     const Shape& strides, bool stored);

// `count` as it suits plain elements, and less for a functor that is slower.
inline Index scaled_to_cost(Index count, const KernelTraits& kernel) {
  return kernel.nanoseconds <= 1
             ? count
             : std::max<Index>(static_cast<Index>(static_cast<double>(count) / kernel.nanoseconds), 1);
}

}  // namespace hotloop::detail
