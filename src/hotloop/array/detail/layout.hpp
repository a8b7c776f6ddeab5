#pragma once

// The steps that the planners of all the patterns share.
#include "hotloop/array/detail/plan.hpp"
#include "hotloop/kokkos_ext/tuning.hpp"

namespace hotloop::detail {

// All that the planners know of a CPU or a GPU. None of it changes a result, but for the order of a float
// sum.
struct Tuning {
  int threads, warp_threads;  // in a group: as a rule, and for little work
  // Map
  Index row_buffer_bytes, square_buffer_bytes;  // for the tiles of one row, and of several
  Index fewest_packs;  // that repay a thread for opening a tile; up to 8 times as many
  Index cache_bytes;   // a larger output is streamed past the caches
  // Reductions along the terms
  int fewest_threads, most_threads;  // that share a result
  Index fewest_terms;                // that repay a thread for joining its lanes
  Index widest_gather;               // the distance up to which terms are gathered
  // Reductions across the results
  Index fewest_results, fewest_columns, most_columns;  // in the array, and in a tile
  Index items, fewest_rows;                            // the chunks to aim for, and the rows that repay one
  Index rows_at_once;  // that a thread follows before it goes back to its states
  Index term_buffer_bytes;
  // Running sums of few series
  Index fewest_series_packs;  // below which the terms are computed first
  Index steps_per_launch;     // that take as long as launching a kernel
};

const Tuning& tuning_of(const KernelTraits& kernel);

// Which axes of the broadcast shape make the columns and which the rows, each fastest first.
struct AxisOrder {
  Shape along, down;
};

void check_conversion(DType from, DType to, const char* role);
void check_outputs(std::span<const Array> outputs, const Shape& shape);
// Checks the arguments, and gives them in the kernel's types and memory.
Arrays admit_inputs(Staging& staging, Memory memory, Arrays inputs, std::span<const DType> dtypes);
Arrays admit_outputs(Staging& staging, Memory memory, Arrays outputs, std::span<const DType> dtypes,
                     const Shape& shape);
// For one that is already checked.
Array admit_output(Staging& staging, Memory memory, const Array& output, DType dtype);

void broadcast_all(Arrays& arrays, const Shape& shape);
// Whether two arrays are the same memory, element for element.
bool coincide(const Array& a, const Array& b);

// The axes of `shape` longer than 1, last first.
Shape long_axes(const Shape& shape);
// Puts first the axes along which `strides` are shortest, and last those along which they are 0.
void sort_axes(Shape& axes, const Shape& strides);
// The array whose layout the table should follow: the first that is broadcast least.
const Array& leading_array(std::span<const Array> arrays);

Table make_table(const Shape& shape, const AxisOrder& order);
Operand make_operand(const Table& table, const AxisOrder& order, const Shape& strides);
Operand make_operand(const Table& table, const AxisOrder& order, const Array& array, bool is_output);

// Whether the rows of one run lie together in memory, as they do when the rows are a middle axis.
bool has_rows_within_runs(const Operand& operand);
// Ending the tiles where a run ends spares a buffer and wastes part of a pack. The first of these does so for
// runs of about `columns` or more; the second, for tiles with all the rows, also where rows lie within runs.
Index long_segment(const Table& table, std::span<const Operand> operands, Index columns, int lanes);
Index segment_for(const Table& table, std::span<const Operand> operands, Index columns,
                  const KernelTraits& kernel);
// Cuts each segment into tiles of at most `columns`, all about as wide, in whole packs.
Tiling make_tiling(const Table& table, Index segment, Index rows, Index columns, int lanes);

// Whether some tile of the operand must go through a buffer.
bool needs_buffer(const Table& table, const Operand& operand, Index segment);
// The bytes that one element takes in all the buffers.
Index buffered_bytes(const Table& table, std::span<const Operand> operands, Index segment);
// The kernel's time for one element, with that of its copies.
double element_nanoseconds(const Plan& plan, const KernelTraits& kernel);
// Gives a buffer to the operand, if it needs one, at the end of the plan's scratch memory.
void assign_buffer(Plan& plan, Operand& operand);

}  // namespace hotloop::detail
