// The extension module: gathers the bindings and translates errors.
#include <utility>
#include <vector>

#include "bindings.hpp"

namespace hotloop::python {
namespace {

auto& registered_bindings() {
  static std::vector<std::pair<const char*, void (*)(nb::module_&)>> bindings;
  return bindings;
}

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return PyExc_ValueError;
    case ErrorKind::wrong_type: return PyExc_TypeError;
    case ErrorKind::out_of_range: return PyExc_IndexError;
    case ErrorKind::overflow: return PyExc_OverflowError;
    case ErrorKind::zero_division: return PyExc_ZeroDivisionError;
    case ErrorKind::io: return PyExc_OSError;
    case ErrorKind::out_of_memory: return PyExc_MemoryError;
    case ErrorKind::unsupported: return PyExc_NotImplementedError;
    case ErrorKind::cancelled: return PyExc_KeyboardInterrupt;
    case ErrorKind::runtime: break;
  }
  return PyExc_RuntimeError;
}

// Messages quote files and their names, which need not be UTF-8; %s replaces such bytes.
void raise_error(const Error& error) { PyErr_Format(exception_type(error.kind()), "%s", error.what()); }

void translate_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise_error(error);
  }
}

}  // namespace

Bindings::Bindings(const char* name, void (*define)(nb::module_&)) noexcept {
  registered_bindings().emplace_back(name, define);
}

void raise_in_python() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    raise_error(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace hotloop::python

NB_MODULE(_core, module) {
  // Results that a daemon thread or another library holds at exit are no fault of the user's.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(hotloop::python::translate_error);
  for (const auto& [name, define] : hotloop::python::registered_bindings()) {
    nanobind::module_ submodule = module.def_submodule(name);
    define(submodule);
  }
}
