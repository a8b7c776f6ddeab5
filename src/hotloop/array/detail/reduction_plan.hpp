#pragma once

// A reduction runs in one of two ways. *Along*: each row of the table is one result, and its lanes are merged
// at the end. *Across*: each column is one result, and so each lane. Either way the terms of a result are
// cut into chunks by the shape alone, never by the thread count, and a second kernel merges the chunks.
#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/plan.hpp"
#include "hotloop/array/reductions.hpp"
#include "hotloop/core/registers.hpp"

namespace hotloop::detail {

inline constexpr int words_per_total = 3;

constexpr int reducer_lanes(bool on_gpu) { return 4 * (on_gpu ? 1 : register_lanes<double>); }
// The rows (along) and the packs of columns (across) that one thread keeps a state for.
constexpr int reducer_rows(bool on_gpu) { return on_gpu ? 1 : 64; }
constexpr int reducer_packs(bool on_gpu) { return on_gpu ? 1 : 512; }

enum class Family : std::uint8_t { float_sum, integer_sum, extreme };

// How elements become totals, and totals results.
struct Outcome {
  Family family;
  DType input;
  int input_bytes, result_bytes;
  bool is_floating, is_unsigned, is_mean, is_index, skips_nan;
  Index terms;  // in each result
  std::int64_t flip, nan_key;
  int* failure;  // set by an overflow, or by the index of nothing but NaNs; null if neither can be

  Outcome() = default;
  Outcome(Reduction reduction, DType dtype, Index term_count);
  [[nodiscard]] bool can_fail() const;
};

struct ReductionLayout {
  Table table;
  Tiling tiling;  // of the blocks in which terms are fetched
  Operand terms;
  Outcome outcome;
  bool across;
  // Memory is fastest when asked for in order. So a block of short rows without gaps is prefetched from its
  // start to its end, not down its columns as it is used.
  bool prefetches_in_order;
  Index result_tiles, chunk_length;
  // Across, `fold` short rows of a dense array may be read as one, and the last such row may be cut short.
  int fold;
  Index ragged_row, ragged_columns;
  // Of the shape (words_per_total, pieces, results), or null to store the results at once.
  std::int64_t* partials;
  std::byte* results;  // dense, in the order of the table
  Index word_stride;
  Index totals_offset;  // in scratch memory: a CPU's states across, a GPU's totals along
};

class ReductionJob {
 public:
  // With `computed`, the terms come from a functor with these inputs; otherwise they are the one input.
  // Without an output the job ends with `partials`, whose results are in C order.
  ReductionJob(const KernelTraits& kernel, Reduction reduction, DType terms, bool computed,
               const Arguments& inputs, const Array& output, const ReductionOptions& options);
  // After the first kernel, if the plan has items for one.
  void finish(const Executor& executor);

  Plan plan;
  ReductionLayout layout;
  Array partials;

 private:
  Reduction reduction_;
  Flag failure_;
  Array output_;  // its axes in the order of the results in `partials`
};

// A functor's terms, for the library's own kernels on a CPU.
struct HostTerms {
  const void* source = nullptr;
  void (*fill)(const void* source, void* scratch, const Tile& tile, const Window& terms) = nullptr;
};

KernelTraits stored_terms_traits(Memory memory, DType dtype);

// The first kernel of a job.
void launch_reduction(const Executor& executor, const ReductionJob& job, const HostTerms& terms = {});

// Merges `partials` (words_per_total, pieces, results...) into the elements of `output`, in C order:
// as results, or as one piece if `output` has the shape of one.
void merge_partials(const Executor& executor, const Outcome& outcome, const Array& partials,
                    const Array& output, bool to_results);

// For an input too large to copy to the executor's memory at once.
void reduce_in_pieces(const Executor& executor, Reduction reduction, Array input, const Array& output,
                      const ReductionOptions& options);

// For each axis, 1 if it is reduced.
Shape reduced_axes(int rank, const ReductionOptions& options);
[[noreturn]] void fail_reduction(Reduction reduction, DType dtype);
// The result of no terms: throws for the reductions that have none.
void reduce_nothing(Reduction reduction, const Array& output);

}  // namespace hotloop::detail
