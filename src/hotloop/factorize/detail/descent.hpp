#pragma once

// The kernels of training. All arrays are in the executor's memory.
#include "hotloop/factorize/detail/schedule.hpp"
#include "hotloop/factorize/detail/tuner.hpp"

namespace hotloop::factorize::detail {

/// A row's bias, and what an update needs besides its factors.
template <class T>
struct RowState {
  T bias;
  T bias_step;
  T bias_keep;
  T step;
  T shrink;
};
inline constexpr Index row_state_size = sizeof(RowState<float>) / sizeof(float);

/// The rows of one side.
struct Rows {
  /// rows x padded rank. The padding is zero and stays so.
  Array factors;
  /// rows x row_state_size, the bias first.
  Array states;
  /// rows x 2: the ratings of the row's id, and how many of them this row sees.
  Array counts;
  Array first_row;
};

/// Groups or rows, from `begin` to before `end`.
struct Range {
  Index begin;
  Index end;

  [[nodiscard]] Index size() const { return end - begin; }
};

struct Blocks {
  int groups;
  /// The user groups that this process works on. `entries` holds theirs only, from `first_entry` on.
  Range own;
  Array entries;
  Index first_entry;
  Array begin;
  Array end;
  /// How many groups of threads share a block. More than one gives up repeatability.
  Index slices;
};

inline constexpr Index tally_size = sizeof(Tally) / sizeof(double);

Index padded_rank(const Executor& executor, DType precision, Index rank);

/// One on a CPU. `rows` is the size of the smaller side.
Index slices_per_block(const Executor& executor, Index rows, Index groups, Index own_groups);

/// Small random factors that depend on `seed` and the id's position, and zero biases.
void start_rows(const Executor& executor, const Rows& rows, Range range, const Array& position_of_row,
                Index rank, std::uint64_t seed);

void set_steps(const Executor& executor, const Rows& rows, Range range, const Pace& pace);

/// Runs the blocks of one round, and adds to `tallies`, groups x slices x tally_size. The last `probe_share`
/// of each block is scored only.
void descend(const Executor& executor, const Blocks& blocks, int round, const Rows& users, const Rows& items,
             const Array& weights, double probe_share, const Array& tallies);

/// For each group, a row of `sums`: the energy of each padded factor, the squared and the determined biases.
void survey(const Executor& executor, const Rows& rows, Range groups, double bias_penalty, const Array& sums);

}  // namespace hotloop::factorize::detail
