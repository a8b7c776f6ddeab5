#pragma once

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/plan.hpp"

namespace hotloop {

// To work through time in blocks, pass one call's `totals` as the next one's `initial`. They may be the same
// arrays. Each list is empty, or has an array without the axis for each output: float64, or int64 for
// integers.
struct AccumulateOptions {
  Index axis = 0;
  Arrays initial = {};  // what the sums start from
  Arrays totals = {};   // receive the sums after the last step, unrounded
};

namespace detail {

// A float total would stop growing at 2^24 times its terms.
template <class T>
using RunningTotal = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// The arguments of the scan that accumulates. When there are too few cells to fill the lanes, that scan
// takes every element for a cell with one step, which gives the terms, and finish() adds them up.
class AccumulatePlan {
 public:
  AccumulatePlan(const KernelTraits& kernel, const Arrays& terms_from, const Arguments& sums,
                 const AccumulateOptions& options);
  void finish(const Executor& executor, Flag& overflow);

  Arrays cells, inputs, outputs, finals;
  Index axis;

 private:
  Staging staging_;
  Arrays unsummed_, initial_, totals_;
  int step_axis_ = 0;
};

}  // namespace detail
}  // namespace hotloop
