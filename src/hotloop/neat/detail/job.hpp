#pragma once

#include <span>

#include "hotloop/neat/detail/program.hpp"
#include "hotloop/neat/options.hpp"

namespace hotloop::neat::detail {

/// The rows whose losses are summed by one work item, whatever the number of threads.
inline constexpr Index span_rows = 2048;

/// How rows lie in a piece: as [tile][step][column][lane]. Lanes are the rows of feed-forward networks,
/// which take one step, or the sequences of recurrent ones. Columns are inputs, targets, then the weight.
struct Tiling {
  Index lanes = 0;
  Index steps = 0;
  Index tiles = 0;
  Index record = 0;  ///< Elements for one step of one tile.
  int width = 0;     ///< Lanes in a tile.
  int stride = 0;    ///< The width in whole cells. The weights are this long, with zeros for no lane.
  int inputs = 0;
  int targets = 0;
  bool recurrent = false;

  /// Partial sums for each network.
  [[nodiscard]] Index spans() const { return recurrent ? tiles : divide_up(lanes, span_rows); }
  [[nodiscard]] Index rows() const { return recurrent ? steps : lanes; }
};

/// Some rows, laid out for the kernel in its memory and precision.
struct Piece {
  Tiling tiling;
  Array records{};
  Array largest_inputs{};  ///< The largest magnitude in each tile, or NaN; where the kernel uses it.
};

/// The caller's rows, as (lanes, steps, columns) in any memory. Targets and weights may be absent.
struct Rows {
  Array inputs{};
  Array targets{};
  Array weights{};
  bool recurrent = false;
  Index first_row = 0;  ///< For messages, as is:
  Index first_sequence = 0;

  [[nodiscard]] int axis() const { return recurrent ? 1 : 0; }
  [[nodiscard]] Index count() const { return inputs.extent(axis()); }
  [[nodiscard]] DType precision() const {
    return inputs.dtype() == DType::float32 ? DType::float32 : DType::float64;
  }
};

/// Lays rows out, turning class numbers into one column a class. Throws on a bad target or weight.
Piece pack(const Executor& executor, const Rows& rows, int outputs, Loss loss);

/// One run of a population over a piece. Every array is in the executor's memory, and on a GPU must
/// outlive the launch until the next fence.
struct Job {
  std::span<const Routine> routines;  ///< On the host, the smallest first.
  Array routine_bytes{};
  Array step_bytes{};
  Array link_bytes{};
  Array first_bundle_bytes{};  ///< These three only for a lone sequence.
  Array bundle_bytes{};
  Array bundle_row_bytes{};
  Array output_slots{};
  Index cost = 0;  ///< Of all networks on one row, in links.
  Piece piece;
  Loss loss = Loss::mse;
  Array state{};    ///< (nodes, lanes), for recurrent networks.
  Array outputs{};  ///< (networks, lanes, steps, outputs), or else:
  Array sums{};     ///< (spans, networks + 1), the last being the sum of the weights.
};

CustomKernel built_in_kernel();

}  // namespace hotloop::neat::detail
