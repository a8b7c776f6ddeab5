#pragma once

// The planner checks and broadcasts a pattern's arrays, lays them on a table and cuts it into tiles.
#include <span>
#include <vector>

#include "hotloop/array/detail/tile.hpp"
#include "hotloop/core/function_ref.hpp"
#include "hotloop/kokkos_ext/staging.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop::detail {

// What the planner must know of a kernel.
struct KernelTraits {
  Memory memory;
  bool on_gpu;
  int lanes;
  double nanoseconds;  // for one element
  int packs = 1;       // for which one thread can keep a state
};

template <class Exec>
KernelTraits traits_of(int lanes, double nanoseconds, int packs = 1) {
  return {memory_of<Exec>, Target<Exec>::is_gpu, lanes, nanoseconds, packs};
}

// Arrays with the types that the functor declares for them.
struct Arguments {
  std::span<const Array> arrays;
  std::span<const DType> dtypes;
};

struct Plan {
  Table table;
  Tiling tiling;
  std::vector<Operand> operands;  // in the order of the arguments
  Operand order;                  // its offsets count the elements in C order
  Index items = 0;
  double item_nanoseconds = 0;
  Index scratch_bytes = 0;
  int threads = 1;       // in a group
  Index next_piece = 0;  // where to plan from next, or 0 if this is the last of the work
  Staging staging;

  Plan();
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();
};

// Launches what plan_from(start) gives for each piece of the work, within the profiling region `label`.
void run_plans(const Executor& executor, const char* label, FunctionRef<Plan(Index)> plan_from,
               FunctionRef<void(const Plan&)> launch);

Plan plan_map(const KernelTraits& kernel, const Arguments& inputs, const Arguments& outputs,
              Index piece_start);

// The rows are the steps, and an item is a tile of columns with all its rows.
Plan plan_scan(const KernelTraits& kernel, const Arguments& cells, const Arguments& inputs,
               const Arguments& outputs, const Arguments& finals, Index axis, Index piece_start);

// The inputs, with a copy in place of each that an output may overlap.
Arrays apart_from(Arrays inputs, const Arguments& outputs);

// The shape that all the arrays broadcast to.
Shape common_shape(std::span<const Array> arrays, Shape shape = {});

// Each array of rank 1 on an axis of its own.
Arrays spread_over_grid(std::span<const Array> parameters);

}  // namespace hotloop::detail
