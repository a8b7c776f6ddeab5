#pragma once

// A reduction of an array that arrives in blocks: from a file, from other ranks or from Dask.
//
//   RunningReduction running(Reduction::sum, dtype, Shape{count});
//   for (each block) running.add(executor, block, Shape{first});
//   for (each other rank) running.merge(its state());
//   Array total = running.result(executor);
//
// Integer sums, extremes and indices are exact however the array is cut. A float sum is as accurate however
// it is cut, and the order of the blocks changes no bit. It has the very bits of the sum in memory if the
// options say what they are a `block_of`.
//
// It holds up to 64 bytes for each element of the result. If the blocks are cut only along axes that are
// kept, call reduce() on each instead.
#include "hotloop/array/reductions.hpp"

namespace hotloop {
namespace detail {
struct ReductionJob;
}

class RunningReduction {
 public:
  // `shape` is that of the whole array.
  RunningReduction(Reduction reduction, DType dtype, const Shape& shape,
                   const ReductionOptions& options = {});

  // `origin` is the place in the whole of the block's first element. Blocks may come in any order.
  void add(const Executor& executor, const Array& block, const Shape& origin);
  // The same for a block that a job has been through.
  void add_partials(const detail::ReductionJob& job, const Array& partials, const Shape& origin);

  // All that has been added, as plain numbers for another process with the same variant.
  [[nodiscard]] std::vector<std::int64_t> state() const;
  void merge(std::span<const std::int64_t> state);

  // In the executor's memory. Throws unless as many elements have come as the array has.
  [[nodiscard]] Array result(const Executor& executor) const;

 private:
  Reduction reduction_;
  DType dtype_;
  Shape shape_;
  ReductionOptions options_;
  Shape kept_;  // the shape, with 1 for the reduced axes
  Index added_ = 0;
  Array totals_;  // the words of each result's total
};

}  // namespace hotloop
