#pragma once

#include "hotloop/factorize/detail/descent.hpp"

namespace hotloop::factorize::detail {

/// The factors during training, and this process's part in updating them.
///
/// Each process owns a range of user groups for good. Between epochs it holds the item groups of the same
/// numbers; after each round it passes its first item group to the process before it.
class Trainer {
 public:
  Trainer(const Executor& executor, const Schedule& schedule, const Options& options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// Returns the mean squared error of the epoch, in standard units.
  double run_epoch();

  /// The model as it stands, on the host and in the units of the ratings.
  [[nodiscard]] Model model() const;

 private:
  [[nodiscard]] const Groups& groups_of(SideIndex side) const;
  [[nodiscard]] Range own_rows(SideIndex side) const;
  [[nodiscard]] Array completed(const Array& array, std::span<const std::int32_t> first_of_group = {}) const;
  [[nodiscard]] Rows new_rows(SideIndex side) const;
  [[nodiscard]] Survey survey_side(SideIndex side) const;
  void pass_items(int round) const;
  void average_shared(SideIndex side) const;
  void collect(SideIndex side, Side& into) const;

  Executor executor_;
  const Schedule& schedule_;
  const Options& options_;
  Index width_;
  Blocks blocks_;
  std::array<Rows, 2> rows_;
  Tuner tuner_;
};

}  // namespace hotloop::factorize::detail
