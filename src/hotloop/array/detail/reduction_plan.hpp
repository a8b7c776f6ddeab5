#pragma once

// How a reduction's work is laid out for its kernels. term_order.hpp explains along, across and chunks.
#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/reduction_axes.hpp"

namespace hotloop::detail {

inline constexpr int words_per_total = 3;
// Four registers of the widest totals, and at least two of the elements where a mask has room for them.
constexpr int reducer_lanes(bool on_gpu, Index element_bytes) {
  if (on_gpu || register_bytes == 0) return 4;
  return std::clamp(2 * register_bytes / static_cast<int>(element_bytes), 4 * register_lanes<double>, 64);
}

enum class Family : std::uint8_t { float_sum, integer_sum, extreme };

// How elements become totals, and totals results.
struct Outcome {
  Family family;
  DType input;
  int input_bytes, result_bytes;
  bool is_floating, is_unsigned, is_mean, is_index, skips_nan;
  std::uint8_t highest_byte;  // 1 for bool
  Index terms;                // in each result
  std::int64_t flip, nan_key;
  int* failure;  // set by an overflow, or by the index of nothing but NaNs; null if neither can be

  Outcome() = default;
  Outcome(Reduction reduction, DType dtype, Index term_count);
  [[nodiscard]] bool can_fail() const;
};

struct ReductionLayout {
  Table table;
  Tiling tiling;      // of the blocks in which terms are fetched
  Chunking chunking;  // in rows or columns of the table
  Index chunks, result_tiles;
  // Memory is fastest when asked for in order. So a block of short rows without gaps is prefetched from its
  // start to its end, not down its columns as it is used.
  bool prefetches_in_order;
  Index ragged_row, ragged_columns;  // the last of the folded rows, if it is cut short
};

// Some terms of one chunk.
struct Block {
  Tile tile;
  Index chunk, chunk_start;
  bool opens, closes;  // the chunk
};

// One array of terms, and where its totals go.
struct Tally {
  using Add = void (*)(void* scratch, const ReductionLayout&, const Tally&, const Block&, const Window&);

  Operand terms;  // without data if the result is not wanted
  Outcome outcome;
  // Of the shape (words_per_total, pieces, results), or null to store the results at once.
  std::int64_t* partials;
  Index word_stride;
  std::byte* results;   // dense, in the order of the table
  Index totals_offset;  // in scratch memory: a CPU's states between blocks, a GPU's totals along
  Add add_on_host;
};

class Piece;

class ReductionJob {
 public:
  // The terms are the elements of `input`. Without an output the job ends with partials().
  ReductionJob(const KernelTraits& kernel, Reduction reduction, const Array& input, const Array& output,
               const ReductionOptions& options);
  // The sums of a functor's outputs, whose types `terms` has. If the inputs are a `piece` of larger ones,
  // the job ends with partials() for each of the outputs that are given, and writes none.
  ReductionJob(const KernelTraits& kernel, const Arguments& inputs, std::span<const DType> terms,
               std::span<const Array> outputs, const ReductionOptions& options, const Piece* piece = nullptr);

  // After the first kernel, if the plan has items for one.
  void finish(const Executor& executor);

  // Of the shape (words_per_total, pieces, results), where the results are in the order of the table.
  [[nodiscard]] const Array& partials(std::size_t number) const { return merges_[number].partials; }
  // The axes that count through those results, fastest first.
  [[nodiscard]] const Shape& kept_axes() const { return axes_.kept; }
  [[nodiscard]] bool follows_given_order() const { return follows_given_order_; }

  Plan plan;
  ReductionLayout layout;
  std::vector<Tally> tallies;

 private:
  struct Merge {
    Outcome outcome;
    Array partials, output;
  };

  Array admit(const Array& output, DType terms);
  void lay_out(std::span<const Array> inputs, const Shape& shape, bool computed,
               const ReductionOptions& options, const Piece* piece = nullptr);
  void tile();
  void add_tally(const Operand& terms, DType dtype, const Array& output);

  KernelTraits kernel_;
  Reduction reduction_;
  ReductionAxes axes_;
  bool follows_given_order_ = false;
  Flag failure_;
  DType failing_dtype_ = DType::int64;
  std::vector<Merge> merges_;
};

KernelTraits stored_terms_traits(Memory memory, DType dtype);

// The library's own code for adding a block on a CPU, so that a functor's sums need compile none.
Tally::Add host_adder(const Outcome& outcome, bool across);
// The first kernel of a job whose terms are stored.
void launch_reduction(const Executor& executor, const ReductionJob& job);

// Merges `partials` (words_per_total, pieces, results...) into the elements of `output`, in C order:
// as results, or as one piece if `output` has the shape of one.
void merge_partials(const Executor& executor, const Outcome& outcome, const Array& partials,
                    const Array& output, bool to_results);

// For an input too large to copy to the executor's memory at once.
void reduce_in_pieces(const Executor& executor, Reduction reduction, Array input, const Array& output,
                      const ReductionOptions& options);

[[noreturn]] void fail_reduction(Reduction reduction, DType dtype);
// The result of no terms: throws for the reductions that have none.
void reduce_nothing(Reduction reduction, const Array& output);

}  // namespace hotloop::detail
