#include <nanobind/stl/optional.h>

#include <bitset>
#include <cmath>
#include <utility>

#include "bindings.hpp"
#include "hotloop/array/half_reductions.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop::python {
namespace {

using Axes = std::optional<Shape>;

constexpr Index brief_elements = Index{1} << 14;

bool are_valid_axes(const Shape& axes, int rank) {
  std::bitset<max_rank> named;
  for (const Index axis : axes) {
    if (axis >= -rank && axis < rank) named.set(normalize_axis(axis, rank));
  }
  return std::cmp_equal(named.count(), axes.size());
}

bool holds_nan(const Array& result) {
  if (!is_floating(result.dtype())) return false;
  if (result.size() > 512) return holds_nan(reduce(Executor::host(1), Reduction::max, result));
  return visit_precision(result.dtype(), [&]<class T>(T) {
    const std::span values(result.data<const T>(), result.size());
    return std::ranges::any_of(values, [](T value) { return std::isnan(value); });
  });
}

// As in NumPy, its axes lie in memory in the order of the input's, which spares a transposition.
Array result_for(Reduction reduction, const Array& input, const ReductionOptions& options) {
  const DType dtype = result_dtype(reduction, input.dtype());
  const Shape shape = reduced_shape(input.shape(), options);
  if (shape.size() < 2 || !options.axes) return Array::empty(dtype, shape);
  Shape strides;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto is_this = [&](Index named) { return normalize_axis(named, input.rank()) == axis; };
    if (options.keep_dims || std::ranges::none_of(*options.axes, is_this))
      strides.push_back(input.stride(axis));
  }
  return Array::empty_like({input.raw(), input.dtype(), shape, strides}, dtype, Memory::host);
}

// For the commonest calls, whose overhead matters. None means that the arguments need the general path, which
// has NumPy's errors. `warn_of_nan` is a function or None.
nb::object reduce_plain(int reduction, nb::handle warn_of_nan, nb::handle source, nb::handle axis,
                        nb::handle keep_dims) {
  Array input;
  if (!borrow_plain(source, input, true) || input.size() == 0 || !PyBool_Check(keep_dims.ptr()))
    return nb::none();
  const ReductionOptions options{axes_from(axis), keep_dims.ptr() == Py_True};
  if (options.axes && !are_valid_axes(*options.axes, input.rank())) return nb::none();
  const Array result = result_for(static_cast<Reduction>(reduction), input, options);
  on_host(input.size() <= brief_elements, [&](const Executor& executor) {
    reduce(executor, static_cast<Reduction>(reduction), input, result, options);
  });
  if (!warn_of_nan.is_none() && holds_nan(result)) warn_of_nan();
  return to_array_or_scalar(result);
}

const Bindings reduction_bindings("reductions", [](nb::module_& module) {
  module.def("number_of", [](std::string_view name) { return static_cast<int>(reduction_named(name)); });
  module.def("result_dtype",
             [](std::string_view name, DType dtype) { return result_dtype(reduction_named(name), dtype); });
  module.def("reduce_plain", reduce_plain, "reduction"_a, "warn_of_nan"_a.none(), "x"_a.none(),
             "axis"_a.none(), "keepdims"_a.none());
  module.def(
      "reduce",
      [](const Executor& executor, std::string_view name, const Array& input, const Axes& axes,
         bool keep_dims, std::string_view half_format) {
        if (half_format.empty()) return reduce(executor, reduction_named(name), input, {axes, keep_dims});
        const HalfFormat format = half_format == "float16" ? HalfFormat::float16 : HalfFormat::bfloat16;
        return reduce(executor, reduction_named(name), format, input, {axes, keep_dims});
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
