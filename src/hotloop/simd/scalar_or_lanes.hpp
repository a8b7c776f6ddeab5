#pragma once

// Lets a formula that is written on lanes take a plain float or double too, with the bits of one lane.
#include "hotloop/simd/lanes.hpp"

namespace hotloop {

// V itself if it is a Lanes type, and a single lane if it is a plain number.
template <class V>
using AsLanes = std::conditional_t<std::is_arithmetic_v<V>, Lanes<V, 1>, V>;

// The way back from AsLanes<V>.
template <class V>
HOTLOOP_INLINE V from_lanes(const AsLanes<V>& lanes) {
  if constexpr (std::is_arithmetic_v<V>) {
    return lanes[0];
  } else {
    return lanes;
  }
}

}  // namespace hotloop
