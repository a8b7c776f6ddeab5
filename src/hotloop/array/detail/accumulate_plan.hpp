#pragma once

#include "hotloop/array/detail/plan.hpp"

namespace hotloop::detail {

// The arguments of the scan that accumulates. When there are too few cells to fill the lanes, that scan
// takes every element for a cell with one step, which gives the terms, and finish() adds them up.
class AccumulatePlan {
 public:
  AccumulatePlan(Memory memory, int lanes, const Arrays& terms_from, const Arguments& sums,
                 const Arrays& initial, Index step_axis);
  void finish(bool overflowed);

  Arrays cells, inputs, outputs;
  Index axis;

 private:
  Staging staging_;
  Arrays unsummed_, initial_;
  int step_axis_ = 0;
};

}  // namespace hotloop::detail
