// The rows that `hotloop neat` and `hotloop evolve` work on, and how they fall to ranks and blocks.
#pragma once

#include "command.hpp"
#include "hotloop/io/blocks.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/neat/options.hpp"
#include "hotloop/neat/population.hpp"

namespace hotloop::app {

struct NeatFiles {
  std::string data;
  std::vector<std::string> input_columns;
  std::vector<std::string> target_columns;
  std::vector<std::string> weight_columns;
  std::string targets;
  std::string weights;
  std::string precision;
  io::TableOptions table;

  [[nodiscard]] bool has_targets() const { return !targets.empty() || !target_columns.empty(); }
};

/// Declares DATA, the options that choose its columns, and --loss.
void define_neat_files(Command& command, NeatFiles& files, std::string& loss);
neat::Loss loss_named(const std::string& name);

struct NeatBlock {
  Array inputs{};
  Array targets{};
  Array weights{};
};

/// The inputs, targets and weights, from columns of one file or from files of their own, a block at a time.
/// Boxes are of the leading axes: (rows), or (sequences, steps) for a batch.
class NeatData {
 public:
  NeatData(NeatFiles files, const neat::Population& population);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool is_batch() const { return shape_.size() == 2; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  /// Empty if the columns have no names.
  [[nodiscard]] std::vector<std::string> input_names() const;
  /// Says how many inputs of a table are NaN, as its empty cells are.
  void note_missing_inputs(const Context& context);

  /// Cuts a region into boxes of about one block of memory, given `results` more numbers for each row. They
  /// hold multiples of `sequences` and of `steps`, and the steps of a sequence follow each other.
  [[nodiscard]] std::vector<io::Box> cut(const io::Box& region, Index results, Index sequences,
                                         Index steps) const;
  void for_each(std::span<const io::Box> boxes,
                const std::function<void(const io::Box&, const NeatBlock&)>& use);

 private:
  [[nodiscard]] NeatBlock block_of(std::span<const Array> blocks) const;
  [[nodiscard]] Index column_named(const std::string& name) const;
  void open_data(const NeatFiles& files, Index inputs);
  std::size_t open_beside(const std::string& path, const io::TableOptions& table);

  std::vector<io::ArrayFile> files_;
  std::vector<Index> inputs_;
  std::vector<Index> targets_;
  std::vector<Index> weights_;
  std::size_t target_file_ = 0;
  std::size_t weight_file_ = 0;
  Shape shape_;
  DType dtype_ = DType::float64;
};

/// This rank's part of the work. Each step of a recurrent network needs the one before, so ranks divide the
/// networks or, if that is more even, the sequences. Otherwise they divide the rows.
struct NeatShare {
  /// Rows or sequences are divided at multiples of `grain`.
  NeatShare(const neat::Population& all, const io::Box& whole, Index grain);

  bool by_networks;
  mpi::Range networks;
  std::optional<neat::Population> population;  ///< Unset if no network falls to this rank.
  io::Box region;
};

}  // namespace hotloop::app
