#pragma once

// One node of a NEAT network, with the results of neat-python. node_value(), at the end, is the whole of it.
#include "hotloop/neat/detail/median.hpp"
#include "hotloop/neat/network.hpp"
#include "hotloop/simd/scalar_or_lanes.hpp"

namespace hotloop::neat {
namespace detail {

/// Python's max(-a, min(a, z)), which turns NaN into a.
template <class L>
HOTLOOP_INLINE L limited(const L& z, double a) {
  return max(min(z, a), -a);
}

/// What neat-python multiplies z by before it applies the activation proper.
HOTLOOP_INLINE double gain_of(Activation f) {
  if (f == Activation::tanh) return 2.5;
  return f == Activation::sigmoid || f == Activation::sin || f == Activation::softplus ? 5 : 1;
}

/// Calls `apply` with the activation `f` as a function, whose argument is z times the gain. A kernel thus
/// chooses the function once for many rows.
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

/// z = bias + response * aggregation(term(0), ..., term(count - 1)). A median sorts its terms in `spare`,
/// `stride` elements apart.
template <class L, class AnyNode, class Term>
HOTLOOP_INLINE L pre_activation(const AnyNode& node, int count, const Term& term,
                                typename L::value_type* spare, Index stride) {
  const auto fold = [&](const auto& merge) HOTLOOP_INLINE_LAMBDA {
    L result = term(0);
    for (int k = 1; k < count; ++k) result = merge(term(k), result);
    return result;
  };
  const auto aggregate = [&]() HOTLOOP_INLINE_LAMBDA -> L {
    if (count == 0) return node.aggregation == Aggregation::product ? 1 : 0;
    // As in Python, a later term wins only if it is strictly better. That settles ties and NaN.
    switch (node.aggregation) {
      case Aggregation::product: return fold([](const L& next, const L& so_far) { return next * so_far; });
      case Aggregation::max: return fold([](const L& next, const L& best) { return max(next, best); });
      case Aggregation::min: return fold([](const L& next, const L& best) { return min(next, best); });
      case Aggregation::maxabs:
        return fold([](const L& next, const L& best) { return select(abs(next) > abs(best), next, best); });
      case Aggregation::median:
        if (count <= 2) break;  // It is then the mean.
        for (int k = 0; k < count; ++k) term(k).store(spare + k * stride);
        for (int lane = 0; lane < L::size; lane += L::width)
          put_median_first<L::width>(spare + lane, stride, count);
        return L::load(spare);
      default: break;
    }
    const L sum = fold([](const L& next, const L& so_far) { return next + so_far; });
    return node.aggregation == Aggregation::sum ? sum : sum / count;
  };
  return node.bias + node.response * aggregate();
}

}  // namespace detail

/// The value of a node with one of the built-in activations:
///
///     y = activation(bias + response * aggregation(w_1 x_1, ..., w_n x_n))
///
/// `terms` holds the n products of a connection's weight w and its source's value x. A median overwrites
/// them. V is float, double, or Lanes that hold several rows. It may be called from any kernel.
template <class V>
HOTLOOP_INLINE V node_value(const Node& node, V* terms, int n) {
  using L = AsLanes<V>;
  auto* const numbers = reinterpret_cast<typename L::value_type*>(terms);
  L y =
      detail::gain_of(node.activation) * detail::pre_activation<L>(
                                             node, n, [&](int k) -> L { return terms[k]; }, numbers, L::size);
  detail::with_activation<L>(node.activation, [&](const auto& activation) { y = activation(y); });
  return from_lanes<V>(y);
}

}  // namespace hotloop::neat
