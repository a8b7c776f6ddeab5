#include "hotloop/array/detail/accumulate_plan.hpp"

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/layout.hpp"
#include "hotloop/array/detail/prefix_sum.hpp"

namespace hotloop::detail {
namespace {

// -0.0 is the one float that leaves every term as it is.
Array nothing_yet(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) {
    static const T nothing = static_cast<T>(-0.0);
    return Array(&nothing, Shape());
  });
}

template <class T>
bool add_along(T* term, Index stride, Index steps, T& carried) {
  T total = carried;
  bool overflowed = false;
  for (Index step = 0; step < steps; ++step, term += stride) {
    if constexpr (std::is_floating_point_v<T>) {
      total += *term;
    } else {
      overflowed |= __builtin_add_overflow(total, *term, &total);
    }
    *term = total;
  }
  carried = total;
  return overflowed;
}

// The steps go in blocks, so that cells which share cache lines are read from memory once.
template <class T, class Device = DeviceExec>
bool add_in_place(const Array& terms, int axis, const Array& initial) {
  constexpr Index block = 1024;
  Shape cell_shape = terms.shape();
  cell_shape.erase(axis);
  std::vector<T> totals = initial.broadcast_to(cell_shape).to_vector<T>();
  Shape cells_alone = terms.shape();
  cells_alone[axis] = 1;
  const AxisOrder order{long_axes(cells_alone), {axis}};
  const Table table = make_table(terms.shape(), order);
  const Operand operand = make_operand(table, order, terms.strides());
  if constexpr (Target<Device>::is_gpu) {
    if (terms.memory() == Memory::device) {
      Flag overflow;
      int* const address = overflow.address_in(Memory::device);
      for (Index cell = 0; cell < table.columns; ++cell) {
        T* const first = terms.data<T>() + operand.offset(table, 0, cell);
        prefix_sum(Device(), table.rows, PrefixSum<T>{first, terms.stride(axis), totals[cell], address});
      }
      return overflow.is_set();
    }
  }
  bool overflowed = false;
  for (Index step = 0; step < table.rows; step += block) {
    for (Index cell = 0; cell < table.columns; ++cell) {
      overflowed |= add_along(terms.data<T>() + operand.offset(table, step, cell), terms.stride(axis),
                              std::min(block, table.rows - step), totals[cell]);
    }
  }
  return overflowed;
}

}  // namespace

AccumulatePlan::AccumulatePlan(Memory memory, int lanes, const Arrays& terms_from, const Arguments& sums,
                               const Arrays& initial, Index step_axis)
    : inputs(terms_from), outputs(sums.arrays.begin(), sums.arrays.end()), axis(step_axis) {
  const Shape shape = common_shape(sums.arrays, common_shape(inputs));
  step_axis_ = normalize_axis(step_axis, shape.size());

  for (const DType dtype : sums.dtypes) cells.push_back(nothing_yet(dtype));
  require(initial.empty() || initial.size() == cells.size(), "there are ", initial.size(),
          " initial values for ", cells.size(), " outputs");
  const Index steps = shape[step_axis_];
  const Index cell_count = steps == 0 ? 0 : shape.product() / steps;
  // On a GPU each cell then costs a launch, which is worth a thousand steps.
  const bool few_cells =
      memory == Memory::host ? steps >= 16 && 4 * cell_count < lanes : 1000 * cell_count < steps;
  if (!few_cells || cell_count == 0 || shape.size() == max_rank) {
    if (!initial.empty()) cells = initial;
    return;
  }
  if (initial.empty()) initial_ = cells;
  for (const Array& start : initial) initial_.push_back(start.copy());  // an output may overwrite it
  unsummed_ = outputs = admit_outputs(staging_, memory, std::move(outputs), sums.dtypes, shape);
  axis = 0;
  for (Array& input : inputs) input = input.broadcast_to(shape).with_new_axis(0);
  for (Array& output : outputs) output = output ? output.with_new_axis(0) : output;
}

void AccumulatePlan::finish(bool overflowed) {
  for (std::size_t i = 0; i < unsummed_.size(); ++i) {
    if (!unsummed_[i]) continue;
    const DType dtype = unsummed_[i].dtype();
    const auto add = dtype == DType::float32   ? add_in_place<float>
                     : dtype == DType::float64 ? add_in_place<double>
                                               : add_in_place<std::int64_t>;
    overflowed |= add(unsummed_[i], step_axis_, initial_[i]);
  }
  if (overflowed) fail(ErrorKind::overflow, "a running sum does not fit in int64");
  staging_.deliver();
}

}  // namespace hotloop::detail
