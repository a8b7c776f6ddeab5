#pragma once

#include "hotloop/formula/jit/partials.hpp"
#include "hotloop/formula/jit/plan.hpp"

namespace hotloop::formula::detail {

/// A loop that has got code for the threads of a GPU, unless there is an obstacle.
struct Offload {
  std::string obstacle;
  Scalar condition = boolean(true);  // besides the loop's guard
  Scalar items = integer(0);         // its passes, times those of the loops inside that threads share too
  std::vector<Scalar> operands{};    // of Run::launch
};

// offload.cpp
/// The plan is one for threads. What the host must compute first goes to the editor's present body.
Offload offload(Plan& plan, const Substitution& substitution, const Partials& totals);

/// A reduction to which any pass may add, as it is before a pass and after it. A last value is none of those.
struct Carried {
  int before;
  Scalar after;
};

/// The passes of an inner loop, spread over `count` threads that all have the same pass of the loops around.
struct Level {
  Scalar member;  // which of them this one is
  Scalar count;
};

// collapsing.cpp
/// Has each thread do one pass of each inner loop, as far as the nest is perfect. `pass` is a copy by
/// `renamed`. What counts the threads goes to the editor's present body.
std::vector<Level> collapse(Plan& plan, const Substitution& renamed, Body& pass,
                            const std::vector<Carried>& carried);

// transfers.cpp
/// Has the host's code fetch the elements that it reads, and tell of those that it writes.
void add_transfers(Editor& editor, Body& body);

}  // namespace hotloop::formula::detail
