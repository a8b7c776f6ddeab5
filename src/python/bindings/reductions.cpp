#include <nanobind/stl/optional.h>

#include "bindings.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop::python {
namespace {

using Axes = std::optional<Shape>;

// Letting go of the GIL and listening for Ctrl-C would take longer than reducing an array this small.
constexpr Index brief_elements = Index{1} << 14;

// For the commonest calls, whose overhead matters. None means that the arguments need the general path.
nb::object reduce_numpy(const Executor& host, int reduction, nb::handle source, nb::handle axis,
                        nb::handle keep_dims) {
  Array input;
  if (!nb::try_cast(source, input) || input.size() == 0 || !PyBool_Check(keep_dims.ptr())) return nb::none();
  ReductionOptions options{.keep_dims = keep_dims.ptr() == Py_True};
  if (!axis.is_none()) {
    int number = 0;
    if (!nb::try_cast(axis, number, false) || number < -input.rank() || number >= input.rank())
      return nb::none();
    options.axes = Shape{number};
  }
  return to_python([&] {
    std::optional<WorkScope> work;
    if (input.size() > brief_elements) work.emplace();
    return reduce(work ? host : Executor::host(1), static_cast<Reduction>(reduction), input, options);
  }());
}

const Bindings reduction_bindings("reductions", [](nb::module_& module) {
  module.def("number_of", [](std::string_view name) { return static_cast<int>(reduction_named(name)); });
  module.def("result_dtype",
             [](std::string_view name, DType dtype) { return result_dtype(reduction_named(name), dtype); });
  module.def("reduce_numpy", reduce_numpy, "device"_a, "reduction"_a, "x"_a, "axis"_a.none(),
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
