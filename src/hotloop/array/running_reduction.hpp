#pragma once

// A reduction of an array that arrives in blocks: from a file, from other ranks or from Dask.
//
//   RunningReduction running(Reduction::sum, dtype, Shape{count});
//   for (each block) running.add(executor, block, Shape{first});
//   for (each other rank) running.merge(its state());
//   Array total = running.result(executor);
//
// Integer sums, extremes and indices are exact however the array is cut. A float sum of all elements has the
// bits of the sum in memory if the array is given flat and each block starts at a multiple of
// reduction_chunk. Cut otherwise, it differs by at most its last bit, and very seldom by that.
//
// It holds 24 bytes for each element of the result. If the blocks are cut along an axis that is kept, call
// reduce() on each instead.
#include "hotloop/array/reductions.hpp"

namespace hotloop {

inline constexpr Index reduction_chunk = Index{1} << 16;

class RunningReduction {
 public:
  // `shape` is that of the whole array.
  RunningReduction(Reduction reduction, DType dtype, const Shape& shape,
                   const ReductionOptions& options = {});

  // `origin` is the place in the whole of the block's first element. Blocks may come in any order.
  void add(const Executor& executor, const Array& block, const Shape& origin);

  // All that has been added, as plain numbers for another process with the same variant.
  [[nodiscard]] std::vector<std::int64_t> state() const;
  void merge(std::span<const std::int64_t> state);

  // In host memory. Throws unless as many elements have come as the array has.
  [[nodiscard]] Array result(const Executor& executor) const;

 private:
  // The unrounded result of one chunk of a reduction to a single number.
  struct Piece {
    Index first;
    std::array<std::int64_t, 3> words;
  };

  void absorb(const Array& partials, const Shape& origin);

  Reduction reduction_;
  DType dtype_;
  Shape shape_;
  ReductionOptions options_;
  Shape kept_shape_;  // with 1 for the reduced axes
  Index added_ = 0;
  std::vector<Piece> pieces_;
  Array totals_;  // in place of the pieces, when there are several results
};

}  // namespace hotloop
