// Runs whole functions (hotloop.jit).
#include <nanobind/stl/array.h>
#include <nanobind/stl/shared_ptr.h>

#include "hotloop/formula/jit/function.hpp"
#include "jit_objects.hpp"
#include "observations.hpp"

namespace hotloop::python {
namespace {

nb::str decoded(const std::string& text) {
  PyObject* const object = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass");
  if (object == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(object);
}

class PythonSession final : public jit::Session {
 public:
  PythonSession(const jit::Manifest& of_function, nb::handle objects)
      : Session(of_function, host_executor()), objects_(objects) {
    deepest_recursion = Py_GetRecursionLimit();
    if (manifest.has_gpu) {
      const auto costs = nb::cast<std::array<double, 3>>(objects.attr("gpu").attr("COSTS"));
      gpu = std::make_unique<jit::Gpu>(jit::GpuCosts{costs[0], costs[1], costs[2]});
    }
    hash_of_none = PyObject_Hash(Py_None);
    for (const std::string& text : manifest.texts) text_number(*this, decoded(text));
  }

  /// The exception for the fault that a run has noted.
  nb::object take_exception(jit::Run& run) const {
    const std::shared_ptr<void> raised = std::move(run.exception);
    const jit::Failure& failure = manifest.failures[std::exchange(run.fault, jit::passed_on)];
    if (!failure.type.empty())
      return nb::module_::import_("builtins").attr(failure.type.c_str())(decoded(failure.message));
    if (raised) return nb::borrow(static_cast<PyObject*>(raised.get()));
    return PyErr_CheckSignals() != 0 ? nb::borrow(nb::python_error().value())
                                     : nb::handle(PyExc_KeyboardInterrupt)();
  }

  jit::Word hash_of(std::u32string_view text) override {
    const HoldingGil gil;
    return nb::hash(python_text(text));
  }

  bool call_host(jit::Run& run, const jit::HostCall& call, const jit::Word* arguments) override {
    const HoldingGil gil;
    try {
      const nb::object result =
          call.function == "caught"
              ? take_exception(run)
              : objects_.attr("call")(call.function, Export(objects_, *this).all(call.arguments, arguments));
      Survey survey(objects_);
      if (call.result.form == jit::Layout::Form::array) {
        const jit::Layout& layout = survey.head_of(result).layout;
        if (!are_alike(layout, call.result))
          fail(ErrorKind::unsupported, call.function,
               " gave a result of another dtype or rank than was foreseen");
      }
      Import(survey, run).all(call.result, result, run.words);
      return true;
    } catch (const nb::python_error& error) {
      run.fault = jit::passed_on;
      run.exception = keep_alive(error.value());
      return false;
    }
  }

 private:
  nb::handle objects_;
};

/// A program, with all that its capture rested on.
class Capture {
 public:
  Capture(std::shared_ptr<jit::Function> function, Observations observations, nb::object objects)
      : function_(std::move(function)), observations_(std::move(observations)), objects_(std::move(objects)) {
    observations_.finish();
  }

  /// What `action` gives for the kernel, or `missing` if this capture does not hold.
  template <class Action>
  nb::object with_kernel(const nb::list& roots, const nb::list& data, const Action& action) const {
    std::vector<nb::object> values;
    for (const nb::handle value : data) values.push_back(nb::borrow(value));
    formula::Captures unused;
    if (!observations_.hold_for(std::vector<nb::handle>(roots.begin(), roots.end()), unused, &values))
      return nb::borrow(Observations::missing());
    Survey survey(objects_);
    const jit::Layout arguments = survey.arguments(values);
    jit::Kernel* kernel = nullptr;
    try {
      kernel = &function_->kernel_for(survey.sites, arguments, !survey.gpu_arrays.empty());
    } catch (const Error& error) {
      const std::string message =
          concat(error.what(), survey.unsupported.empty() ? "" : "\n", survey.unsupported);
      nb::object refusal = objects_.attr("refusal")(decoded(message));
      PyErr_SetObject(refusal.type().ptr(), refusal.ptr());
      throw nb::python_error();
    }
    nb::list all;
    for (const nb::object& value : values) all.append(value);
    return action(*kernel, survey, nb::tuple(all));
  }

  nb::object call(const nb::list& roots, const nb::list& data) const {
    return with_kernel(roots, data, [&](jit::Kernel& kernel, Survey& survey, const nb::tuple& arguments) {
      const jit::Manifest& manifest = kernel.manifest();
      PythonSession session(manifest, objects_);
      jit::Run run(session, manifest.draws_numbers ? nb::cast<std::uint64_t>(objects_.attr("seed")()) : 0, 0);
      manifest.has_gpu ? Import(survey, run).all_with_gpu(manifest.arguments, arguments, run.words)
                       : Import(survey, run).all(manifest.arguments, arguments, run.words);
      const bool succeeded = [&] {
        const WorkScope work;
        return kernel(run);
      }();
      const nb::object exception = succeeded ? nb::object() : session.take_exception(run);
      Export results(objects_, session, &survey);
      results.write_back(run);
      kernel.report_float_errors(session, report_in_python);
      if (succeeded) return results.all(manifest.result, run.words);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
      throw nb::python_error();
    });
  }

  nb::object inspect(const nb::list& roots, const nb::list& data) const {
    return with_kernel(roots, data, [&](jit::Kernel& kernel, Survey&, const nb::tuple&) -> nb::object {
      nb::list loops;
      for (const jit::LoopReport& loop : kernel.loops())
        loops.append(nb::make_tuple(loop.file, loop.line, loop.is_users, loop.on_threads, loop.on_lanes,
                                    loop.reason, loop.on_gpu, loop.gpu_obstacle));
      return nb::make_tuple(kernel.source(), kernel.gpu_source(), loops, kernel.manifest().draws_numbers,
                            kernel.manifest().has_gpu, kernel.launches());
    });
  }

 private:
  std::shared_ptr<jit::Function> function_;
  Observations observations_;
  nb::object objects_;
};

const Bindings jit_bindings("jit", [](nb::module_& module) {
  nb::class_<jit::Function>(module, "Function")
      .def("__init__", [](jit::Function* self, nb::handle entry, nb::handle definitions) {
        formula::Program program{formula_node(entry), {}, {}};
        for (const nb::handle definition : definitions)
          program.definitions.push_back(formula_node(definition));
        new (self) jit::Function(std::move(program));
      });
  nb::class_<Capture>(module, "Capture")
      .def(nb::init<std::shared_ptr<jit::Function>, Observations, nb::object>())
      .def("call", &Capture::call)
      .def("inspect", &Capture::inspect);
});

}  // namespace
}  // namespace hotloop::python
