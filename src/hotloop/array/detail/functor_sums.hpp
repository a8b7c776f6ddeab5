#pragma once

#include "hotloop/array/detail/reduction_plan.hpp"

namespace hotloop::detail {

// Starts the first kernel of a job. A std::function would lengthen the compiling of each user's function.
struct SumsKernel {
  const void* launcher;
  void (*launch)(const void* launcher, const ReductionJob& job);
};

// Sums a functor's outputs, whose types `terms` has: in one job, or in one for each piece of the inputs.
void sum_functor(const Executor& executor, const KernelTraits& traits, const SumsKernel& kernel,
                 const Arguments& inputs, std::span<const DType> terms, std::span<const Array> outputs,
                 const ReductionOptions& options);

}  // namespace hotloop::detail
