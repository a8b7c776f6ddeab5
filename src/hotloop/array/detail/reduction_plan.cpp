#include "hotloop/array/detail/reduction_plan.hpp"

#include <bit>
#include <numeric>

#include "hotloop/array/detail/layout.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop::detail {
namespace {

// 16-bit terms cannot overflow 32-bit lanes in a chunk this long.
constexpr Index most_chunk_rows = Index{1} << 15;

// The numbers by which a reduction fits its target.
struct ReductionTuning {
  Index shortest_row;      // worth merging the lanes of
  Index fewest_results;    // worth a pack of their own
  Index items;             // enough to keep any such machine busy
  Index least_chunk_rows;  // that repay storing their totals
  Index buffer_bytes;
};
constexpr ReductionTuning cpu_reduction{96, 8, 128, 512, Index{32} << 10};
constexpr ReductionTuning gpu_reduction{256, 64, 2048, 64, Index{32} << 10};

const ReductionTuning& tuning_for(const KernelTraits& kernel) {
  return kernel.on_gpu ? gpu_reduction : cpu_reduction;
}

// `count` as it suits plain elements, and less for a functor that is slower.
Index scaled_to_cost(Index count, const KernelTraits& kernel) {
  return std::max<Index>(static_cast<Index>(static_cast<double>(count) / std::max(kernel.nanoseconds, 1.0)),
                         1);
}

struct SplitAxes {
  Shape kept, reduced;  // each fastest first
  Index results = 1, terms = 1;
};

SplitAxes split_axes(const Shape& shape, const Shape& is_reduced) {
  SplitAxes axes;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    (is_reduced[axis] != 0 ? axes.terms : axes.results) *= shape[axis];
    if (shape[axis] > 1) (is_reduced[axis] != 0 ? axes.reduced : axes.kept).push_back(axis);
  }
  return axes;
}

bool runs_across(const SplitAxes& axes, const Shape& strides, const ReductionTuning& tuning) {
  if (axes.kept.empty() || axes.reduced.empty()) return !axes.kept.empty();
  Shape nearest{axes.kept[0], axes.reduced[0]};
  sort_axes(nearest, strides);
  if (axes.results < tuning.fewest_results) return axes.terms < axes.results;
  return nearest[0] == axes.kept[0] || axes.terms < tuning.shortest_row;
}

// How many rows of results to read as one, so that few results still fill all the lanes.
int fold_for(const SplitAxes& axes, const Array& input, const KernelTraits& kernel) {
  const Index widest = kernel.on_gpu ? Index{kernel.lanes} * gpu_group_threads : Index{kernel.lanes} * 64;
  if (axes.results == 1 || axes.results > widest / (kernel.on_gpu ? 2 : kernel.lanes)) return 1;
  Index dense = 1;
  for (const Shape* part : {&axes.kept, &axes.reduced}) {
    for (const Index axis : *part) {
      if (input.stride(static_cast<int>(axis)) != dense) return 1;
      dense *= input.extent(static_cast<int>(axis));
    }
  }
  const Index fold =
      kernel.on_gpu ? widest / axes.results : kernel.lanes / std::gcd(axes.results, kernel.lanes);
  return axes.terms >= 8 * fold ? static_cast<int>(fold) : 1;
}

Operand dense_operand(const Table& table, Operand operand) {
  operand.along = {1, table.columns, 0, 0};
  operand.down = {table.columns, table.rows, 0, 0};
  operand.always_staged = false;
  return operand;
}

void fold_rows(ReductionLayout& layout, Plan& plan) {
  const Index elements = plan.table.rows * plan.table.columns;
  plan.table.columns *= layout.fold;
  plan.table.rows = divide_up(plan.table.rows, layout.fold);
  plan.operands[0] = dense_operand(plan.table, plan.operands[0]);
  layout.ragged_row = elements / plan.table.columns;
  layout.ragged_columns = elements % plan.table.columns;
}

void tile_along(ReductionLayout& layout, Plan& plan, const KernelTraits& kernel) {
  const Table& table = plan.table;
  if (kernel.on_gpu) plan.threads = table.columns >= 8192 ? 256 : 32;
  const Index pack = Index{kernel.lanes} * plan.threads;
  layout.chunk_length = round_up(scaled_to_cost(reduction_chunk, kernel), pack);
  Index columns = std::min(layout.chunk_length, round_up(table.columns, pack));
  Index rows = std::clamp<Index>(scaled_to_cost(reduction_chunk / 4, kernel) / columns, 1,
                                 reducer_rows(kernel.on_gpu));
  if (std::any_of(plan.operands.begin(), plan.operands.end(),
                  [](const auto& a) { return a.is_transposed(); }))
    rows = std::min(16, reducer_rows(kernel.on_gpu));
  rows = std::min(rows, table.rows);
  if (const Index bytes = buffered_bytes(table, plan.operands, table.columns); bytes > 0) {
    const Index room = std::max(tuning_for(kernel).buffer_bytes / bytes, pack);
    if (columns <= room && layout.chunk_length >= table.columns) rows = std::min(rows, room / columns);
    columns = std::clamp(room / rows / pack * pack, pack, columns);
  }
  plan.tiling = {rows, columns, table.columns, 0, 0};
  layout.result_tiles = divide_up(table.rows, rows);
  plan.items = layout.result_tiles * divide_up(table.columns, layout.chunk_length);
  plan.item_nanoseconds = static_cast<double>(rows * (std::min(layout.chunk_length, table.columns) + 64));
}

void tile_across(ReductionLayout& layout, Plan& plan, const KernelTraits& kernel) {
  const Table& table = plan.table;
  const ReductionTuning& tuning = tuning_for(kernel);
  const int reducer_pack = reducer_lanes(kernel.on_gpu);
  if (kernel.on_gpu) plan.threads = table.columns > 32 * reducer_pack ? gpu_group_threads : 32;
  Index columns = Index{reducer_pack} * reducer_packs(kernel.on_gpu) * plan.threads;
  if (!kernel.on_gpu) {
    // Whole rows read fastest, but there must be items enough to share out.
    const Index most_chunks = std::max<Index>(table.rows / tuning.least_chunk_rows, 1);
    columns = scaled_to_cost(std::clamp(table.columns * most_chunks / 16, columns / 8, columns), kernel);
    if (const Index bytes = buffered_bytes(table, plan.operands, table.columns); bytes > 0)
      columns = std::min(columns,
                         tuning.buffer_bytes / bytes / (table.rows < tuning.shortest_row ? table.rows : 16));
  }
  plan.tiling = make_tiling(table, plan.operands, table.rows, columns,
                            kernel.on_gpu ? reducer_pack * plan.threads : kernel.lanes);
  layout.result_tiles = plan.tiling.column_tiles;
  const Index width = std::min(plan.tiling.columns, table.columns);
  const Index least = scaled_to_cost(std::max(tuning.least_chunk_rows, reduction_chunk / 2 / width), kernel);
  const auto chunks = static_cast<Index>(std::bit_floor<std::uint64_t>(
      std::max<Index>(std::min(tuning.items / layout.result_tiles, table.rows / least), 1)));
  layout.chunk_length = std::min(divide_up(table.rows, chunks), most_chunk_rows);

  // A CPU follows a few long rows at once, and goes back to its states after each such block.
  Index rows = kernel.on_gpu ? layout.chunk_length : std::max<Index>(8, 4096 / width);
  if (const Index staged = buffered_bytes(table, plan.operands, plan.tiling.segment); staged > 0)
    rows = std::max<Index>(tuning.buffer_bytes / staged / plan.tiling.columns, 1);
  plan.tiling.rows = rows >= layout.chunk_length ? layout.chunk_length : (rows < 16 ? rows : rows / 16 * 16);
  plan.items = layout.result_tiles * divide_up(table.rows, layout.chunk_length);
  plan.item_nanoseconds = static_cast<double>((layout.chunk_length + 4) * plan.tiling.columns);
}

// A core reads fastest with 4 to 8 kB on the way: the next block if rows are short, else a bit of each row.
Index prefetch_distance(const Operand& operand, const Plan& plan, const ReductionLayout& layout) {
  if (operand.always_staged) return 0;
  const Index block = operand.down.stride * plan.tiling.rows;
  if (layout.across && (layout.prefetches_in_order || plan.tiling.columns < 512)) return block;
  return (layout.across ? 1024 : 4096) / operand.element_bytes;
}

// The output with the kept axes alone, in the order in which the table counts the results.
Array in_table_order(const Array& output, const Shape& is_reduced, const Shape& kept) {
  const bool keeps_dims = output.rank() == is_reduced.size();
  Shape shape;
  Shape strides;
  for (const Index axis : kept) {
    const auto dropped = keeps_dims ? 0 : std::count(is_reduced.begin(), is_reduced.begin() + axis, 1);
    shape.insert(0, output.extent(static_cast<int>(axis - dropped)));
    strides.insert(0, output.stride(static_cast<int>(axis - dropped)));
  }
  return {output.raw(), output.dtype(), shape, strides, output.memory()};
}

// Terms that a functor computes exist only in their buffer.
Operand computed_operand(const Table& table, DType dtype) {
  static char nowhere;
  Operand operand = dense_operand(table, {});
  operand.data = &nowhere;
  operand.element_bytes = static_cast<int>(size_of(dtype));
  operand.always_staged = true;
  return operand;
}

}  // namespace

Outcome::Outcome(Reduction reduction, DType dtype, Index term_count)
    : family(plain_form(reduction) > Reduction::mean ? Family::extreme
             : hotloop::is_floating(dtype)           ? Family::float_sum
                                                     : Family::integer_sum),
      input(dtype),
      input_bytes(static_cast<int>(size_of(dtype))),
      result_bytes(static_cast<int>(size_of(result_dtype(reduction, dtype)))),
      is_floating(hotloop::is_floating(dtype)),
      is_unsigned(hotloop::is_unsigned(dtype)),
      is_mean(plain_form(reduction) == Reduction::mean),
      is_index(gives_index(reduction)),
      skips_nan(hotloop::skips_nan(reduction) && is_floating),
      terms(term_count),
      failure(nullptr) {
  const std::int64_t lowest = INT64_MIN >> (64 - 8 * input_bytes);
  const bool is_minimum =
      plain_form(reduction) == Reduction::min || plain_form(reduction) == Reduction::argmin;
  flip = (is_unsigned ? lowest : 0) ^ (is_minimum ? -1 : 0);
  nan_key = skips_nan ? lowest : ~lowest;
}

bool Outcome::can_fail() const {
  if (family == Family::extreme) return is_index && skips_nan;
  return family == Family::integer_sum && !is_mean && (input_bytes == 8 || terms > INT32_MAX);
}

ReductionJob::ReductionJob(const KernelTraits& kernel, Reduction reduction, DType terms, bool computed,
                           const Arguments& inputs, const Array& output, const ReductionOptions& options)
    : reduction_(reduction) {
  const Shape shape = computed ? common_shape(inputs.arrays) : inputs.arrays[0].shape();
  const Shape is_reduced = reduced_axes(shape.size(), options);
  SplitAxes axes = split_axes(shape, is_reduced);
  layout.outcome = Outcome(reduction, terms, axes.terms);
  Arrays read = admit_inputs(plan.staging, kernel.memory, inputs);
  plan.staging.await_inputs();
  Array written;
  if (output) {
    const DType dtype = result_dtype(reduction, terms);
    const Arguments outputs{{&output, 1}, {&dtype, 1}};
    written = admit_outputs(plan.staging, kernel.memory, outputs, reduced_shape(shape, options))[0];
    if (axes.terms == 0) reduce_nothing(reduction, written);
  }
  if (axes.terms == 0 || axes.results == 0) return;
  for (Array& input : read) {
    if (input.shape() != shape) input = input.broadcast_to(shape);
  }

  const Shape& strides = read.empty() ? shape : leading_array(read).strides();
  if (output) sort_axes(axes.kept, strides);
  if (!gives_index(reduction)) sort_axes(axes.reduced, strides);
  layout.fold = computed ? 1 : fold_for(axes, read[0], kernel);
  layout.across = layout.fold > 1 || runs_across(axes, strides, tuning_for(kernel));
  const AxisOrder order =
      layout.across ? AxisOrder{axes.kept, axes.reduced} : AxisOrder{axes.reduced, axes.kept};
  plan.table = make_table(shape, order);
  if (computed) plan.order = make_operand(plan.table, order, contiguous_strides(shape));
  for (const Array& input : read) plan.operands.push_back(make_operand(plan.table, order, input, false));
  if (computed) plan.operands.push_back(computed_operand(plan.table, terms));
  layout.ragged_row = plan.table.rows;
  if (layout.fold > 1) fold_rows(layout, plan);

  (layout.across ? tile_across : tile_along)(layout, plan, kernel);
  plan.item_nanoseconds *= kernel.nanoseconds;
  layout.prefetches_in_order = !kernel.on_gpu && layout.across &&
                               plan.operands.back().down.stride == plan.table.columns &&
                               plan.table.columns * size_of(terms) <= 4096;
  for (Operand& operand : plan.operands) {
    assign_buffer(plan, operand);
    if (!kernel.on_gpu) operand.prefetch_distance = prefetch_distance(operand, plan, layout);
  }
  layout.table = plan.table;
  layout.tiling = plan.tiling;
  layout.terms = plan.operands.back();
  layout.results = nullptr;
  layout.partials = nullptr;
  if (layout.outcome.can_fail() && output) layout.outcome.failure = failure_.address_in(kernel.memory);

  const Array ordered = output ? in_table_order(written, is_reduced, axes.kept) : Array();
  const Index pieces = plan.items / layout.result_tiles * layout.fold;
  if (pieces > 1 || !output) {
    partials = Array::empty(DType::int64, {words_per_total, pieces, axes.results}, kernel.memory);
    layout.partials = partials.data<std::int64_t>();
    layout.word_stride = pieces * axes.results;
    output_ = ordered;
  } else if (ordered.is_contiguous()) {
    layout.results = static_cast<std::byte*>(ordered.raw());
  } else {
    const Array dense = plan.staging.dense_output(ordered, ordered.dtype(), kernel.memory);
    layout.results = static_cast<std::byte*>(dense.raw());
  }
  layout.totals_offset = plan.scratch_bytes;
  if (kernel.on_gpu != layout.across) {
    const Index totals = kernel.on_gpu ? plan.threads : plan.tiling.columns;
    plan.scratch_bytes += totals * words_per_total * Index{sizeof(std::int64_t)};
  }
}

void ReductionJob::finish(const Executor& executor) {
  if (output_) merge_partials(executor, layout.outcome, partials, output_, true);
  if (executor.is_device()) executor.fence();
  if (failure_.is_set()) fail_reduction(reduction_, layout.outcome.input);
  plan.staging.deliver();
}

}  // namespace hotloop::detail
