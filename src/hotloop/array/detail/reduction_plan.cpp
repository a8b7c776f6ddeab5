#include "hotloop/array/detail/reduction_plan.hpp"

#include <functional>
#include <thread>

#include "hotloop/array/detail/pieces.hpp"

namespace hotloop::detail {
namespace {

constexpr Index block_buffer_bytes = Index{32} << 10;
// Across, a CPU follows this many rows at once, and goes back to its states after each such block.
constexpr int rows_at_once = 6;

Operand dense_operand(const Table& table, Operand operand) {
  operand.along = {1, table.columns, 0, 0};
  operand.down = {table.columns, table.rows, 0, 0};
  operand.always_staged = false;
  return operand;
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

void fold_rows(ReductionLayout& layout, Plan& plan) {
  Chunking& chunking = layout.chunking;
  const Index elements = plan.table.rows * plan.table.columns;
  plan.table.columns *= chunking.fold;
  plan.table.rows = chunking.segment = divide_up(plan.table.rows, chunking.fold);
  chunking.length /= chunking.fold;
  plan.operands[0] = dense_operand(plan.table, plan.operands[0]);
  layout.ragged_row = elements / plan.table.columns;
  layout.ragged_columns = elements % plan.table.columns;
}

void tile_along(ReductionLayout& layout, Plan& plan, const KernelTraits& kernel) {
  const Table& table = plan.table;
  const Index length = layout.chunking.length;
  plan.threads = layout.chunking.threads;
  const Index pack = Index{kernel.lanes} * plan.threads;
  Index columns = round_up(length, pack);
  Index rows = 1;
  if (!kernel.on_gpu && table.rows > 1) {
    const bool transposes = std::ranges::any_of(plan.operands, std::mem_fn(&Operand::is_transposed));
    rows = std::clamp<Index>(transposes ? 16 : scaled_to_cost(longest_chunk / 4, kernel) / columns, 1,
                             table.rows);
  }
  if (const Index bytes = buffered_bytes(table, plan.operands, table.columns); bytes > 0) {
    const Index room = std::max(block_buffer_bytes / bytes, pack);
    if (columns <= room && layout.chunks == 1) rows = std::min(rows, room / columns);
    columns = std::clamp(room / rows / pack * pack, pack, columns);
  }
  plan.tiling = {rows, columns, table.columns, 0, 0};
  layout.result_tiles = divide_up(table.rows, rows);
  const Index mean_length = table.columns / layout.chunks;
  plan.item_nanoseconds = static_cast<double>(rows * (mean_length + 64));
}

void tile_across(ReductionLayout& layout, Plan& plan, const KernelTraits& kernel) {
  const Table& table = plan.table;
  const Index length = layout.chunking.length;
  Index rows = length;
  if (kernel.on_gpu) {
    plan.threads = table.columns > Index{32} * kernel.lanes ? gpu_group_threads : 32;
    const int pack = reducer_lanes(true, 1) * plan.threads;
    plan.tiling = make_tiling(table, table.columns, rows, pack, pack);
  } else {
    // Whole rows read fastest, but there must be items enough to share out. Tiles change no result.
    static const Index items = std::max(16U, 4 * std::thread::hardware_concurrency());
    Index columns =
        scaled_to_cost(std::clamp<Index>(table.columns * layout.chunks / items, 1024, 16384), kernel);
    const Index segment = segment_for(table, plan.operands, columns, kernel);
    if (const Index bytes = buffered_bytes(table, plan.operands, segment); bytes > 0) {
      const bool transposes = std::ranges::any_of(plan.operands, std::mem_fn(&Operand::is_transposed));
      const Index fewest_rows = transposes ? (length < 96 ? length : 16) : std::min<Index>(length, 4);
      columns = std::min(columns, block_buffer_bytes / bytes / fewest_rows);
    }
    plan.tiling = make_tiling(table, segment, rows, columns, kernel.lanes);
    const Index row_bytes =
        std::min(plan.tiling.columns, segment) * std::max(plan.operands.back().element_bytes, 4);
    if (length > 16) rows = round_up(divide_up(8192, row_bytes), rows_at_once);
  }
  if (const Index bytes = buffered_bytes(table, plan.operands, plan.tiling.segment); bytes > 0)
    rows = std::max<Index>(block_buffer_bytes / bytes / plan.tiling.columns, 1);
  plan.tiling.rows = rows >= length ? length : (rows < 16 ? rows : rows / 16 * 16);
  layout.result_tiles = plan.tiling.column_tiles;
  plan.item_nanoseconds = static_cast<double>((length + 2) * plan.tiling.columns);
}

// A core reads fastest with 4 to 9 kB on the way: the next block if rows are short, else a bit of each row.
// A functor takes a block row by row, so its inputs are fetched a few rows ahead.
Index prefetch_distance(const Operand& operand, const Plan& plan, const ReductionLayout& layout) {
  if (operand.always_staged || operand.data == nullptr) return 0;
  if (!layout.chunking.across) return 4096 / operand.element_bytes;
  const Index row_bytes = std::min(plan.tiling.columns, plan.tiling.segment) * operand.element_bytes;
  if (plan.operands.size() > 1) return operand.down.stride * divide_up(4096, row_bytes);
  return row_bytes <= 1024 ? operand.down.stride * plan.tiling.rows : 1536 / operand.element_bytes;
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
      highest_byte(dtype == DType::boolean ? 1 : UINT8_MAX),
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

ReductionJob::ReductionJob(const KernelTraits& kernel, Reduction reduction, const Array& input,
                           const Array& output, const ReductionOptions& options)
    : kernel_(kernel), reduction_(reduction), axes_(input.shape(), options) {
  require(static_cast<bool>(input), "an input array is missing");
  const Array read = plan.staging.input(input, input.dtype(), kernel.memory);
  plan.staging.await_inputs();
  check_outputs({&output, 1}, reduced_shape(input.shape(), options));
  const Array written = admit(output, input.dtype());
  if (input.size() == 0) return;
  lay_out({&read, 1}, input.shape(), false, options);
  tile();
  add_tally(plan.operands[0], input.dtype(), written);
}

ReductionJob::ReductionJob(const KernelTraits& kernel, const Arguments& inputs, std::span<const DType> terms,
                           std::span<const Array> outputs, const ReductionOptions& options,
                           const Piece* piece)
    : kernel_(kernel), reduction_(Reduction::sum), axes_(common_shape(inputs.arrays), options) {
  const Shape shape = common_shape(inputs.arrays);
  Arrays read =
      admit_inputs(plan.staging, kernel.memory, {inputs.arrays.begin(), inputs.arrays.end()}, inputs.dtypes);
  plan.staging.await_inputs();
  Arrays written(terms.size());
  if (piece == nullptr) {
    check_outputs(outputs, reduced_shape(shape, options));
    for (std::size_t i = 0; i < terms.size(); ++i) written[i] = admit(outputs[i], terms[i]);
  }
  if (shape.product() == 0) return;
  for (Array& input : read) input = input.broadcast_to(shape);
  lay_out(read, shape, true, options, piece);
  for (std::size_t i = 0; i < terms.size(); ++i)
    plan.operands.push_back(outputs[i] ? computed_operand(plan.table, terms[i]) : Operand{});
  tile();
  for (std::size_t i = 0; i < terms.size(); ++i)
    add_tally(plan.operands[read.size() + i], terms[i], written[i]);
}

Array ReductionJob::admit(const Array& output, DType terms) {
  if (!output) return {};
  Array written = admit_output(plan.staging, kernel_.memory, output, result_dtype(reduction_, terms));
  if (axes_.terms == 0) reduce_nothing(reduction_, written);
  return written;
}

void ReductionJob::lay_out(std::span<const Array> inputs, const Shape& shape, bool computed,
                           const ReductionOptions& options, const Piece* piece) {
  const Shape& strides = inputs.empty() ? shape : leading_array(inputs).strides();
  axes_.sort_by(strides, reduction_);
  Chunking& chunking = layout.chunking;
  if (options.order && !computed) {
    chunking = options.order->chunking;
    chunking.segment = std::min(chunking.segment, axes_.terms);
    chunking.length = std::min(chunking.length, round_up(chunking.segment, chunking.fold));
    follows_given_order_ = chunking.on_gpu == kernel_.on_gpu && axes_.terms % chunking.segment == 0 &&
                           (chunking.fold == 1 || axes_.can_fold(shape, strides));
  }
  if (!follows_given_order_) chunking = choose_chunking(kernel_, axes_, shape, strides, !computed);
  layout.chunks = chunking.before(axes_.terms);

  const AxisOrder order =
      chunking.across ? AxisOrder{axes_.kept, axes_.reduced} : AxisOrder{axes_.reduced, axes_.kept};
  plan.table = make_table(shape, order);
  if (computed) plan.order = make_operand(plan.table, order, contiguous_strides(shape));
  if (piece != nullptr) piece->place(plan, order);
  for (const Array& input : inputs) plan.operands.push_back(make_operand(plan.table, order, input, false));
  layout.ragged_row = plan.table.rows;
  if (chunking.fold > 1) fold_rows(layout, plan);
}

void ReductionJob::tile() {
  (layout.chunking.across ? tile_across : tile_along)(layout, plan, kernel_);
  plan.items = layout.result_tiles * layout.chunks;
  plan.item_nanoseconds *= element_nanoseconds(plan, kernel_);
  const Operand& terms = plan.operands.back();
  layout.prefetches_in_order =
      !kernel_.on_gpu && layout.chunking.across && plan.tiling.tiles_per_segment == 1 &&
      terms.down.stride == plan.tiling.segment && plan.tiling.segment * terms.element_bytes <= 1024;
  for (Operand& operand : plan.operands) {
    assign_buffer(plan, operand);
    if (!kernel_.on_gpu) operand.prefetch_distance = prefetch_distance(operand, plan, layout);
  }
  layout.table = plan.table;
  layout.tiling = plan.tiling;
}

void ReductionJob::add_tally(const Operand& terms, DType dtype, const Array& output) {
  Tally& tally = tallies.emplace_back(terms, Outcome(reduction_, dtype, axes_.terms));
  if (terms.data == nullptr) return;
  if (!kernel_.on_gpu) tally.add_on_host = host_adder(tally.outcome, layout.chunking.across);
  if (tally.outcome.can_fail() && output) {
    tally.outcome.failure = failure_.address_in(kernel_.memory);
    failing_dtype_ = dtype;
  }

  const Array ordered = output ? in_table_order(output, axes_.is_reduced, axes_.kept) : Array();
  if (const Index pieces = layout.chunks * layout.chunking.fold; pieces > 1 || !output) {
    const Array partials =
        Array::empty(DType::int64, {words_per_total, pieces, axes_.results}, kernel_.memory);
    merges_.push_back({tally.outcome, partials, ordered});
    tally.partials = partials.data<std::int64_t>();
    tally.word_stride = pieces * axes_.results;
  } else if (ordered.is_contiguous()) {
    tally.results = static_cast<std::byte*>(ordered.raw());
  } else {
    const Array dense = plan.staging.dense_output(ordered, ordered.dtype(), kernel_.memory);
    tally.results = static_cast<std::byte*>(dense.raw());
  }

  const Tiling& tiling = plan.tiling;
  const bool across = layout.chunking.across;
  Index totals = across ? 0 : plan.threads;
  if (!kernel_.on_gpu) {
    const bool one_block = (across ? tiling.rows : tiling.columns) >= layout.chunking.length;
    totals = one_block ? 0 : (across ? tiling.columns : tiling.rows * kernel_.lanes);
  }
  tally.totals_offset = plan.scratch_bytes;
  plan.scratch_bytes += round_up(totals * words_per_total * Index{sizeof(std::int64_t)}, cache_line_bytes);
}

void ReductionJob::finish(const Executor& executor) {
  for (const auto& [outcome, partials, output] : merges_) {
    if (output) merge_partials(executor, outcome, partials, output, true);
  }
  if (executor.is_device()) executor.fence();
  if (failure_.is_set()) fail_reduction(reduction_, failing_dtype_);
  plan.staging.deliver();
}

}  // namespace hotloop::detail
