// Runs users' functions, and remembers how, so that a call like an earlier one never leaves C++.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <bitset>

#include "hotloop/array/detail/plan.hpp"
#include "hotloop/formula/formula.hpp"
#include "observations.hpp"

namespace hotloop::python {
namespace {

using formula::Captures;
using formula::Function;
using hotloop::detail::common_shape;

// The other reductions follow the sum, in their own order.
enum class Pattern : std::uint8_t { map, sweep, accumulate, scan, sum };
constexpr auto first_reduction = static_cast<std::size_t>(Pattern::sum);

constexpr Index most_brief_elements = 1024;

// How the data among a call's arguments reaches the library's function.
struct Wiring {
  Function function;
  std::vector<std::size_t> order;  // each parameter's position among the data
  std::size_t carried = 0;         // how many parameters take a scan's state
  mutable std::bitset<first_reduction + reduction_names.size()>
      is_quick{};  // for each pattern: compiled for the host, and without loops

  Arrays run(Pattern pattern, const Executor& executor, Arrays data, const Arrays& outputs, nb::handle axis,
             Captures captures, formula::AxisOptions options = {}) const {
    const bool has_axis = pattern == Pattern::accumulate || pattern == Pattern::scan;
    options.axis = has_axis ? axis_from(axis) : 0;
    const std::optional<Shape> axes = pattern >= Pattern::sum ? axes_from(axis) : std::nullopt;
    if (pattern == Pattern::sweep) data = hotloop::detail::spread_over_grid(data);
    if (!std::ranges::is_sorted(order)) {
      Arrays ordered;
      for (const std::size_t position : order) ordered.push_back(data.at(position));
      data = std::move(ordered);
    }
    std::optional<Function> borrower;
    const Function& lender =
        captures.empty() ? function : borrower.emplace(function.lending(std::move(captures)));
    const auto number = static_cast<std::size_t>(pattern);
    const auto apply = [&](const Executor& chosen) {
      if (pattern >= Pattern::sum)
        return formula::reduce(chosen, static_cast<Reduction>(number - first_reduction), lender, data,
                               outputs, {axes});
      if (pattern == Pattern::accumulate) return formula::accumulate(chosen, lender, data, outputs, options);
      if (pattern != Pattern::scan)
        return formula::map(chosen, lender, data, outputs, {.missing = options.missing});
      const auto state_end = data.begin() + static_cast<Index>(carried);
      const Arrays state(data.begin(), state_end);
      data.erase(data.begin(), state_end);
      return formula::scan(chosen, lender, state, data, outputs, options);
    };
    if (executor.is_device()) {
      const WorkScope work;
      return apply(executor);
    }
    const bool was_quick = is_quick[number];
    const auto is_small = [](const Array& output) { return output.size() <= most_brief_elements; };
    const bool is_brief = was_quick && common_shape(data).product() <= most_brief_elements &&
                          std::ranges::all_of(outputs, is_small);
    Arrays results = on_host(is_brief, apply);
    // A scan compiles again for another number of cells.
    if (!was_quick) is_quick[number] = pattern != Pattern::scan && !function.has_loops();
    return results;
  }
};

// A call's arguments in a row: the parts of a scan's state, the positional ones and the keywords.
struct Arguments {
  nb::handle state_type;  // None if there is no state, or one of a single value
  std::size_t carried = 0;
  std::vector<nb::handle> values;
  std::vector<nb::handle> keywords;

  Arguments(nb::handle state, const nb::tuple& args, const nb::dict& kwargs) : state_type(Py_None) {
    const bool has_parts = PyTuple_Check(state.ptr());
    carried = has_parts ? nb::len(state) : state.is_none() ? 0 : 1;
    values.reserve(carried + args.size() + kwargs.size());
    if (has_parts) state_type = state.type();
    for (std::size_t i = 0; i < carried; ++i)
      values.push_back(has_parts ? PyTuple_GET_ITEM(state.ptr(), i) : state);
    for (const nb::handle value : args) values.push_back(value);
    keywords.reserve(kwargs.size());
    for (const auto [name, value] : kwargs) {
      keywords.push_back(name);
      values.push_back(value);
    }
  }
};

// Whether it is one of Python's own numbers, which are weak beside a float32.
bool is_pythons_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
}

// A GPU's arrays come as Python's `Call` has imported them.
bool borrow_data(nb::handle source, const Executor& executor, Array& array) {
  return borrow_plain(source, array) ||
         (executor.is_device() && convert(source, array) && array.memory() == Memory::device);
}

// What Python settled for one call, and all that its decisions rested on.
struct Precedent {
  struct Argument {
    bool is_data = false;
    DType dtype{};
    bool is_array = false;
    bool is_pythons = false;
  };

  Wiring wiring;
  bool returns_tuple;
  Observations observations;  // of the function and the constants
  nb::object options;
  nb::object state_type;
  std::vector<nb::object> keywords;
  std::vector<Argument> arguments;

  bool applies(nb::handle function, nb::handle given_options, const Arguments& given,
               const Executor& executor, Arrays& data, Captures& captures) const {
    const auto are_equal = [](nb::handle a, nb::handle b) { return a.is(b) || a.equal(b); };
    if (given.values.size() != arguments.size() || given.carried != wiring.carried ||
        !given.state_type.is(state_type) || !std::ranges::equal(given.keywords, keywords, are_equal) ||
        !are_equal(given_options, options)) {
      return false;
    }
    std::vector<nb::handle> roots{function};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].is_data) roots.push_back(given.values[i]);
    }
    if (!observations.hold_for(roots, captures)) return false;
    data.clear();
    data.reserve(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].is_data) continue;
      Array& array = data.emplace_back();
      if (!borrow_data(given.values[i], executor, array) || array.dtype() != arguments[i].dtype ||
          (array.rank() > 0) != arguments[i].is_array ||
          is_pythons_number(given.values[i]) != arguments[i].is_pythons) {
        return false;
      }
    }
    return true;
  }
};

bool borrow_outputs(nb::handle out, Arrays& outputs) {
  if (out.is_none()) return true;
  if (!PyTuple_CheckExact(out.ptr())) return borrow_output(out, outputs.emplace_back());
  for (const nb::handle array : out) {
    if (!borrow_output(array, outputs.emplace_back())) return false;
  }
  return true;
}

// The latest first. Checking one can run Python code, and so let another thread change the list.
class Precedents {
 public:
  // `data` has the arguments that `is_data` marks, as they were run over.
  void add(const Wiring& wiring, bool returns_tuple, const Observations& observations, nb::handle options,
           const std::vector<bool>& is_data, const Arrays& data, nb::handle state, const nb::tuple& args,
           const nb::dict& kwargs) {
    const Arguments given(state, args, kwargs);
    std::vector<Precedent::Argument> arguments;
    std::size_t taken = 0;
    for (const nb::handle value : given.values) {
      const bool runs_over_it = is_data.at(arguments.size());
      const Array array = runs_over_it ? data.at(taken++) : Array();
      arguments.push_back({runs_over_it, array.dtype(), array.rank() > 0, is_pythons_number(value)});
    }
    auto precedent = std::make_shared<Precedent>(Precedent{wiring,
                                                           returns_tuple,
                                                           observations,
                                                           nb::borrow(options),
                                                           nb::borrow(given.state_type),
                                                           {},
                                                           std::move(arguments)});
    for (const nb::handle name : given.keywords) precedent->keywords.push_back(nb::borrow(name));
    precedent->observations.finish();
    known_.insert(known_.begin(), std::move(precedent));
    if (known_.size() <= most_known) return;
    const auto oldest = std::move(known_.back());
    known_.pop_back();
  }

  // The result, or None if the call has no precedent.
  nb::object follow(int pattern, nb::handle function, nb::handle options, nb::handle state,
                    const nb::tuple& args, const nb::dict& kwargs, nb::handle axis, nb::handle out,
                    const std::optional<Executor>& device) {
    const Executor executor = device ? *device : host_executor();
    const Arguments given(state, args, kwargs);
    Arrays data;
    Captures captures;
    Arrays outputs;
    if (!borrow_outputs(out, outputs)) return nb::none();
    const auto precedent = find([&](const Precedent& known) {
      return known.applies(function, options, given, executor, data, captures);
    });
    if (!precedent) return nb::none();
    const Arrays results = precedent->wiring.run(static_cast<Pattern>(pattern), executor, std::move(data),
                                                 outputs, axis, std::move(captures));
    const auto result = [&](std::size_t i) -> nb::object {
      if (outputs.empty()) return to_array_or_scalar(results[i]);
      return nb::borrow(PyTuple_CheckExact(out.ptr()) ? PyTuple_GET_ITEM(out.ptr(), i) : out);
    };
    if (!precedent->returns_tuple) return result(0);
    nb::list all;
    for (std::size_t i = 0; i < results.size(); ++i) all.append(result(i));
    return nb::tuple(all);
  }

  void clear() { const auto all = std::exchange(known_, {}); }

 private:
  static constexpr std::size_t most_known = 64;

  template <class Test>
  std::shared_ptr<const Precedent> find(const Test& test) {
    for (std::size_t i = 0; i < known_.size(); ++i) {
      std::shared_ptr<const Precedent> precedent = known_[i];
      if (!test(*precedent)) continue;
      if (const auto place = std::ranges::find(known_, precedent); place != known_.end())
        std::rotate(known_.begin(), place, place + 1);
      return precedent;
    }
    return nullptr;
  }

  std::vector<std::shared_ptr<const Precedent>> known_;
};

const Bindings formula_call_bindings("formula_calls", [](nb::module_& module) {
  nb::list patterns(nb::make_tuple("map", "sweep", "accumulate", "scan"));
  for (const std::string_view name : reduction_names) patterns.append(nb::str(name.data(), name.size()));
  module.attr("patterns") = nb::tuple(patterns);
  nb::class_<Observations::Number>(module, "Number")
      .def_ro("position", &Observations::Number::position)
      .def_ro("value", &Observations::Number::value);
  nb::class_<Observations>(module, "Observations")
      .def(
          "__init__",
          [](Observations* self, const std::vector<nb::handle>& roots, bool lends) {
            new (self) Observations(roots, lends);
          },
          "roots"_a, "lends"_a)
      .def_prop_ro_static("missing", [](nb::handle) { return Observations::missing(); })
      .def("attribute", &Observations::attribute, "owner"_a, "name"_a, "may_change"_a = true)
      .def("entry", &Observations::entry, "owner"_a, "key"_a.none())
      .def("items", &Observations::items, "iterable"_a, "may_change"_a = true)
      .def("contents", &Observations::contents)
      .def("finish", &Observations::finish)
      .def("hold_for",
           [](const Observations& seen, const std::vector<nb::handle>& roots) {
             formula::Captures unused;
             return seen.hold_for(roots, unused);
           })
      .def("pass_on", &Observations::pass_on)
      .def("lend", &Observations::lend);
  nb::class_<Wiring>(module, "Wiring")
      .def(nb::init<Function, std::vector<std::size_t>, std::size_t>())
      .def(
          "run",
          [](const Wiring& wiring, int pattern, const Executor& executor, Arrays data, const Arrays& outputs,
             nb::handle axis, const Observations& seen, const std::optional<Arrays>& totals,
             const Array& missing) {
            Arrays final_totals;
            Arrays results = wiring.run(static_cast<Pattern>(pattern), executor, std::move(data), outputs,
                                        axis, seen.captures(),
                                        {.totals = totals.value_or(Arrays()),
                                         .final_totals = totals ? &final_totals : nullptr,
                                         .missing = missing});
            return std::vector{std::move(results), std::move(final_totals)};
          },
          "pattern"_a, "executor"_a, "data"_a, "outputs"_a, "axis"_a.none(), "seen"_a, "totals"_a.none(),
          "missing"_a.none());
  nb::class_<Precedents>(module, "Precedents")
      .def(nb::init<>())
      .def("add", &Precedents::add, "wiring"_a, "returns_tuple"_a, "observations"_a, "options"_a.none(),
           "is_data"_a, "data"_a, "state"_a.none(), "args"_a, "kwargs"_a)
      .def("follow", &Precedents::follow, "pattern"_a, "function"_a, "options"_a.none(), "state"_a.none(),
           "args"_a, "kwargs"_a, "axis"_a.none(), "out"_a.none(), "device"_a.none())
      .def("clear", &Precedents::clear);
});

}  // namespace
}  // namespace hotloop::python
