#include "hotloop/array/detail/reduction_plan.hpp"

#include <functional>
#include <thread>

namespace hotloop::detail {
namespace {

// Terms that a functor computes exist only in their buffer.
Operand computed_operand(const Table& table, DType dtype) {
  static char nowhere;
  Operand operand{};
  operand.data = &nowhere;
  operand.along = {1, table.columns, 0, 0};
  operand.down = {table.columns, table.rows, 0, 0};
  operand.element_bytes = static_cast<int>(size_of(dtype));
  operand.always_staged = true;
  return operand;
}

void tile_along(ReductionJob& job, const KernelTraits& kernel, const Tuning& tuning) {
  const Table& table = job.table;
  const auto& chunking = job.layout.chunking;
  const Index pack = Index{kernel.lanes} * job.threads;
  const bool transposes = std::ranges::any_of(job.operands, std::mem_fn(&Operand::is_transposed));
  Index columns = round_up(chunking.length, pack);
  Index rows = transposes ? 16 : scaled_to_cost(longest_chunk / 4, kernel) / columns;
  rows =
      std::clamp<Index>(rows, 1, job.threads > 1 ? 1 : table.rows);  // a group spends all it has on one row
  if (const Index bytes = buffered_bytes(table, job.operands, table.columns); bytes > 0) {
    const Index room = std::max(tuning.term_buffer_bytes / bytes, pack);
    if (columns <= room && chunking.chunks == 1) rows = std::min(rows, room / columns);
    columns = std::clamp(room / rows / pack * pack, pack, columns);
  }
  job.tiling = {rows, columns, table.columns, 1, 1};
  job.items = divide_up(table.rows, rows) * chunking.chunks;
  job.item_nanoseconds = static_cast<double>(rows * (chunking.length + 64));
}

void tile_across(ReductionJob& job, KernelTraits kernel, const Tuning& tuning) {
  const Table& table = job.table;
  const Index fold = job.layout.chunking.fold;
  const Index length = divide_up(job.layout.chunking.length, fold);
  job.threads = table.columns > tuning.warp_threads ? tuning.threads : tuning.warp_threads;
  kernel.lanes *= job.threads;
  // Whole rows read fastest, but there must be items enough to share out. Tiles change no result.
  static const Index items = std::max(16U, 4 * std::thread::hardware_concurrency());
  const Index widest = std::max(tuning.most_columns, 4096 / length);
  Index columns = scaled_to_cost(
      std::clamp(table.columns * job.layout.chunking.chunks / items, tuning.fewest_columns, widest), kernel);
  const Index segment = fold > 1 ? table.columns : segment_for(table, job.operands, columns, kernel);
  const Index bytes = buffered_bytes(table, job.operands, segment);
  if (bytes > 0) {
    const bool transposes = std::ranges::any_of(job.operands, std::mem_fn(&Operand::is_transposed));
    columns = std::min(columns, tuning.term_buffer_bytes / bytes /
                                    (transposes ? (length < 96 ? length : 16) : std::min<Index>(length, 4)));
  }
  job.tiling = make_tiling(table, segment, length, columns, kernel.lanes);
  const Index row_bytes =
      std::min(job.tiling.columns, segment) * std::max(job.operands.back().element_bytes, 4);
  Index rows = length > 16 ? round_up(divide_up(8192, row_bytes), tuning.rows_at_once) : length;
  if (bytes > 0) rows = std::max<Index>(tuning.term_buffer_bytes / bytes / job.tiling.columns, 1);
  job.tiling.rows = fold * (rows >= length ? length : (rows < 16 ? rows : rows / 16 * 16));
  job.items = job.tiling.column_tiles * job.layout.chunking.chunks;
  job.item_nanoseconds = static_cast<double>((length + 2) * job.tiling.columns);
  job.layout.prefetches_in_order = job.tiling.tiles_per_segment == 1 &&
                                   job.operands.back().down.stride * fold == segment &&
                                   segment * job.operands.back().element_bytes <= 1024;
}

// A core reads fastest with 4 to 9 kB on the way: the next tile if rows are short, else a bit of each row.
// A functor takes a tile row by row, so its inputs are fetched a few rows ahead.
Index prefetch_distance(const Operand& operand, const ReductionJob& job) {
  if (operand.always_staged || operand.data == nullptr) return 0;
  if (!job.layout.chunking.across) return 4096 / operand.element_bytes;
  const Index row_bytes = std::min(job.tiling.columns, job.tiling.segment) * operand.element_bytes;
  if (job.operands.size() > 1) return operand.down.stride * divide_up(4096, row_bytes);
  return row_bytes <= 1024 ? operand.down.stride * job.tiling.rows : 1536 / operand.element_bytes;
}

// Lays the job's terms on its table, in the chunks that the `whole` array has.
void lay_out(ReductionJob& job, const Arrays& inputs, const Shape& shape, const Shape& whole,
             const Chunks& chunks) {
  const ReductionAxes& axes = job.axes;
  const AxisOrder order =
      chunks.across ? AxisOrder{axes.kept, axes.reduced} : AxisOrder{axes.reduced, axes.kept};
  job.table = make_table(shape, order);
  job.piece.place(job, order);
  for (const Array& input : inputs) job.operands.push_back(make_operand(job.table, order, input, false));
  const int fold = chunks.fold > 1 && axes.is_dense(shape, inputs[0].strides()) ? chunks.fold : 1;
  if (fold > 1) {
    // Each row of the table runs on into the next ones, and the kernel takes one row in every `fold`.
    job.table.columns *= fold;
    job.operands[0].along = {1, job.table.columns, 0, 0};
    job.operands[0].down = {axes.results, axes.terms, 0, 0};
  }
  Index length = 1;
  Index segment = 1;
  for (const Index number : axes.reduced) {
    const auto axis = static_cast<int>(number);
    length *= std::min(chunks.shape[axis], shape[axis]);
    segment *= shape[axis];
    if (chunks.shape[axis] < whole[axis]) break;
  }
  if (chunks.across) length = std::min(length, fold * longest_chunk / 2);
  const Index per_segment = divide_up(segment, length);
  job.layout.chunking = {chunks.across, fold,    axes.terms / segment * per_segment,
                         length,        segment, per_segment};
  job.threads = chunks.threads;
}

// The output with the kept axes alone, in the order in which the table counts the results.
Array in_table_order(const Array& output, const Shape& kept, int rank, const ReductionOptions& options) {
  const Shape is_reduced = reduced_axes(rank, options);
  Shape shape;
  Shape strides;
  for (const Index axis : kept) {
    const auto dropped =
        output.rank() == rank ? 0 : std::count(is_reduced.begin(), is_reduced.begin() + axis, 1);
    shape.insert(0, output.extent(static_cast<int>(axis - dropped)));
    strides.insert(0, output.stride(static_cast<int>(axis - dropped)));
  }
  return {output.raw(), output.dtype(), shape, strides, output.memory()};
}

}  // namespace

Operation::Operation(Reduction reduction, DType dtype, Index term_count)
    : family(plain_form(reduction) > Reduction::mean ? Family::extreme
             : hotloop::is_floating(dtype)           ? Family::float_sum
                                                     : Family::integer_sum),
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

ReductionJob::ReductionJob(Reduction reduction, const Terms& terms, const Piece& part,
                           std::span<const Array> outputs, const ReductionOptions& options)
    : piece(part), layout{} {
  const KernelTraits& kernel = terms.kernel;
  const bool stored = terms.functor == nullptr;
  const Shape shape = piece.shape();
  Arrays inputs = admit_inputs(staging, kernel.memory, piece.of(terms.inputs.arrays), terms.inputs.dtypes);
  if (shape.product() == 0) return;
  broadcast_all(inputs, shape);
  const bool is_block = options.block_of && depends_on_order(reduction, terms.dtypes);
  const Shape& whole = is_block ? options.block_of->shape : shape;
  const Shape& strides = is_block         ? options.block_of->strides
                         : inputs.empty() ? shape
                                          : leading_array(inputs).strides();
  axes = ReductionAxes(reduction, shape, strides, options);
  lay_out(*this, inputs, shape, whole,
          choose_chunks(kernel, is_block ? ReductionAxes(reduction, whole, strides, options) : axes, whole,
                        strides, stored));
  for (std::size_t i = 0; !stored && i < terms.dtypes.size(); ++i)
    operands.push_back(outputs.empty() || outputs[i] ? computed_operand(table, terms.dtypes[i]) : Operand{});

  const auto& [across, fold, chunks, length, segment, per_segment] = layout.chunking;
  across ? tile_across(*this, kernel, tuning_of(kernel)) : tile_along(*this, kernel, tuning_of(kernel));
  item_nanoseconds *= element_nanoseconds(*this, kernel);
  for (Operand& operand : operands) {
    assign_buffer(*this, operand);
    operand.prefetch_distance = prefetch_distance(operand, *this);
  }
  layout.table = table;
  layout.tiling = tiling;

  const bool is_one_tile = (across ? tiling.rows : tiling.columns) >= length;
  const Index states = is_one_tile ? 0 : (across ? tiling.columns : tiling.rows * threads * kernel.lanes);
  for (std::size_t i = 0; i < terms.dtypes.size(); ++i) {
    Destination to{{reduction, terms.dtypes[i], axes.terms},
                   nullptr,
                   chunks * fold * axes.results,
                   nullptr,
                   scratch_bytes};
    scratch_bytes += round_up(states * partial_words * Index{sizeof(std::int64_t)}, cache_line_bytes);
    if (!outputs.empty() && outputs[i]) {
      const DType dtype = result_dtype(reduction, terms.dtypes[i]);
      const Array ordered = in_table_order(admit_output(staging, kernel.memory, outputs[i], dtype), axes.kept,
                                           shape.size(), options);
      to.results = static_cast<std::byte*>(
          (ordered.is_contiguous() ? ordered : staging.dense_output(ordered, dtype, kernel.memory)).raw());
    }
    if (outputs.empty() || (outputs[i] && chunks * fold > 1)) {
      partials.resize(i);
      partials.push_back(
          Array::empty(DType::int64, {partial_words, chunks * fold, axes.results}, kernel.memory));
      to.partials = partials[i].data<std::int64_t>();
    }
    destinations.push_back(to);
  }
}

}  // namespace hotloop::detail
