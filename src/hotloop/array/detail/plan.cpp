#include "hotloop/array/detail/pieces.hpp"
#include "hotloop/array/detail/tiling.hpp"

namespace hotloop::detail {
namespace {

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

// An array that runs across the others gets its own fastest axis as the rows, so that tiles are squares.
AxisOrder map_axes(const Shape& shape, const Arrays& written, const Arrays& read) {
  AxisOrder order{long_axes(shape), {}};
  if (order.along.size() < 2) return order;
  const Arrays arrays = joined(written, read);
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

// A single number stays as it is.
void with_step_axis(Arrays& arrays, const Shape& cell_shape, int axis, const Shape& shape) {
  for (Array& array : arrays) {
    if (array.rank() == 0) continue;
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
  for (const Array& array : arrays) {
    if (array.rank() > 0 && array.shape() != shape) shape = broadcast_shapes(shape, array.shape());
  }
  return shape;
}

void run_plans(const Executor& executor, const char* label, FunctionRef<Plan(Index)> plan_from,
               FunctionRef<void(const Plan&)> launch) {
  const CallScope call(executor, label);
  run_pieces(executor, plan_from, launch, [](const Plan& /*plan*/) {});
}

Plan plan_map(const KernelTraits& kernel, const Arguments& inputs, const Arguments& outputs,
              Index piece_start) {
  Plan plan;
  const Shape whole = common_shape(outputs.arrays, common_shape(inputs.arrays));
  const Piece piece(kernel.memory, whole, piece_start, {inputs}, {outputs});
  if (!piece.is_whole()) check_outputs(outputs.arrays, whole);
  const Shape shape = piece.shape();
  Arrays read = admit_inputs(plan.staging, kernel.memory, piece.of(inputs.arrays), inputs.dtypes);
  const Arrays written =
      admit_outputs(plan.staging, kernel.memory, piece.of(outputs.arrays), outputs.dtypes, shape);
  if (shape.product() == 0) return plan;
  protect(plan, read, written, true);
  broadcast_all(read, shape);

  const AxisOrder order = map_axes(shape, written, read);
  plan.table = make_table(shape, order);
  piece.place(plan, order);
  plan.operands.reserve(read.size() + written.size());
  add_operands(plan, order, read, false);
  add_operands(plan, order, written, true);
  tile_map(plan, kernel, read.size());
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
  Arrays first = admit_inputs(plan.staging, memory, piece.of(cells.arrays, false), cells.dtypes);
  Arrays read = admit_inputs(plan.staging, memory, piece.of(inputs.arrays), inputs.dtypes);
  const Arrays written = admit_outputs(plan.staging, memory, piece.of(outputs.arrays), outputs.dtypes, shape);
  Arrays last =
      admit_outputs(plan.staging, memory, piece.of(finals.arrays, false), finals.dtypes, cell_shape);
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
  if (order.along.size() > 1) {
    const Arrays all = joined(joined(written, read), joined(last, first));
    sort_axes(order.along, leading_array(all).broadcast_to(shape).strides());
  }
  plan.table = make_table(shape, order);
  piece.place(plan, order);
  plan.operands.reserve(first.size() + read.size() + written.size() + last.size());
  add_operands(plan, order, first, false);
  add_operands(plan, order, read, false);
  add_operands(plan, order, written, true);
  add_operands(plan, order, last, true);
  tile_scan(plan, kernel, std::span(plan.operands).subspan(first.size(), read.size() + written.size()),
            read.size());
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
