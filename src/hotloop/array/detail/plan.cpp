#include <functional>

#include "hotloop/array/detail/pieces.hpp"

namespace hotloop::detail {
namespace {

// Long enough to hide the cost of opening a tile, and short enough to share out evenly.
constexpr double tile_nanoseconds = 10e3;
constexpr Index first_level_bytes = Index{24} << 10;
constexpr Index second_level_bytes = Index{256} << 10;
constexpr Index gpu_buffer_bytes = Index{20} << 10;

void broadcast_all(Arrays& arrays, const Shape& shape) {
  for (Array& array : arrays) array = array.broadcast_to(shape);
}

// An element may be read and then written, but no other order of the two is promised.
void protect(Plan& plan, Arrays& inputs, const Arrays& outputs, bool in_step) {
  for (Array& input : inputs) {
    const bool at_risk = std::any_of(outputs.begin(), outputs.end(), [&](const Array& output) {
      return input.may_overlap(output) && !(in_step && coincide(input, output));
    });
    if (at_risk) input = plan.staging.keep(input.copy());
  }
}

Arrays joined(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void add_operands(Plan& plan, const AxisOrder& order, const Arrays& arrays, bool are_outputs) {
  for (const Array& array : arrays)
    plan.operands.push_back(make_operand(plan.table, order, array, are_outputs));
}

Index elements_within(double nanoseconds, const KernelTraits& kernel) {
  return static_cast<Index>(nanoseconds / std::max(kernel.nanoseconds, 0.01));
}

// A GPU thread keeps several loads in flight only while it fills a buffer.
void stage_all(std::span<Operand> inputs) {
  for (Operand& input : inputs) input.always_staged = true;
}

int gpu_threads_for(Index packs) { return packs < Index{1} << 15 ? 32 : gpu_group_threads; }

// An array that runs across the others gets its own fastest axis as the rows, so that tiles are squares.
AxisOrder map_axes(const Shape& shape, const Arrays& arrays) {
  AxisOrder order{long_axes(shape), {}};
  if (order.along.size() < 2) return order;
  sort_axes(order.along, leading_array(arrays).strides());
  Index columns = 1;
  for (int place = 1; place < order.along.size(); ++place) {
    const int axis = static_cast<int>(order.along[place]);
    columns *= shape[static_cast<int>(order.along[place - 1])];
    const bool crosses = std::any_of(arrays.begin(), arrays.end(), [&](const Array& array) {
      return array && array.stride(axis) == 1 && std::abs(array.stride(static_cast<int>(order.along[0]))) > 1;
    });
    if (crosses && columns >= 128 && shape[axis] >= 16) {
      return {Shape(order.along.begin(), order.along.begin() + place),
              Shape(order.along.begin() + place, order.along.end())};
    }
  }
  return order;
}

void tile_map(Plan& plan, const KernelTraits& kernel) {
  const Table& table = plan.table;
  const Index bytes = buffered_bytes(table, plan.operands, table.columns);
  Index elements = elements_within(tile_nanoseconds, kernel);
  if (kernel.on_gpu) {
    plan.threads = gpu_threads_for(table.rows * table.columns / kernel.lanes);
    elements = std::min(
        {elements, gpu_buffer_bytes / std::max<Index>(bytes, 1), Index{8} * plan.threads * kernel.lanes});
  } else if (bytes > 0) {
    elements = std::min(elements, (table.rows > 1 ? second_level_bytes : first_level_bytes) / bytes);
  }
  const int pack = kernel.lanes * plan.threads;
  const Index rows = std::clamp<Index>(elements / pack, 1, std::min<Index>(table.rows, 64));
  plan.tiling = make_tiling(table, plan.operands, rows, elements / rows, pack);
}

// With time last, the next tile is the next stretch of memory; otherwise the next rows are far away.
void set_prefetch(Operand& operand, const Table& table, const Tiling& tiling) {
  if (!operand.always_staged) {
    operand.prefetch_distance = operand.down.stride * divide_up(512, tiling.columns);
  } else if (operand.is_transposed() && operand.along.stride == table.rows && tiling.rows == table.rows) {
    operand.prefetch_distance = tiling.columns * table.rows;
  }
}

// Streaming stores need whole cache lines, and NumPy's arrays start in the middle of one.
void align_tiles(Tiling& tiling, const Table& table, std::span<const Operand> operands) {
  const auto output = std::find_if(operands.begin(), operands.end(), std::mem_fn(&Operand::streams));
  if (output == operands.end() || output->always_staged || tiling.segment != table.columns) return;
  if (output->down.stride * output->element_bytes % 64 != 0) return;
  tiling.shift = static_cast<Index>(reinterpret_cast<std::uintptr_t>(output->data) % 64) /
                 output->element_bytes % tiling.columns;
  tiling.column_tiles = tiling.tiles_per_segment = divide_up(table.columns + tiling.shift, tiling.columns);
}

void tile_scan(Plan& plan, const KernelTraits& kernel, std::span<Operand> stepped) {
  const Table& table = plan.table;
  const bool transposes = std::any_of(stepped.begin(), stepped.end(), std::mem_fn(&Operand::is_transposed));
  Index columns = Index{kernel.lanes} * kernel.packs;
  Index room = transposes ? second_level_bytes : 2 * first_level_bytes;
  if (kernel.on_gpu) {
    plan.threads = gpu_threads_for(table.columns / kernel.lanes);
    columns *= plan.threads;
    room = gpu_buffer_bytes;
  } else {
    const Index steps = std::max<Index>(table.rows, 1);
    const Index timely = std::max(elements_within(tile_nanoseconds, kernel) / steps, table.columns / 16);
    columns = std::min(columns, transposes ? std::max<Index>(64, 4096 / steps) : timely);
  }
  plan.tiling = make_tiling(table, stepped, table.rows, columns, kernel.lanes * plan.threads);
  align_tiles(plan.tiling, table, stepped);
  if (const Index bytes = buffered_bytes(table, stepped, plan.tiling.segment); bytes > 0) {
    const Index fit = std::max<Index>(room / (bytes * plan.tiling.columns), 1);
    if (fit < plan.tiling.rows) plan.tiling.rows = fit < 16 ? fit : fit / 16 * 16;
  }
  for (Operand& operand : stepped) {
    if (!kernel.on_gpu && table.rows * table.columns * operand.element_bytes > 2 * second_level_bytes)
      set_prefetch(operand, table, plan.tiling);
  }
}

void with_step_axis(Arrays& arrays, const Shape& cell_shape, int axis, const Shape& shape) {
  for (Array& array : arrays) {
    if (!array) continue;
    Shape strides = array.broadcast_to(cell_shape).strides();
    strides.insert(axis, 0);
    array = Array(array.raw(), array.dtype(), shape, strides, array.memory(), array.owner());
  }
}

}  // namespace

Plan::Plan() = default;
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

Shape common_shape(std::span<const Array> arrays, Shape shape) {
  for (const Array& array : arrays) shape = broadcast_shapes(shape, array.shape());
  return shape;
}

Plan plan_map(const KernelTraits& kernel, const Arguments& inputs, const Arguments& outputs,
              Index piece_start) {
  Plan plan;
  const Shape whole = common_shape(outputs.arrays, common_shape(inputs.arrays));
  const Piece piece(kernel.memory, whole, piece_start, {inputs}, {outputs});
  if (!piece.is_whole()) check_outputs(outputs.arrays, whole);
  const Shape shape = piece.shape();
  Arrays read = admit_inputs(plan.staging, kernel.memory, {piece.of(inputs.arrays), inputs.dtypes});
  const Arrays written =
      admit_outputs(plan.staging, kernel.memory, {piece.of(outputs.arrays), outputs.dtypes}, shape);
  if (shape.product() == 0) return plan;
  protect(plan, read, written, true);
  broadcast_all(read, shape);

  const AxisOrder order = map_axes(shape, joined(written, read));
  plan.table = make_table(shape, order);
  piece.place(plan, order);
  add_operands(plan, order, read, false);
  if (kernel.on_gpu) stage_all(plan.operands);
  add_operands(plan, order, written, true);

  tile_map(plan, kernel);
  for (Operand& operand : plan.operands) assign_buffer(plan, operand);
  for (Operand& input : std::span(plan.operands).first(kernel.on_gpu ? 0 : read.size())) {
    if (!input.always_staged && input.along.run * input.element_bytes > second_level_bytes)
      input.prefetch_distance = 4096 / input.element_bytes;
  }
  plan.items = plan.tiling.column_tiles * divide_up(plan.table.rows, plan.tiling.rows);
  plan.item_nanoseconds = kernel.nanoseconds * static_cast<double>(plan.tiling.rows * plan.tiling.columns);
  return plan;
}

Plan plan_scan(const KernelTraits& kernel, const Arguments& cells, const Arguments& inputs,
               const Arguments& outputs, const Arguments& finals, Index step_axis, Index piece_start) {
  Plan plan;
  Shape stepped_shape = common_shape(outputs.arrays, common_shape(inputs.arrays));
  const int axis = normalize_axis(step_axis, stepped_shape.size());
  const Index steps = stepped_shape[axis];
  stepped_shape.erase(axis);
  Shape cell_shape = common_shape(finals.arrays, common_shape(cells.arrays, stepped_shape));
  require(cell_shape.size() == stepped_shape.size(), "the values for each cell have the shape ", cell_shape,
          "; expected ", stepped_shape);
  Shape whole = cell_shape;
  whole.insert(axis, steps);
  const Piece piece(kernel.memory, whole, piece_start, {cells, inputs}, {outputs, finals}, axis);
  const Shape shape = piece.shape();
  if (!piece.is_whole()) {
    check_outputs(outputs.arrays, whole);
    check_outputs(finals.arrays, std::exchange(cell_shape, shape));
    cell_shape.erase(axis);
  }

  const Memory memory = kernel.memory;
  Arrays first = admit_inputs(plan.staging, memory, {piece.of(cells.arrays, false), cells.dtypes});
  Arrays read = admit_inputs(plan.staging, memory, {piece.of(inputs.arrays), inputs.dtypes});
  const Arrays written =
      admit_outputs(plan.staging, memory, {piece.of(outputs.arrays), outputs.dtypes}, shape);
  Arrays last =
      admit_outputs(plan.staging, memory, {piece.of(finals.arrays, false), finals.dtypes}, cell_shape);
  if (cell_shape.product() == 0) return plan;
  protect(plan, first, written, false);
  protect(plan, first, last, true);
  protect(plan, read, written, true);
  protect(plan, read, last, false);
  broadcast_all(read, shape);
  with_step_axis(first, cell_shape, axis, shape);
  with_step_axis(last, cell_shape, axis, shape);

  Shape cells_alone = shape;
  cells_alone[axis] = 1;
  AxisOrder order{long_axes(cells_alone), {axis}};
  const Arrays all = joined(joined(written, read), joined(last, first));
  if (order.along.size() > 1) sort_axes(order.along, leading_array(all).strides());
  plan.table = make_table(shape, order);
  piece.place(plan, order);
  add_operands(plan, order, first, false);
  add_operands(plan, order, read, false);
  if (kernel.on_gpu) stage_all(std::span(plan.operands).subspan(first.size()));
  add_operands(plan, order, written, true);
  add_operands(plan, order, last, true);

  tile_scan(plan, kernel, std::span(plan.operands).subspan(first.size(), read.size() + written.size()));
  for (Operand& operand : plan.operands) assign_buffer(plan, operand);
  plan.items = plan.tiling.column_tiles;
  plan.item_nanoseconds = kernel.nanoseconds * static_cast<double>((steps + 1) * plan.tiling.columns);
  return plan;
}

Arrays spread_over_grid(std::span<const Array> parameters) {
  Arrays spread(parameters.begin(), parameters.end());
  int later_axes = 0;
  for (auto parameter = spread.rbegin(); parameter != spread.rend(); ++parameter) {
    require(parameter->rank() <= 1, "a swept parameter has the shape ", parameter->shape(),
            "; expected a number or a list");
    if (parameter->rank() == 0) continue;
    for (int axis = 0; axis < later_axes; ++axis) *parameter = parameter->with_new_axis(-1);
    ++later_axes;
  }
  return spread;
}

}  // namespace hotloop::detail
