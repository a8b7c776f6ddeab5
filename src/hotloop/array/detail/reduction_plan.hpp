#pragma once

// How a reduction's work is laid out for its kernels.
#include "hotloop/array/detail/chunking.hpp"
#include "hotloop/array/detail/pieces.hpp"

namespace hotloop::detail {

inline constexpr int partial_words = 3;

enum class Family : std::uint8_t { float_sum, integer_sum, extreme };

// A Reduction of one type, as the kernels need to know it.
struct Operation {
  Family family;
  int input_bytes, result_bytes;
  bool is_floating, is_unsigned, is_mean, is_index, skips_nan;
  std::uint8_t highest_byte;  // 1 for bool
  Index terms;                // in each result
  std::int64_t flip, nan_key;
  int* failure;  // set by an overflow, or by the index of nothing but NaNs; null if neither can happen

  Operation() = default;
  Operation(Reduction reduction, DType dtype, Index term_count);
  [[nodiscard]] bool can_fail() const {
    if (family == Family::extreme) return is_index && skips_nan;
    return family == Family::integer_sum && !is_mean && (input_bytes == 8 || terms > INT32_MAX);
  }
};

struct ReductionLayout {
  Table table;
  Tiling tiling;
  struct {
    bool across;
    int fold;
    // Chunks have `length` terms, and begin anew after each `segment` of terms.
    Index chunks, length, segment, per_segment;
  } chunking;
  bool prefetches_in_order;
};

// Where the reduction of one array of terms goes.
struct Destination {
  Operation operation;
  std::int64_t*
      partials;  // of the shape (partial_words, chunks, results), or null if there is only one chunk
  Index word_stride;
  std::byte* results;   // dense, in the order of the table
  Index states_offset;  // in scratch memory, where the states wait between tiles

  [[nodiscard]] HOTLOOP_INLINE void* result(Index number) const {
    return results + number * operation.result_bytes;
  }
};

struct ReductionJob;

// The terms of a reduction: the elements of one input, or the outputs of a functor.
struct Terms {
  KernelTraits kernel;
  Arguments inputs;
  std::span<const DType> dtypes;
  const void* functor;  // null for the elements
  void (*launch)(const Executor& executor, const ReductionJob& job, const void* functor);  // the first kernel
};
Terms elements_of(const Executor& executor, const Array& input, const DType& dtype);

// The plan for one piece. Its operands are the inputs, and then any computed terms.
struct ReductionJob : Plan {
  // Without `outputs`, the job ends with the partials of all the terms.
  ReductionJob(Reduction reduction, const Terms& terms, const Piece& part, std::span<const Array> outputs,
               const ReductionOptions& options);

  Piece piece;
  ReductionAxes axes;
  ReductionLayout layout;
  std::vector<Destination> destinations;
  Arrays partials;  // for each destination that has them
};

// Checks the arguments, and reduces at once or a piece at a time. An output that is `Array()` is skipped.
void run_reduction(const Executor& executor, Reduction reduction, const Terms& terms,
                   std::span<const Array> outputs, const ReductionOptions& options);

// The second kernel, which adds `partials` to the `totals` of earlier blocks. It stores the results if
// `destination` has any, and else the new totals. Either array may be missing.
void merge_partials(const Executor& executor, const Destination& destination, const Array& partials,
                    const Array& totals);

[[noreturn]] void fail_reduction(Reduction reduction, DType dtype);

}  // namespace hotloop::detail
