#pragma once

#include <array>
#include <string_view>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::neat {
namespace detail {
struct Job;
struct StepJob;
}  // namespace detail

/// Each is a mean over rows. `cross_entropy` and `accuracy` read a single output as the probability of
/// class 1. They read several as scores for a softmax, and targets are then class numbers or one column for
/// each class.
enum class Loss : std::uint8_t { mse, mae, cross_entropy, accuracy, custom };

inline constexpr std::array<std::string_view, 4> loss_names{"mse", "mae", "cross_entropy", "accuracy"};

/// The kernel compiled with a user's own activations and loss. custom.hpp makes one.
struct CustomKernel {
  struct Launches {
    void (*evaluate)(const Executor&, const detail::Job&) = nullptr;
    void (*step)(const Executor&, const detail::StepJob&) = nullptr;
  };
  Launches in_float{}, in_double{};
  int activations = 0;
  bool has_loss = false;
};

struct Options {
  Loss loss = Loss::mse;
  /// For a loss: one number a row, none negative. A row of weight 0 is left out, even if it holds NaN.
  Array weights{};
  /// For recurrent networks: their values, (Population::nodes(), sequences), which the call starts from and
  /// updates. Fill it with zeros to reset it. Without it, each call starts from zeros.
  Array state{};
  CustomKernel custom{};
};

}  // namespace hotloop::neat
