#include "hotloop/array/detail/accumulate_plan.hpp"

#include "hotloop/array/detail/layout.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::detail {
namespace {

// -0.0 is the one float that leaves every term as it is.
Array nothing_yet(DType dtype) {
  static const double of_floats = -0.0;
  static const std::int64_t of_integers = 0;
  return is_floating(dtype) ? Array(&of_floats, Shape()) : Array(&of_integers, Shape());
}

// Turns the terms of one series into its running sums: a functor for Kokkos::parallel_scan over runs of
// steps.
template <class Exec, class T>
struct PrefixSum {
  using value_type = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  // A CPU reads the cache lines that series share only once, and a GPU thread uses up the sectors it touches.
  static constexpr Index run = tuned<Exec>(1024, 8);
  T* terms;
  Index stride, steps;
  ViewOf<Exec, const RunningTotal<T>, 0> initial;
  ViewOf<Exec, RunningTotal<T>, 0> last;
  int* overflow;

  HOTLOOP_FUNCTION void operator()(Index item, value_type& carried, bool is_final) const {
    value_type total = item == 0 ? static_cast<value_type>(initial()) : carried;
    const Index end = std::min(steps, (item + 1) * run);
    for (Index step = item * run; step < end; ++step) {
      const auto term = static_cast<value_type>(terms[step * stride]);
      const value_type before = std::exchange(total, total + term);
      if (!is_final) continue;
      terms[step * stride] = static_cast<T>(total);
      if constexpr (std::is_integral_v<T>) {
        if ((((before ^ total) & (term ^ total)) >> 63) != 0) *overflow = 1;
      }
    }
    if (is_final && end == steps) last() = static_cast<RunningTotal<T>>(total);
    carried = total;
  }
};

// `initial` and `last` are dense, with an element for each cell.
template <class T, class Exec>
void add_in_place(const Exec& exec, const Array& terms, int axis, const Array& initial, const Array& last,
                  int* overflow) {
  using Series = PrefixSum<Exec, T>;
  Shape cells_alone = terms.shape();
  cells_alone[axis] = 1;
  const AxisOrder order{long_axes(cells_alone), {axis}};
  const Table table = make_table(terms.shape(), order);
  const Operand operand = make_operand(table, order, terms.strides());
  const auto series = [&](Index cell) {
    return Series{terms.data<T>() + operand.offset(table, 0, cell),
                  terms.stride(axis),
                  table.rows,
                  decltype(Series::initial)(initial.data<const RunningTotal<T>>() + cell),
                  decltype(Series::last)(last.data<RunningTotal<T>>() + cell),
                  overflow};
  };
  const Index runs = divide_up(table.rows, Series::run);
  if constexpr (Target<Exec>::is_gpu) {
    const auto lock = lock_kokkos();
    const Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>> policy(exec, 0, runs);
    for (Index cell = 0; cell < table.columns; ++cell)
      Kokkos::parallel_scan("hotloop::array::prefix_sum", policy, series(cell));
  } else {
    // Kokkos's scan would group the terms by threads, and so make the bits depend on their number.
    std::vector<typename Series::value_type> totals(table.columns);
    for (Index run = 0; run < runs; ++run) {
      for (Index cell = 0; cell < table.columns; ++cell) series(cell)(run, totals[cell], true);
    }
  }
}

}  // namespace

AccumulatePlan::AccumulatePlan(const KernelTraits& kernel, const Arrays& terms_from, const Arguments& sums,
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
  const Memory memory = kernel.memory;
  const Tuning& tuning = tuning_of(kernel);
  const bool few_cells = 4 * cell_count < tuning.fewest_series_packs * kernel.lanes &&
                         steps >= 16 + tuning.steps_per_launch * cell_count;
  const bool stores_terms = !outputs.empty() && std::ranges::all_of(outputs, &Array::operator bool);
  if (!few_cells || !stores_terms || cell_count == 0 || shape.size() == max_rank) {
    finals = options.totals;
    if (!initial.empty()) cells = initial;
    return;
  }
  unsummed_ = outputs = admit_outputs(staging_, memory, std::move(outputs), sums.dtypes, shape);
  Shape cell_shape = shape;
  cell_shape.erase(step_axis_);
  std::vector<DType> dtypes;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    // A copy, as an output may overwrite what was given.
    initial_.push_back(Array::empty(dtypes.emplace_back(cells[i].dtype()), cell_shape, memory));
    initial_[i].assign(initial.empty() ? cells[i] : initial[i]);
  }
  totals_ = admit_outputs(staging_, memory, options.totals, dtypes, cell_shape);
  axis = 0;
  for (Array& input : inputs) input = input.broadcast_to(shape).with_new_axis(0);
  for (Array& output : outputs) output = output.with_new_axis(0);
}

void AccumulatePlan::finish(const Executor& executor, Flag& overflow) {
  for (std::size_t i = 0; i < unsummed_.size(); ++i) {
    const DType dtype = unsummed_[i].dtype();
    const Array last = Array::empty(initial_[i].dtype(), initial_[i].shape(), executor.memory());
    visit(executor, [&]<class Exec>(const Exec& exec) {
      const auto add = dtype == DType::float32   ? add_in_place<float, Exec>
                       : dtype == DType::float64 ? add_in_place<double, Exec>
                                                 : add_in_place<std::int64_t, Exec>;
      add(exec, unsummed_[i], step_axis_, initial_[i], last,
          is_floating(dtype) ? nullptr : overflow.address_in(executor.memory()));
    });
    totals_[i].assign(last);
  }
  if (overflow.is_set()) fail(ErrorKind::overflow, "a running sum does not fit in int64");
  staging_.deliver();
}

}  // namespace hotloop::detail
