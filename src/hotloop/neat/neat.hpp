#pragma once

// Evaluates populations of NEAT networks with the results of neat-python.
//
// Inputs are (rows, inputs). For recurrent networks the rows are the steps of one sequence, and
// (sequences, steps, inputs) is a batch. Targets and weights have the same leading axes; a last axis of
// one column may be left out. float32 inputs are computed in float32 and all others in float64.

#include <span>
#include <vector>

#include "hotloop/neat/options.hpp"
#include "hotloop/neat/population.hpp"

namespace hotloop::neat {
namespace detail {
struct PackedRows;
struct RecordLayout;
struct Evaluation;
}  // namespace detail

/// The shape of the outputs for these inputs: (networks, rows, outputs), or with the sequences before rows.
Shape output_shape(const Population& population, const Array& inputs);

void activate(const Executor& executor, const Population& population, const Array& inputs,
              const Array& outputs, const Options& options = {});

/// Writes one loss for each network, without storing any output.
void loss(const Executor& executor, const Population& population, const Array& inputs, const Array& targets,
          const Array& losses, const Options& options = {});

/// A checked copy of the data for a loss, laid out for the kernel in the executor's memory. Make it once
/// to score many populations with the kind, inputs and outputs of `like`.
class Dataset {
 public:
  Dataset(const Executor& executor, const Population& like, const Array& inputs, const Array& targets,
          const Options& options = {});

 private:
  friend class LossSum;
  friend void loss(const Executor&, const Population&, const Dataset&, const Array&, const Options&);
  Loss loss_;
  std::shared_ptr<const std::vector<detail::PackedRows>> parts_;
};

/// The loss and the weights are those that the dataset was made with.
void loss(const Executor& executor, const Population& population, const Dataset& data, const Array& losses,
          const Options& options = {});

/// A loss over rows that come a part at a time, or are shared among processes, with the bits of one call.
class LossSum {
 public:
  /// Every part but the last has a multiple of this many rows, or for recurrent networks of `part_steps`.
  static constexpr Index part_rows = 2048;
  /// A process's share of the rows starts at a multiple of this.
  static constexpr Index share_rows = 8 * part_rows;

  /// The same for a share of the sequences of recurrent networks.
  static constexpr Index share_sequences = 512;
  /// The steps in a part of recurrent rows. A wide batch gets fewer, to keep a part of one share under 32 MB.
  /// `sequences` counts those of all shares.
  static Index part_steps(const Population& population, Index sequences);

  /// `first` is the row, or the sequence, at which this share starts. Recurrent networks carry their state
  /// from part to part.
  LossSum(const Executor& executor, const Population& population, const Options& options = {},
          Index first = 0);

  void add(const Array& inputs, const Array& targets, const Array& weights = {});
  void add(const Dataset& data);

  /// Put the partial sums of all processes end to end, in the order of their rows, and `means` gives the
  /// losses.
  [[nodiscard]] std::span<const double> partial_sums() const { return sums_; }
  static std::vector<double> means(std::span<const double> partial_sums, Index networks);

  /// The losses over the rows added so far. Updates the options' state.
  [[nodiscard]] std::vector<double> finish() const;

 private:
  void add_spans(const detail::RecordLayout& layout, const Array& spans);

  std::shared_ptr<detail::Evaluation> evaluation_;
  Index first_;
  Index next_row_;
  std::vector<double> sums_;
};

}  // namespace hotloop::neat
