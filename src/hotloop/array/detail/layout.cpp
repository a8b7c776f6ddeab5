#include "hotloop/array/detail/layout.hpp"

#include <limits>

namespace hotloop::detail {
namespace {

// About what a buffer adds to the time of an element.
constexpr double staging_nanoseconds = 0.2;

void check_count(const Arguments& arguments, const char* role) {
  require(arguments.arrays.size() == arguments.dtypes.size(), "the functor has ", arguments.dtypes.size(),
          " ", role, ", but ", arguments.arrays.size(), " arrays were given");
}

void check_output(const Array& output, const Shape& shape, std::span<const Array> earlier) {
  require(output.writable(), "an output array is read-only");
  require(output.shape() == shape, "an output has the shape ", output.shape(), "; expected ", shape);
  if (output.size() == 0) return;
  for (int axis = 0; axis < output.rank(); ++axis) {
    require(output.extent(axis) == 1 || output.stride(axis) != 0,
            "an output is broadcast, so its elements share their memory");
  }
  for (const Array& other : earlier) require(other.raw() != output.raw(), "two outputs are the same array");
}

Walk make_walk(const Table& table, const Operand& operand, int first_axis, int end_axis, Index if_empty) {
  Walk walk{first_axis < end_axis ? operand.stride[first_axis] : if_empty, 1, first_axis, end_axis};
  for (int axis = first_axis; axis < end_axis && operand.stride[axis] == walk.stride * walk.run; ++axis) {
    walk.run *= std::max<Index>(table.extent[axis], 1);
  }
  return walk;
}

}  // namespace

const Tuning& tuning_of(const KernelTraits& kernel) {
  // clang-format off
  static constexpr Tuning cpu{
      .threads = 1, .warp_threads = 1,
      .row_buffer_bytes = 24 << 10, .square_buffer_bytes = 256 << 10, .fewest_packs = 1 << 20,
      .cache_bytes = 32 << 20,
      .fewest_threads = 1, .most_threads = 1, .fewest_terms = 48, .widest_gather = 4,
      .fewest_results = 8, .fewest_columns = 1024, .most_columns = 16384,
      .items = 8, .fewest_rows = 256, .rows_at_once = 6, .term_buffer_bytes = 32 << 10,
      .fewest_series_packs = 1, .steps_per_launch = 0};
  static constexpr Tuning gpu{
      .threads = 128, .warp_threads = 32,
      .row_buffer_bytes = 20 << 10, .square_buffer_bytes = 20 << 10, .fewest_packs = 8,
      .cache_bytes = INT64_MAX,
      .fewest_threads = 8, .most_threads = 256, .fewest_terms = 8, .widest_gather = 0,
      .fewest_results = 64, .fewest_columns = 64, .most_columns = 128,
      .items = 2048, .fewest_rows = 64, .rows_at_once = 1 << 15, .term_buffer_bytes = 16 << 10,
      .fewest_series_packs = 1 << 16, .steps_per_launch = 1000};
  // clang-format on
  return kernel.on_gpu ? gpu : cpu;
}

void check_conversion(DType from, DType to, const char* role) {
  if ((is_floating(from) && !is_floating(to)) || (to == DType::boolean && from != to))
    fail(ErrorKind::wrong_type, role, " cannot be converted from ", from, " to ", to);
}

void check_outputs(std::span<const Array> outputs, const Shape& shape) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) check_output(outputs[i], shape, outputs.first(i));
  }
}

Arrays admit_inputs(Staging& staging, Memory memory, Arrays inputs, std::span<const DType> dtypes) {
  check_count({inputs, dtypes}, "inputs");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Array& input = inputs[i];
    require(static_cast<bool>(input), "an input array is missing");
    if (input.dtype() == dtypes[i] && input.memory() == memory) continue;
    check_conversion(input.dtype(), dtypes[i], "an input");
    input = staging.input(input, dtypes[i], memory);
  }
  return inputs;
}

Array admit_output(Staging& staging, Memory memory, const Array& output, DType dtype) {
  if (output) check_conversion(dtype, output.dtype(), "an output");
  return staging.output(output, dtype, memory);
}

Arrays admit_outputs(Staging& staging, Memory memory, Arrays outputs, std::span<const DType> dtypes,
                     const Shape& shape) {
  if (outputs.empty()) return Arrays(dtypes.size());
  check_count({outputs, dtypes}, "outputs");
  check_outputs(outputs, shape);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].dtype() != dtypes[i] || outputs[i].memory() != memory)
      outputs[i] = admit_output(staging, memory, outputs[i], dtypes[i]);
  }
  return outputs;
}

Arrays apart_from(Arrays inputs, const Arguments& outputs) {
  check_count(outputs, "outputs");
  for (Array& input : inputs) {
    const auto overlaps = [&](const Array& output) { return input.may_overlap(output); };
    if (std::any_of(outputs.arrays.begin(), outputs.arrays.end(), overlaps)) input = input.copy();
  }
  return inputs;
}

void broadcast_all(Arrays& arrays, const Shape& shape) {
  for (Array& array : arrays) {
    if (array.shape() != shape) array = array.broadcast_to(shape);
  }
}

bool coincide(const Array& a, const Array& b) {
  return a.raw() == b.raw() && a.shape() == b.shape() && a.strides() == b.strides() &&
         size_of(a.dtype()) == size_of(b.dtype());
}

Shape long_axes(const Shape& shape) {
  Shape axes;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

void sort_axes(Shape& axes, const Shape& strides) {
  const auto key = [&](Index axis) {
    const Index stride = strides[static_cast<int>(axis)];
    return std::pair(stride == 0 ? std::numeric_limits<Index>::max() : std::abs(stride), -axis);
  };
  std::sort(axes.begin(), axes.end(), [&](Index a, Index b) { return key(a) < key(b); });
}

const Array& leading_array(std::span<const Array> arrays) {
  const auto distinct_elements = [](const Array& array) {
    Index count = array ? 1 : -1;
    for (int axis = 0; axis < array.rank(); ++axis) count *= array.stride(axis) == 0 ? 1 : array.extent(axis);
    return count;
  };
  return *std::max_element(arrays.begin(), arrays.end(), [&](const Array& a, const Array& b) {
    return distinct_elements(a) < distinct_elements(b);
  });
}

Table make_table(const Shape& shape, const AxisOrder& order) {
  Table table{{}, 1, 1, 0};
  int place = 0;
  for (const Index axis : order.along) table.columns *= table.extent[place++] = shape[static_cast<int>(axis)];
  for (const Index axis : order.down) table.rows *= table.extent[place++] = shape[static_cast<int>(axis)];
  return table;
}

Operand make_operand(const Table& table, const AxisOrder& order, const Shape& strides) {
  Operand operand{};
  int place = 0;
  for (const Shape* axes : {&order.along, &order.down}) {
    for (const Index axis : *axes)
      operand.stride[place++] = strides.empty() ? 0 : strides[static_cast<int>(axis)];
  }
  operand.along = make_walk(table, operand, 0, order.along.size(), 1);
  operand.down = make_walk(table, operand, order.along.size(), place, 0);
  return operand;
}

Operand make_operand(const Table& table, const AxisOrder& order, const Array& array, bool is_output) {
  Operand operand = array ? make_operand(table, order, array.strides()) : Operand{};
  if (!array) return operand;
  operand.data = array.raw();
  operand.element_bytes = static_cast<int>(size_of(array.dtype()));
  operand.always_staged = operand.along.stride != 1;
  // The columns of a later square, far enough on that memory has time to answer.
  operand.copy_ahead = std::max(16 * operand.along.stride, Index{4096} / operand.element_bytes);
  operand.copy_on_host = host_tile_copy(operand.element_bytes, is_output);
  return operand;
}

bool has_rows_within_runs(const Operand& operand) {
  return operand.along.stride == 1 && operand.down.stride != 0 &&
         std::abs(operand.down.stride) <= 2 * operand.along.run;
}

Index long_segment(const Table& table, std::span<const Operand> operands, Index columns, int lanes) {
  Index segment = table.columns;
  for (const Operand& operand : operands) {
    const bool repays = columns > 2 * lanes && operand.along.run >= std::max<Index>(8 * lanes, columns / 2);
    if (operand.data != nullptr && !operand.always_staged && repays)
      segment = std::min(segment, operand.along.run);
  }
  return segment;
}

Index segment_for(const Table& table, std::span<const Operand> operands, Index columns,
                  const KernelTraits& kernel) {
  Index segment = long_segment(table, operands, columns, kernel.lanes);
  for (const Operand& operand : operands) {
    const Index run = operand.along.run;
    if (operand.always_staged || !has_rows_within_runs(operand) || run * table.rows < 1024) continue;
    const auto idle_lanes = static_cast<double>(round_up(run, kernel.lanes) - run);
    if (idle_lanes * kernel.nanoseconds < staging_nanoseconds * static_cast<double>(run))
      segment = std::min(segment, run);
  }
  return segment;
}

Tiling make_tiling(const Table& table, Index segment, Index rows, Index columns, int lanes) {
  const Index widest = std::max<Index>(columns / lanes, 1) * lanes;
  columns = round_up(divide_up(segment, divide_up(segment, widest)), lanes);
  const Index tiles_per_segment = divide_up(segment, columns);
  return {std::clamp<Index>(table.rows, 1, std::max<Index>(rows, 1)), columns, segment, tiles_per_segment,
          table.columns / segment * tiles_per_segment};
}

bool needs_buffer(const Table& table, const Operand& operand, Index segment) {
  return operand.data != nullptr &&
         (operand.always_staged || operand.along.run < segment || operand.down.run < table.rows);
}

Index buffered_bytes(const Table& table, std::span<const Operand> operands, Index segment) {
  Index bytes = 0;
  for (const Operand& operand : operands) {
    if (needs_buffer(table, operand, segment)) bytes += operand.element_bytes;
  }
  return bytes;
}

double element_nanoseconds(const Plan& plan, const KernelTraits& kernel) {
  const auto is_buffered = [&](const Operand& operand) {
    return operand.copy_on_host != nullptr && needs_buffer(plan.table, operand, plan.tiling.segment);
  };
  return kernel.nanoseconds +
         staging_nanoseconds * static_cast<double>(std::ranges::count_if(plan.operands, is_buffered));
}

void assign_buffer(Plan& plan, Operand& operand) {
  const Tiling& tiling = plan.tiling;
  if (!needs_buffer(plan.table, operand, tiling.segment)) return;
  const bool rows_alike = operand.down.stride == 0 && operand.down.run >= plan.table.rows;
  // An odd pitch spreads a column over the banks of a GPU's shared memory.
  Index pitch = tiling.columns + (plan.threads > 1 && operand.is_transposed() ? 1 : 0);
  if (operand.streams && operand.along.stride == 1 && operand.down.stride == tiling.segment)
    pitch = std::min(pitch, tiling.segment);
  operand.buffer_pitch = rows_alike ? 0 : pitch;
  operand.buffer_offset = plan.scratch_bytes;
  Index bytes = (rows_alike ? 1 : tiling.rows) * pitch * operand.element_bytes;
  // The images of streamed columns follow: each is as long as the tile, and a cache line more.
  if (operand.streams && operand.is_transposed())
    bytes = pitch * (2 * most_streamed_rows * operand.element_bytes + cache_line_bytes);
  plan.scratch_bytes += round_up(bytes, cache_line_bytes);
}

}  // namespace hotloop::detail
