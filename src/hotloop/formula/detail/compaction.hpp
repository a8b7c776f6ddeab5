#pragma once

#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/detail/launch.hpp"

// A pack of lanes runs as long as its slowest. So a few lanes that go on for long after the others have left
// a loop are given up, and the next pass starts them afresh in packs of their own. A function has no side
// effects, so its results are the same.
namespace hotloop::formula::detail {

/// Lets the code give up lanes, if its time goes into one loop that they need not run together.
void allow_giving_up(Code& code);

/// Runs a map on the host whose functor has one more output than `launch`, for the elements that it gave up.
void map_in_passes(Entry* entry, Launch launch, const Shape& shape);

}  // namespace hotloop::formula::detail
