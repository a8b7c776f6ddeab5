#pragma once

#include <functional>

#include "hotloop/neat/detail/job.hpp"
#include "hotloop/neat/population.hpp"

namespace hotloop::neat::detail {

/// Checks the caller's arrays against the population and gives them three axes.
Rows arrange(const Population& population, const Array& inputs);
Rows arrange(const Population& population, const Array& inputs, const Array& targets, const Array& weights,
             Loss loss);

/// As many rows as take a modest amount of memory, given `extra_columns` more for each.
Index rows_per_piece(const Rows& rows, Memory memory, Index extra_columns);
/// Consecutive parts of `length` rows.
std::vector<Rows> split(const Rows& rows, Index length);

/// A population in an executor's memory, with its recurrent state, while pieces pass through it.
class Evaluation {
 public:
  Evaluation(Executor executor, Population population, Options options);

  [[nodiscard]] const Executor& executor() const { return executor_; }
  [[nodiscard]] const Population& population() const { return population_; }
  [[nodiscard]] Loss loss() const { return options_.loss; }

  /// `outputs` is (networks, lanes, steps, outputs), of any type and in any memory.
  void activate(std::span<const Rows> parts, const Array& outputs);
  /// Takes (spans, networks + 1) on the host: the weighted sums of the losses, then the sum of the weights.
  using TakeSums = std::function<void(const Tiling&, const Array& sums)>;
  void sum_losses(std::span<const Rows> parts, const TakeSums& take);
  void sum_losses(const Piece& piece, const TakeSums& take);
  /// Hands the state back. Until then a failed or cancelled call leaves the caller's as it was.
  void save_state() const;

 private:
  struct Turn;
  template <class Launch, class Collect>
  void run_parts(std::span<const Rows> parts, const Launch& launch, const Collect& collect);
  void launch_sums(const Piece& piece, Turn& turn);
  void prepare(const Piece& piece);
  void run(const Piece& piece, const Array& outputs, const Array& sums);

  Executor executor_;
  Population population_;
  Options options_;
  std::vector<Routine> routines_;
  Job job_;
  DType precision_ = DType::float64;
  CustomKernel::Launch launch_ = nullptr;
};

}  // namespace hotloop::neat::detail
