#include "hotloop/formula/formula.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "observations.hpp"

namespace hotloop::python {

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

void report_in_python(const formula::FloatError& error) {
  const HoldingGil gil;
  nb::module_::import_("hotloop._formula.float_errors")
      .attr("report")(error.kind, error.mode, error.message());
}

namespace {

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
      .def("lending", [](const Function& function,
                         const Observations& seen) { return function.lending(seen.captures()); })
      .def(
          "with_options",
          [](const Function& function, std::optional<DType> precision, std::vector<DType> otypes,
             std::vector<bool> typed_numbers) {
            return function.with({precision, std::move(otypes), std::move(typed_numbers), report_in_python});
          },
          "precision"_a.none(), "otypes"_a, "typed_numbers"_a)
      .def("returns_tuple",
           [](const Function& function, const Arrays& inputs) {
             return formula::results_of(function, inputs).is_tuple;
           })
      .def("parameter_used_as_sequence",
           [](const Function& function, const Arrays& inputs) -> std::optional<std::pair<int, bool>> {
             try {
               formula::results_of(function, inputs);
             } catch (const formula::SequenceExpected& refusal) {
               return std::pair(refusal.parameter(), refusal.only_reduced());
             } catch (const Error&) {
               return std::nullopt;
             }
             return std::nullopt;
           })
      .def(
          "functor_source",
          [](const Function& function, const std::string& name, DType precision,
             std::optional<std::size_t> results) {
            return formula::functor_source(function.program(), name, precision, results);
          },
          "name"_a, "precision"_a, "results"_a = nb::none());
});

}  // namespace
}  // namespace hotloop::python
