#pragma once

#include "bindings.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/ndarrayobject.h>
// This one needs the types of the other.
#include <numpy/arrayscalars.h>

namespace hotloop::python {

/// Each source file has its own table of NumPy's functions, and must fill it before use.
static inline void import_numpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

/// Takes over a new reference, or throws the error that a null one stands for.
inline nb::object steal_or_throw(void* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

inline PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

}  // namespace hotloop::python
