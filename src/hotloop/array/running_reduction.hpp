#pragma once

// A reduction of an array that arrives in blocks: from a file, from other ranks or from Dask.
//
//   RunningReduction running(Reduction::sum, dtype, Shape{count});
//   for (each block) running.add(executor, block, Shape{first});
//   for (each other rank) running.merge(its state());
//   Array total = running.result(executor);
//
// Integer sums, extremes and indices are exact however the array is cut. A float sum is as accurate however
// it is cut, and has the very bits of the sum in memory if the options hold its order (term_order.hpp).
//
// It holds 24 bytes for each of pieces() and each element of the result. If the blocks are cut only along
// axes that are kept, call reduce() on each instead.
#include "hotloop/array/reductions.hpp"

namespace hotloop {
namespace detail {
class ReductionJob;
}

class RunningReduction {
 public:
  // `shape` is that of the whole array.
  RunningReduction(Reduction reduction, DType dtype, const Shape& shape,
                   const ReductionOptions& options = {});

  // How many totals each result has until the end: 1, unless the options hold an order.
  static Index pieces(const ReductionOptions& options);

  // `origin` is the place in the whole of the block's first element. Blocks may come in any order.
  void add(const Executor& executor, const Array& block, const Shape& origin);
  // The same for a block that a job has been through; `number` counts its partials.
  void add_partials(const Executor& executor, const detail::ReductionJob& job, std::size_t number,
                    const Shape& block, const Shape& origin);

  // All that has been added, as plain numbers for another process with the same variant.
  [[nodiscard]] std::vector<std::int64_t> state() const;
  void merge(std::span<const std::int64_t> state);

  // In host memory. Throws unless as many elements have come as the array has.
  [[nodiscard]] Array result(const Executor& executor) const;

 private:
  [[nodiscard]] std::optional<Index> first_piece(const Shape& block, const Shape& origin) const;
  void absorb(const Array& partials, Index first, const Shape& origin);

  Reduction reduction_;
  DType dtype_;
  Shape shape_;
  ReductionOptions options_;
  Shape kept_axes_;  // those longer than 1, in order
  Index added_ = 0;
  Array totals_;                            // of the shape (words, pieces, kept axes...)
  Index first_used_ = 0, end_of_used_ = 0;  // pieces
};

}  // namespace hotloop
