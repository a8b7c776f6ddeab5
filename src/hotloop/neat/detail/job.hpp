#pragma once

// The rows of feed-forward networks are independent, and so are the sequences of recurrent ones. Either way
// the kernels put them side by side in *lanes*, and a feed-forward row is a sequence of one step. A
// *minibatch* is as many lanes as a group of threads takes through a network together.
#include "hotloop/neat/detail/program.hpp"
#include "hotloop/neat/options.hpp"

namespace hotloop::neat::detail {

/// One work item sums the losses of a *span* of this many rows, whatever the number of threads.
inline constexpr Index span_rows = 2048;

HOTLOOP_INLINE bool is_for_classes(Loss loss) {
  return loss == Loss::cross_entropy || loss == Loss::accuracy;
}

inline DType precision_for(const Array& inputs) {
  return inputs.dtype() == DType::float32 ? DType::float32 : DType::float64;
}

/// The caller's rows, as (lanes, steps, columns) in any memory. Targets and weights may be absent.
struct Rows {
  Array inputs{}, targets{}, weights{};
  bool recurrent = false;
  Index first_row = 0, first_sequence = 0;  ///< Where these start among all the rows, for messages.

  [[nodiscard]] int axis() const { return recurrent ? 1 : 0; }
  [[nodiscard]] Index count() const { return inputs.extent(axis()); }
  [[nodiscard]] DType precision() const { return precision_for(inputs); }
};

/// Packed rows have a *record* for each step of each minibatch. It holds a column of lanes for each input,
/// one for each target, and then one of weights.
struct RecordLayout {
  Index lanes = 0, steps = 0, minibatches = 0;
  Index record = 0;  ///< The elements in a record.
  int width = 0;     ///< The lanes in a minibatch.
  int stride = 0;    ///< The width rounded up to whole vectors. The weights are padded to it with zeros.
  int inputs = 0, targets = 0;
  bool recurrent = false;

  /// How many partial sums each network's loss has.
  [[nodiscard]] Index spans() const { return recurrent ? minibatches : divide_up(lanes, span_rows); }
  [[nodiscard]] Index rows() const { return recurrent ? steps : lanes; }
};

/// Rows in the memory, the precision and the layout that the kernels read.
struct PackedRows {
  RecordLayout layout;
  Array records{};
  Array largest_inputs{};  ///< The largest magnitude in each minibatch, or NaN. Absent if the kernel ignores
                           ///< it.
};

/// Turns class numbers into one column for each class on the way. Throws on a bad target or weight.
PackedRows pack(const Executor& executor, const Rows& rows, int outputs, Loss loss);

/// One run of a population over some rows. Every array is in the executor's memory.
struct Job {
  const Program* program = nullptr;
  const Binary* binary = nullptr;
  Array binary_bytes{};
  Loss loss = Loss::mse;
  Array state{};  ///< (nodes, lanes), for recurrent networks.
  PackedRows rows{};
  /// One of these two is written: (networks, lanes, steps, outputs), or (spans, networks + 1) with the
  /// weighted sums of the losses and then the sum of the weights.
  Array outputs{}, sums{};
};

/// One step of networks that each have their own rows. All but the observations are contiguous.
struct StepJob {
  const Program& program;
  Array binary_bytes, observations, actions, state;
};

/// Whole episodes, in float64.
struct EpisodeJob {
  const Program& program;
  Array binary_bytes, starts, rewards;
  Index steps;
};

Array binary_in(const Binary& binary, Memory memory);

void check_result(const Array& result, const Shape& shape, const char* name);
void check_options(const Program& program, const Options& options);
void check_state(const Array& state, const Shape& shape);

CustomKernel built_in_kernel();
/// The built-in ones, unless the networks or the loss need those of the options.
CustomKernel::Launches kernels_for(const Program& program, const Options& options, DType precision);

}  // namespace hotloop::neat::detail
