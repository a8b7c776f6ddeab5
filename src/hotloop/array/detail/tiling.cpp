#include "hotloop/array/detail/tiling.hpp"

#include <functional>

namespace hotloop::detail {
namespace {

// Long enough to hide the cost of opening a tile, and short enough to share out evenly.
constexpr double tile_nanoseconds = 10e3;
// Threads that write parts of one row pass its cache lines back and forth, which a part this long repays.
constexpr double shared_row_nanoseconds = 200;
constexpr Index step_buffer_bytes = Index{16} << 10;  // beside the states, in the same cache
constexpr Index second_level_bytes = Index{256} << 10;

Index elements_within(double nanoseconds, const KernelTraits& kernel) {
  return static_cast<Index>(nanoseconds / std::max(kernel.nanoseconds, 0.01));
}

Index bytes_of(const Table& table, const Operand& operand) {
  return table.rows * table.columns * operand.element_bytes;
}

bool outgrows_cache(const Table& table, const Operand& output, const Tuning& tuning) {
  return output.element_bytes >= 4 && bytes_of(table, output) > tuning.cache_bytes;
}

int threads_for(Index packs, const Tuning& tuning) {
  return packs < Index{1} << 15 ? tuning.warp_threads : tuning.threads;
}

Index place_in_line(const Operand& operand) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(operand.data) % cache_line_bytes) /
         operand.element_bytes;
}

bool has_aligned_rows(const Operand& operand) {
  return operand.down.stride * operand.element_bytes % cache_line_bytes == 0;
}

// Streaming stores need whole cache lines, and NumPy's arrays start in the middle of one.
void align_tiles(Tiling& tiling, const Table& table, std::span<const Operand> outputs) {
  const auto output = std::find_if(outputs.begin(), outputs.end(), std::mem_fn(&Operand::streams));
  if (output == outputs.end() || output->always_staged || tiling.segment != table.columns) return;
  if (!has_aligned_rows(*output)) return;
  tiling.shift = place_in_line(*output) % tiling.columns;
  tiling.column_tiles = tiling.tiles_per_segment = divide_up(table.columns + tiling.shift, tiling.columns);
}

void assign_buffers(Plan& plan) {
  for (Operand& operand : plan.operands) assign_buffer(plan, operand);
}

// Whether the memory holds, without gaps, all steps of some cells and then all steps of the next ones.
bool is_dense_by_cells(const Table& table, const Operand& operand) {
  Index size = 1;
  bool met_steps = false;
  for (int axis = 0; axis < operand.along.end_axis; ++axis) {
    if (!met_steps && operand.down.stride == size) {
      size *= table.rows;
      met_steps = true;
    }
    if (operand.stride[axis] != size) return false;
    size *= table.extent[axis];
  }
  return met_steps;
}

void prefetch_steps(Operand& operand, const Table& table, const Tiling& tiling) {
  if (bytes_of(table, operand) <= 2 * second_level_bytes) {
    operand.copy_ahead = 0;
  } else if (!needs_buffer(table, operand, tiling.segment)) {
    operand.prefetch_distance =
        operand.down.stride * divide_up(1024, std::min(tiling.columns, tiling.segment));
  } else if (tiling.columns * table.rows * operand.element_bytes > 4 * second_level_bytes) {
    operand.copy_ahead = 2 * tiling.rows;
  } else if (is_dense_by_cells(table, operand) && !operand.streams) {
    operand.tiles_adjoin = true;
    operand.prefetch_distance = (tiling.columns + operand.down.stride - 1) * table.rows;
    operand.copy_ahead = 0;
  } else {
    operand.copy_ahead = tiling.columns * operand.along.stride;
  }
}

// Cores that write parts of the same rows prefetch into each other's parts, and then pass those cache lines
// back and forth. That costs more than leaving the output in memory does.
bool is_contended(const Operand& output, const Table& table, const Tiling& tiling) {
  return tiling.tiles_per_segment > 1 && output.along.stride == 1 && output.element_bytes >= 4 &&
         bytes_of(table, output) > 2 * second_level_bytes;
}

// Rows that do not begin on cache lines are streamed from a buffer, which only long ones repay.
void stream_steps(Operand& output, const Table& table, const Tiling& tiling, bool is_large) {
  if (output.along.stride != 1 || output.along.run < tiling.segment) return;
  const bool aligned =
      has_aligned_rows(output) && (tiling.segment == table.columns || place_in_line(output) == 0);
  if (!is_large && !(aligned && is_contended(output, table, tiling))) return;
  const bool adjoin = output.down.stride == tiling.segment && tiling.tiles_per_segment == 1;
  output.streams = aligned || adjoin || tiling.columns * output.element_bytes >= 16 * cache_line_bytes;
  output.always_staged = output.streams && !aligned;
}

bool can_stream_columns(const Operand& output, const Table& table, const Tiling& tiling) {
  return output.is_transposed() && output.down.stride == 1 && output.along.run == table.columns &&
         tiling.columns % 16 == 0 && table.rows * output.element_bytes >= 8 * cache_line_bytes &&
         tiling.rows <= most_streamed_rows && tiling.rows % 16 == 0;
}

void fit_rows(Plan& plan, std::span<const Operand> stepped, Index room, Index fewest) {
  Tiling& tiling = plan.tiling;
  const Index bytes = buffered_bytes(plan.table, stepped, tiling.segment);
  if (bytes == 0) return;
  const Index fit = std::max(room / (bytes * tiling.columns), fewest);
  if (fit < tiling.rows) tiling.rows = fit < 16 ? fit : fit / 16 * 16;
}

// Where time is the slowest axis, tiles are as wide as their states allow. Elsewhere they are narrow and
// short, so that a core moves between copying and computing too often for memory to fall idle.
void tile_steps_on_cpu(Plan& plan, const KernelTraits& kernel, std::span<Operand> stepped,
                       std::span<Operand> outputs) {
  const Table& table = plan.table;
  const Index steps = std::max<Index>(table.rows, 1);
  const Index widest = Index{kernel.lanes} * kernel.packs;
  Index fewest = elements_within(tile_nanoseconds, kernel) / steps;
  if (std::ranges::any_of(outputs, [](const Operand& output) { return output.data != nullptr; }))
    fewest = std::max(fewest, elements_within(shared_row_nanoseconds, kernel));
  Index columns = std::min(widest, std::max(fewest, table.columns / 16));
  const Index segment = segment_for(table, stepped, columns, kernel);
  const bool narrow = std::any_of(stepped.begin(), stepped.end(), [&](const Operand& operand) {
    return operand.is_transposed() || (operand.along.run < segment && has_rows_within_runs(operand));
  });
  if (narrow) columns = std::min(widest, std::max<Index>(64, 2048 / steps));
  if (segment < table.columns) columns = std::max(columns, std::min(widest, round_up(segment, kernel.lanes)));
  plan.tiling = make_tiling(table, segment, table.rows, columns, kernel.lanes);

  const auto is_large = [&](const Operand& output) {
    return outgrows_cache(table, output, tuning_of(kernel));
  };
  for (Operand& output : outputs) stream_steps(output, table, plan.tiling, is_large(output));
  align_tiles(plan.tiling, table, outputs);
  fit_rows(plan, stepped, narrow ? step_buffer_bytes : step_buffer_bytes / 2, narrow ? 16 : 1);
  if (narrow && steps > 2 * most_streamed_rows)
    plan.tiling.rows = std::min<Index>(plan.tiling.rows, most_streamed_rows);
  for (Operand& output : outputs)
    output.streams |= is_large(output) && can_stream_columns(output, table, plan.tiling);
  for (Operand& operand : stepped) prefetch_steps(operand, table, plan.tiling);
  for (Operand& output : outputs) {
    if (is_contended(output, table, plan.tiling) && !is_large(output)) output.prefetch_distance = 0;
  }
}

}  // namespace

void tile_map(Plan& plan, const KernelTraits& kernel, std::size_t input_count) {
  const Table& table = plan.table;
  const auto inputs = std::span(plan.operands).first(input_count);
  const auto outputs = std::span(plan.operands).subspan(input_count);
  const Index bytes = buffered_bytes(table, plan.operands, table.columns);
  const Tuning& tuning = tuning_of(kernel);
  const Index size = table.rows * table.columns;
  plan.threads = threads_for(size / kernel.lanes, tuning);
  const int pack = kernel.lanes * plan.threads;
  // Opening a tile costs as much as some twenty light packs, but there must be tiles enough to fill a GPU.
  const Index packs = std::clamp(size / 4096 / pack, tuning.fewest_packs, 8 * tuning.fewest_packs);
  Index elements = std::min(elements_within(tile_nanoseconds, kernel), packs * pack);
  if (bytes > 0)
    elements =
        std::min(elements, (table.rows > 1 ? tuning.square_buffer_bytes : tuning.row_buffer_bytes) / bytes);
  const Index rows = std::clamp<Index>(elements / pack, 1, std::min<Index>(table.rows, 64));
  const Index columns = elements / rows;
  plan.tiling = make_tiling(table, long_segment(table, plan.operands, columns, pack), rows, columns, pack);

  for (Operand& output : outputs)
    output.streams = output.along.stride == 1 && outgrows_cache(table, output, tuning);
  align_tiles(plan.tiling, table, outputs);
  for (Operand& input : inputs) {
    if (!input.always_staged && input.along.run * input.element_bytes > second_level_bytes)
      input.prefetch_distance = 4096 / input.element_bytes;
  }
  assign_buffers(plan);
  plan.items = plan.tiling.column_tiles * divide_up(table.rows, plan.tiling.rows);
  plan.item_nanoseconds = element_nanoseconds(plan, kernel) * static_cast<double>(rows * plan.tiling.columns);
}

void tile_scan(Plan& plan, const KernelTraits& kernel, std::span<Operand> stepped, std::size_t input_count) {
  const Table& table = plan.table;
  if (kernel.on_gpu) {
    // Each thread keeps the states of one pack in its registers, for all the steps.
    plan.threads = threads_for(table.columns / kernel.lanes, tuning_of(kernel));
    const int pack = kernel.lanes * plan.threads;
    plan.tiling = make_tiling(table, table.columns, table.rows, pack, pack);
    fit_rows(plan, stepped, tuning_of(kernel).square_buffer_bytes, 1);
  } else {
    tile_steps_on_cpu(plan, kernel, stepped, stepped.subspan(input_count));
  }
  assign_buffers(plan);
  plan.items = plan.tiling.column_tiles;
  plan.item_nanoseconds = kernel.nanoseconds * static_cast<double>((table.rows + 1) * plan.tiling.columns);
}

}  // namespace hotloop::detail
