#include "hotloop/crop/crop.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace hotloop::python {
namespace {

// Whether the index, the final index and the first day are wanted.
using Wanted = std::array<bool, 3>;

// `parameters` has those that are given, by name. `high` is the maximum, or None beside a mean. The earlier
// results to go on from stay as they are.
nb::tuple develop_crop(const Executor& executor, const Array& low, const Array& high,
                       const nb::dict& parameters, const std::vector<Array>& stages, const Wanted& wanted,
                       std::string_view model, std::string_view cultivar, int axis, std::string_view units,
                       double fill_value, Index day, const Array& out, const Array& earlier_final,
                       const Array& earlier_first_day) {
  crop::Options options{.model = crop::parse_model(model),
                        .cultivar = crop::find_cultivar(cultivar),
                        .stages = {stages.begin(), stages.end()},
                        .axis = axis,
                        .unit = crop::parse_unit(units),
                        .fill_value = fill_value,
                        .day = day,
                        .resume = static_cast<bool>(earlier_final)};
  for (const auto [name, values] : parameters) {
    const auto known =
        std::ranges::find(crop::parameters(), nb::cast<std::string_view>(name), &crop::Parameter::name);
    options.*known->member = nb::cast<Array>(values);
  }
  crop::Outputs outputs{out};
  {
    const WorkScope work;
    const CallScope call(executor);
    const DType precision =
        high && high.dtype() != low.dtype() ? DType::float64 : crop::precision_of(low.dtype());
    Shape shape = low.shape();
    shape.erase(normalize_axis(axis, low.rank()));
    const auto by_cell = [&](DType dtype, const Array& earlier) {
      Array result = Array::empty(dtype, shape, low.memory());
      if (!options.resume) return result;
      require(earlier.shape() == shape, "after has cells of shape ", earlier.shape(), "; expected ", shape);
      result.assign(earlier);
      return result;
    };
    if (wanted[0] && !out) outputs.index = Array::empty_like(low, precision, low.memory());
    if (wanted[1] || options.resume) outputs.final = by_cell(precision, earlier_final);
    if (!stages.empty()) shape.insert(0, std::ssize(stages));
    if (wanted[2]) outputs.first_day = by_cell(DType::int32, earlier_first_day);
    high ? crop::develop_from_extremes(executor, low, high, outputs, options)
         : crop::develop(executor, low, outputs, options);
  }
  return nb::make_tuple(outputs.index, outputs.final, outputs.first_day);
}

void bind_crop(nb::module_& module) {
  nb::dict cultivars;
  for (const auto& [name, g, a, th, b, lc, dvi_star] : crop::cultivars) {
    cultivars[nb::cast(name)] = nb::make_tuple(g, a, th, b, lc, dvi_star);
  }
  module.attr("cultivars") = cultivars;
  module.attr("plain_unit") = unit_name(crop::Unit::plain);
  module.def("develop", develop_crop);
  module.def("needs_extremes",
             [](std::string_view model) { return needs_extremes(crop::parse_model(model)); });
  module.def("needs_latitude",
             [](std::string_view model) { return crop::parse_model(model) == crop::Model::staged; });
}

const Bindings crop_bindings("crop", bind_crop);

}  // namespace
}  // namespace hotloop::python
