#include "hotloop/array/detail/accumulate_plan.hpp"

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/detail/layout.hpp"
#include "hotloop/array/detail/prefix_sum.hpp"

namespace hotloop::detail {
namespace {

// -0.0 is the one float that leaves every term as it is.
Array nothing_yet(DType dtype) {
  static const double of_floats = -0.0;
  static const std::int64_t of_integers = 0;
  return is_floating(dtype) ? Array(&of_floats, Shape()) : Array(&of_integers, Shape());
}

template <class T>
bool add_along(T* term, Index stride, Index steps, RunningTotal<T>& carried) {
  RunningTotal<T> total = carried;
  bool overflowed = false;
  for (Index step = 0; step < steps; ++step, term += stride) {
    if constexpr (std::is_floating_point_v<T>) {
      total += *term;
    } else {
      overflowed |= __builtin_add_overflow(total, *term, &total);
    }
    *term = static_cast<T>(total);
  }
  carried = total;
  return overflowed;
}

// The steps go in blocks, so that cells which share cache lines are read from memory once.
template <class T, class Device = DeviceExec>
bool add_in_place(const Array& terms, int axis, const Array& initial, const Array& last) {
  constexpr Index block = 1024;
  Shape cell_shape = terms.shape();
  cell_shape.erase(axis);
  auto totals = initial.broadcast_to(cell_shape).to_vector<RunningTotal<T>>();
  Shape cells_alone = terms.shape();
  cells_alone[axis] = 1;
  const AxisOrder order{long_axes(cells_alone), {axis}};
  const Table table = make_table(terms.shape(), order);
  const Operand operand = make_operand(table, order, terms.strides());
  if constexpr (Target<Device>::is_gpu) {
    if (terms.memory() == Memory::device) {
      Flag overflow;
      int* const address = overflow.address_in(Memory::device);
      using Sum = typename PrefixSum<T>::value_type;
      const Array ends = Array::empty(dtype_of<Sum>, cell_shape, Memory::device);
      for (Index cell = 0; cell < table.columns; ++cell) {
        T* const first = terms.data<T>() + operand.offset(table, 0, cell);
        prefix_sum(Device(), PrefixSum<T>{first, terms.stride(axis), static_cast<Sum>(totals[cell]),
                                          ends.data<Sum>() + cell, table.rows, address});
      }
      if (last) last.assign(ends);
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
  if (last) last.assign(Array(totals.data(), cell_shape));
  return overflowed;
}

}  // namespace

AccumulatePlan::AccumulatePlan(Memory memory, int lanes, const Arrays& terms_from, const Arguments& sums,
                               const AccumulateOptions& options)
    : inputs(terms_from), outputs(sums.arrays.begin(), sums.arrays.end()), axis(options.axis) {
  const Arrays& initial = options.initial;
  const Shape shape = common_shape(sums.arrays, common_shape(inputs));
  step_axis_ = normalize_axis(axis, shape.size());

  for (const DType dtype : sums.dtypes) cells.push_back(nothing_yet(dtype));
  require(initial.empty() || initial.size() == cells.size(), "there are ", initial.size(),
          " initial values for ", cells.size(), " outputs");
  const Index steps = shape[step_axis_];
  const Index cell_count = steps == 0 ? 0 : shape.product() / steps;
  // On a GPU each cell then costs a launch, which is worth a thousand steps.
  const bool few_cells =
      memory == Memory::host ? steps >= 16 && 4 * cell_count < lanes : 1000 * cell_count < steps;
  const bool stores_terms = !outputs.empty() && std::ranges::all_of(outputs, &Array::operator bool);
  if (!few_cells || !stores_terms || cell_count == 0 || shape.size() == max_rank) {
    finals = options.totals;
    if (!initial.empty()) cells = initial;
    return;
  }
  if (initial.empty()) initial_ = cells;
  for (const Array& start : initial) initial_.push_back(start.copy());  // an output may overwrite it
  unsummed_ = outputs = admit_outputs(staging_, memory, std::move(outputs), sums.dtypes, shape);
  Shape cell_shape = shape;
  cell_shape.erase(step_axis_);
  std::vector<DType> total_dtypes;
  for (const Array& cell : cells) total_dtypes.push_back(cell.dtype());
  totals_ = admit_outputs(staging_, memory, options.totals, total_dtypes, cell_shape);
  axis = 0;
  for (Array& input : inputs) input = input.broadcast_to(shape).with_new_axis(0);
  for (Array& output : outputs) output = output.with_new_axis(0);
}

void AccumulatePlan::finish(bool overflowed) {
  for (std::size_t i = 0; i < unsummed_.size(); ++i) {
    const DType dtype = unsummed_[i].dtype();
    const auto add = dtype == DType::float32   ? add_in_place<float>
                     : dtype == DType::float64 ? add_in_place<double>
                                               : add_in_place<std::int64_t>;
    overflowed |= add(unsummed_[i], step_axis_, initial_[i], totals_[i]);
  }
  if (overflowed) fail(ErrorKind::overflow, "a running sum does not fit in int64");
  staging_.deliver();
}

}  // namespace hotloop::detail
