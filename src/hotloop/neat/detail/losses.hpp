#pragma once

// The loss of one row in each lane. `output(k)` and `target(k)` give the k-th of its n outputs and targets.
#include "hotloop/neat/options.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::neat::detail {

template <class Output, class Target, class Error>
HOTLOOP_INLINE auto mean_error(int n, const Output& output, const Target& target, const Error& error) {
  auto sum = error(output(0), target(0));
  for (int k = 1; k < n; ++k) sum += error(output(k), target(k));
  return sum / n;
}

template <class L>
HOTLOOP_INLINE L binary_cross_entropy(const L& probability, const L& target) {
  // Outputs of exactly 0 or 1 are common, and one such mistake must not make the loss infinite.
  constexpr double least = 1e-7;
  return -(target * log(clamp(probability, least, 1)) + (1 - target) * log(clamp(1 - probability, least, 1)));
}

template <class Output, class Target>
HOTLOOP_INLINE auto softmax_cross_entropy(int n, const Output& output, const Target& target) {
  using L = decltype(output(0));
  L highest = output(0);
  for (int k = 1; k < n; ++k) highest = max(output(k), highest);
  L exponentials = 0, mass = 0, shortfall = 0;
  for (int k = 0; k < n; ++k) {
    const L behind = highest - output(k);
    exponentials += exp(-behind);
    mass += target(k);
    shortfall += select(target(k) == 0, 0, target(k) * behind);
  }
  return shortfall + mass * log(exponentials);
}

/// 1 where the first highest output is at the first highest target. A NaN output is a mistake.
template <class Output, class Target>
HOTLOOP_INLINE auto is_correct(int n, const Output& output, const Target& target) {
  using L = decltype(output(0));
  auto undefined = isnan(output(0));
  if (n == 1) return select(undefined | ((output(0) > 0.5) ^ (target(0) > 0.5)), 0, 1);
  L best_output = output(0), best_target = target(0), chosen = 0, wanted = 0;
  for (int k = 1; k < n; ++k) {
    undefined |= isnan(output(k));
    chosen = select(output(k) > best_output, k, chosen);
    wanted = select(target(k) > best_target, k, wanted);
    best_output = max(output(k), best_output);
    best_target = max(target(k), best_target);
  }
  return select(undefined | (chosen != wanted), 0, 1);
}

/// Calls `apply` with the loss as a function of `output` and `target`, so that it is chosen once for many
/// rows.
template <class L, class Custom, class Apply>
HOTLOOP_INLINE void with_loss(Loss loss, int n, const Apply& apply) {
  const auto apply_mean = [&](const auto& error) {
    if (n == 1)
      return apply([&](const auto& output, const auto& target) { return error(output(0), target(0)); });
    apply([&](const auto& output, const auto& target) { return mean_error(n, output, target, error); });
  };
  switch (loss) {
    case Loss::mse:
      return apply_mean(
          [](const L& output, const L& target) { return (output - target) * (output - target); });
    case Loss::mae: return apply_mean([](const L& output, const L& target) { return abs(output - target); });
    case Loss::cross_entropy:
      return apply([&](const auto& output, const auto& target) {
        return n == 1 ? binary_cross_entropy(output(0), target(0)) : softmax_cross_entropy(n, output, target);
      });
    case Loss::accuracy:
      return apply([&](const auto& output, const auto& target) { return is_correct(n, output, target); });
    case Loss::custom:
      if constexpr (Custom::has_loss)
        apply_mean([](const L& output, const L& target) { return Custom::loss(output, target); });
  }
}

struct LossSums {
  double loss = 0;
  double weight = 0;
};

/// One thread's lanes of the outputs. `targets` has a column for each output, and then one of weights.
template <class T>
struct LossColumns {
  const T* values;
  const std::int32_t* slots;  ///< Where each output is among the values; null if they are in order.
  const T* targets;
  int value_stride;
  int target_stride;
  int outputs;
  int lanes;

  template <class Thread, class Custom>
  HOTLOOP_FUNCTION void add(Loss loss, bool sums_weights, LossSums& totals) const {
    using Vec = typename Thread::Vec;
    const T* const weights = targets + Index{outputs} * target_stride;
    Vec losses = 0;
    with_loss<Vec, Custom>(loss, outputs, [&](const auto& row_loss) HOTLOOP_INLINE_LAMBDA {
      Thread::each_vector(lanes, [&](int at) HOTLOOP_INLINE_LAMBDA {
        const Vec weight = Vec::load(weights + at);
        const Vec value = row_loss(
            [&](int k) {
              return Thread::get(values + Index{slots != nullptr ? slots[k] : k} * value_stride + at);
            },
            [&](int k) { return Vec::load(targets + Index{k} * target_stride + at); });
        losses += select(weight > 0, weight * value, 0);
      });
    });
    totals.loss += horizontal_sum(cast<double>(losses));
    if (!sums_weights) return;
    Vec mass = 0;
    Thread::each_vector(lanes, [&](int at) { mass += Vec::load(weights + at); });
    totals.weight += horizontal_sum(cast<double>(mass));
  }
};

}  // namespace hotloop::neat::detail
