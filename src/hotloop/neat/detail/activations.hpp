#pragma once

#include "hotloop/neat/network.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::neat::detail {

/// Python's max(-a, min(a, z)), which turns NaN into a.
template <class L>
HOTLOOP_INLINE L limited(const L& z, double a) {
  return max(min(z, a), -a);
}

/// Calls `apply` with the built-in activation `f`, as a function of z times its gain.
template <class L, class Apply>
HOTLOOP_INLINE void with_activation(Activation f, const Apply& apply) {
  switch (f) {
    case Activation::sigmoid: return apply([](L z) { return 1 / (1 + exp(-limited(z, 60))); });
    case Activation::tanh: return apply([](L z) { return tanh(limited(z, 60)); });
    case Activation::sin: return apply([](L z) { return sin(limited(z, 60)); });
    case Activation::gauss:
      return apply([](L z) {
        z = limited(z, 3.4);
        return exp(-5 * (z * z));
      });
    case Activation::relu: return apply([](L z) { return max(z, 0); });
    case Activation::elu: return apply([](L z) { return select(z > 0, z, exp(z) - 1); });
    case Activation::lelu: return apply([](L z) { return select(z > 0, z, 0.005 * z); });
    case Activation::selu:
      return apply([](L z) {
        constexpr double lambda = 1.0507009873554805;
        constexpr double alpha = 1.6732632423543772;
        return select(z > 0, lambda * z, (lambda * alpha) * (exp(z) - 1));
      });
    case Activation::softplus: return apply([](L z) { return 0.2 * log(1 + exp(limited(z, 60))); });
    case Activation::clamped: return apply([](L z) { return limited(z, 1); });
    case Activation::inv: return apply([](L z) { return select(z == 0, 0, 1 / z); });
    case Activation::log: return apply([](L z) { return log(max(z, 1e-7)); });
    case Activation::exp: return apply([](L z) { return exp(limited(z, 60)); });
    case Activation::abs: return apply([](L z) { return abs(z); });
    case Activation::hat: return apply([](L z) { return max(1 - abs(z), 0); });
    case Activation::square: return apply([](L z) { return z * z; });
    case Activation::cube: return apply([](L z) { return z * z * z; });
    default: return;  // identity
  }
}

}  // namespace hotloop::neat::detail
