#include "hotloop/formula/formula.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "hotloop/array/detail/plan.hpp"

namespace hotloop::python {
namespace {

// From (kind, text, children, line, column), where the text is a str or bytes.
formula::Node formula_node(nb::handle tuple) {
  formula::Node node{formula::syntax_named(nb::cast<std::string_view>(tuple[0]))};
  const nb::object text = tuple[1];
  if (nb::isinstance<nb::bytes>(text)) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    node.text.assign(bytes.c_str(), bytes.size());
  } else {
    node.text = nb::cast<std::string>(text);
  }
  for (const nb::handle child : tuple[2]) node.children.push_back(formula_node(child));
  node.line = nb::cast<int>(tuple[3]);
  node.column = nb::cast<int>(tuple[4]);
  return node;
}

const Bindings formula_bindings("formula", [](nb::module_& module) {
  using formula::Arrays;
  using formula::Function;

  nb::class_<Function>(module, "Function")
      .def(nb::init<std::string_view>())
      .def("__init__",
           [](Function* self, nb::handle entry, nb::handle definitions, std::vector<std::string> parameters) {
             formula::Program program{formula_node(entry), {}, std::move(parameters)};
             for (const nb::handle definition : definitions)
               program.definitions.push_back(formula_node(definition));
             new (self) Function(std::move(program));
           })
      .def_prop_ro("parameters", &Function::parameters)
      .def("results",
           [](const Function& function, const Arrays& inputs) {
             formula::Results results = formula::results_of(function, inputs);
             return std::pair(std::move(results.dtypes), results.is_tuple);
           })
      .def("parameter_used_as_sequence",
           [](const Function& function, const Arrays& inputs) -> std::optional<int> {
             try {
               formula::results_of(function, inputs);
             } catch (const formula::SequenceExpected& refusal) {
               return refusal.parameter();
             } catch (const Error&) {
               return std::nullopt;
             }
             return std::nullopt;
           })
      .def("functor_source", [](const Function& function, const std::string& name, DType precision) {
        return formula::functor_source(function.program(), name, precision);
      });

  module.def(
      "map",
      [](const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs) {
        return formula::map(executor, function, inputs, outputs);
      },
      Work());
  module.def("spread_over_grid", [](const Arrays& values) { return detail::spread_over_grid(values); });
  module.def(
      "accumulate",
      [](const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
         Index axis, const Arrays& totals) {
        return formula::accumulate(executor, function, inputs, outputs, {.axis = axis, .totals = totals});
      },
      Work());
  module.def(
      "scan",
      [](const Executor& executor, const Function& function, const Arrays& initial, const Arrays& inputs,
         const Arrays& outputs,
         Index axis) { return formula::scan(executor, function, initial, inputs, outputs, {axis}); },
      Work());
  module.def(
      "sum",
      [](const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
         const std::optional<Shape>& axes) {
        return formula::sum(executor, function, inputs, outputs, {axes});
      },
      "executor"_a, "function"_a, "inputs"_a, "outputs"_a, "axes"_a.none(), Work());
});

}  // namespace
}  // namespace hotloop::python
