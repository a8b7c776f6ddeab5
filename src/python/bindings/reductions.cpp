#include <nanobind/stl/optional.h>

#include <bitset>
#include <cmath>
#include <utility>

#include "bindings.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop::python {
namespace {

using Axes = std::optional<Shape>;

// Letting go of the GIL and listening for Ctrl-C would take longer than reducing an array this small.
constexpr Index brief_elements = Index{1} << 14;

bool are_valid_axes(const Shape& axes, int rank) {
  std::bitset<max_rank> named;
  for (const Index axis : axes) {
    if (axis >= -rank && axis < rank) named.set(normalize_axis(axis, rank));
  }
  return std::cmp_equal(named.count(), axes.size());
}

bool holds_nan(const Array& result) {
  return is_floating(result.dtype()) && visit_precision(result.dtype(), [&]<class T>(T) {
           const std::span values(result.data<const T>(), result.size());
           return std::ranges::any_of(values, [](T value) { return std::isnan(value); });
         });
}

// For the commonest calls, whose overhead matters. None means that the arguments need the general path, which
// has NumPy's errors and warnings.
nb::object reduce_plain(int reduction, bool warns_of_nan, nb::handle source, nb::handle axis,
                        nb::handle keep_dims) {
  Array input;
  if (!borrow_plain(source, input, true) || input.size() == 0 || !PyBool_Check(keep_dims.ptr()))
    return nb::none();
  const bool is_brief = input.size() <= brief_elements;
  if (warns_of_nan && !is_brief) return nb::none();
  const ReductionOptions options{axes_from(axis), keep_dims.ptr() == Py_True};
  if (options.axes && !are_valid_axes(*options.axes, input.rank())) return nb::none();
  const Array result = [&] {
    std::optional<WorkScope> work;
    if (!is_brief) work.emplace();
    return reduce(is_brief ? Executor::host(1) : host_executor(), static_cast<Reduction>(reduction), input,
                  options);
  }();
  return warns_of_nan && holds_nan(result) ? nb::none() : to_array_or_scalar(result);
}

const Bindings reduction_bindings("reductions", [](nb::module_& module) {
  module.def("number_of", [](std::string_view name) { return static_cast<int>(reduction_named(name)); });
  module.def("result_dtype",
             [](std::string_view name, DType dtype) { return result_dtype(reduction_named(name), dtype); });
  module.def("reduce_plain", reduce_plain, "reduction"_a, "warns_of_nan"_a, "x"_a.none(), "axis"_a.none(),
             "keepdims"_a.none());
  module.def(
      "reduce",
      [](const Executor& executor, std::string_view name, const Array& input, const Axes& axes,
         bool keep_dims) {
        return reduce(executor, reduction_named(name), input, {axes, keep_dims});
      },
      Work());

  nb::class_<RunningReduction>(module, "Running")
      .def("__init__",
           [](RunningReduction* self, std::string_view name, DType dtype, const Shape& shape,
              const Axes& axes, bool keep_dims) {
             new (self) RunningReduction(reduction_named(name), dtype, shape, {axes, keep_dims});
           })
      .def("add", &RunningReduction::add, Work())
      .def("state", [](const RunningReduction& self) { return Array(self.state()); })
      .def(
          "merge",
          [](RunningReduction& self, const Array& state) { self.merge(state.span<const std::int64_t>()); },
          Work())
      .def("result", &RunningReduction::result, Work());
});

}  // namespace
}  // namespace hotloop::python
