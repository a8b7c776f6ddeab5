#pragma once

#include <cmath>
#include <cstdint>

#include "hotloop/core/annotations.hpp"

namespace hotloop {

// SplitMix64 (Steele, Lea and Flood, 2014) as a counter-based generator: the numbers of a stream depend
// only on the seed and the stream's number, so a work item draws the same on any thread, rank or back end.
class Random {
 public:
  HOTLOOP_FUNCTION explicit Random(std::uint64_t seed, std::uint64_t stream = 0)
      : state_(mix(mix(seed + golden_gamma) + stream * golden_gamma)) {}

  HOTLOOP_FUNCTION std::uint64_t bits() { return mix(state_ += golden_gamma); }

  // In [0, 1), or [low, high).
  HOTLOOP_FUNCTION double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  HOTLOOP_FUNCTION double uniform(double low, double high) { return low + (high - low) * uniform(); }

  // From 0 to bound - 1. The bias is below bound / 2^53.
  HOTLOOP_FUNCTION std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(uniform() * static_cast<double>(bound));
  }

  // Standard normal, by Box and Muller. The last bits follow the back end's log and cos.
  HOTLOOP_FUNCTION double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(6.283185307179586 * uniform());
  }

  // A bijection whose output bits each depend on all input bits.
  HOTLOOP_FUNCTION static constexpr std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

 private:
  static constexpr std::uint64_t golden_gamma = 0x9e3779b97f4a7c15;
  std::uint64_t state_;
};

}  // namespace hotloop
