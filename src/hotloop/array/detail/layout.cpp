#include "hotloop/array/detail/layout.hpp"

#include <limits>

namespace hotloop::detail {
namespace {

constexpr Index cache_bytes = Index{32} << 20;

void check_count(const Arguments& arguments, const char* role) {
  require(arguments.arrays.size() == arguments.dtypes.size(), "the functor has ", arguments.dtypes.size(),
          " ", role, ", but ", arguments.arrays.size(), " arrays were given");
}

void check_conversion(DType from, DType to, const char* role) {
  if ((is_floating(from) && !is_floating(to)) || (to == DType::boolean && from != to)) {
    fail(ErrorKind::wrong_type, role, " cannot be converted from ", from, " to ", to);
  }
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

void check_outputs(std::span<const Array> outputs, const Shape& shape) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) check_output(outputs[i], shape, outputs.first(i));
  }
}

Arrays admit_inputs(Staging& staging, Memory memory, const Arguments& inputs) {
  check_count(inputs, "inputs");
  Arrays admitted(inputs.arrays.begin(), inputs.arrays.end());
  for (std::size_t i = 0; i < admitted.size(); ++i) {
    Array& input = admitted[i];
    require(static_cast<bool>(input), "an input array is missing");
    if (input.dtype() == inputs.dtypes[i] && input.memory() == memory) continue;
    check_conversion(input.dtype(), inputs.dtypes[i], "an input");
    input = staging.input(input, inputs.dtypes[i], memory);
  }
  return admitted;
}

Arrays admit_outputs(Staging& staging, Memory memory, const Arguments& outputs, const Shape& shape) {
  if (outputs.arrays.empty()) return Arrays(outputs.dtypes.size());
  check_count(outputs, "outputs");
  check_outputs(outputs.arrays, shape);
  Arrays admitted(outputs.arrays.begin(), outputs.arrays.end());
  for (std::size_t i = 0; i < admitted.size(); ++i) {
    Array& output = admitted[i];
    if (!output || (output.dtype() == outputs.dtypes[i] && output.memory() == memory)) continue;
    check_conversion(outputs.dtypes[i], output.dtype(), "an output");
    output = staging.output(output, outputs.dtypes[i], memory);
  }
  return admitted;
}

Arrays apart_from(Arrays inputs, const Arguments& outputs) {
  check_count(outputs, "outputs");
  for (Array& input : inputs) {
    const auto overlaps = [&](const Array& output) { return input.may_overlap(output); };
    if (std::any_of(outputs.arrays.begin(), outputs.arrays.end(), overlaps)) input = input.copy();
  }
  return inputs;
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
    for (const Index axis : *axes) operand.stride[place++] = strides[static_cast<int>(axis)];
  }
  operand.along = make_walk(table, operand, 0, order.along.size(), 1);
  operand.down = make_walk(table, operand, order.along.size(), place, 0);
  return operand;
}

Operand make_operand(const Table& table, const AxisOrder& order, const Array& array, bool is_output) {
  if (!array) return {};
  Operand operand = make_operand(table, order, array.strides());
  operand.data = array.raw();
  operand.element_bytes = static_cast<int>(size_of(array.dtype()));
  operand.always_staged = operand.along.stride != 1;
  operand.streams = is_output && array.memory() == Memory::host && is_floating(array.dtype()) &&
                    array.bytes() > cache_bytes;
  operand.copy_on_host = host_tile_copy(operand.element_bytes, is_output);
  return operand;
}

Tiling make_tiling(const Table& table, std::span<const Operand> operands, Index rows, Index columns,
                   int lanes) {
  // Ending the tiles where a run ends wastes part of a pack, which only long runs repay.
  Index segment = table.columns;
  for (const Operand& operand : operands) {
    const bool repays = columns > 2 * lanes && operand.along.run >= std::max<Index>(8 * lanes, columns / 2);
    if (operand.data != nullptr && !operand.always_staged && repays)
      segment = std::min(segment, operand.along.run);
  }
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

void assign_buffer(Plan& plan, Operand& operand) {
  if (!needs_buffer(plan.table, operand, plan.tiling.segment)) return;
  const bool rows_alike = operand.down.stride == 0 && operand.down.run >= plan.table.rows;
  // An odd pitch spreads a column over the banks of a GPU's shared memory.
  const Index pitch = plan.tiling.columns + (plan.threads > 1 && operand.is_transposed() ? 1 : 0);
  operand.buffer_pitch = rows_alike ? 0 : pitch;
  operand.buffer_offset = plan.scratch_bytes;
  plan.scratch_bytes += round_up((rows_alike ? 1 : plan.tiling.rows) * pitch * operand.element_bytes, 64);
}

}  // namespace hotloop::detail
