#pragma once

// Binds a module of the library. Every .cpp file in this folder is compiled, and needs no other listing:
//
//   #include "bindings.hpp"
//
//   namespace hotloop::python {
//   namespace {
//   const Bindings crop_bindings("crop", [](nb::module_& module) {  // native.crop in Python
//     module.def("develop", [](const Executor& executor, const Array& tmean, const Array& index, int axis) {
//       crop::develop(executor, tmean, index, {.axis = axis});
//     }, Work());
//   });
//   }
//   }
//
// These convert both ways, and an Error becomes the Python exception of its kind:
//
//   Array      a NumPy array or a DeviceArray, sharing its memory and keeping it alive; None is Array()
//   Executor   "cpu" or "cuda" (arguments only)
//   DType      a numpy.dtype
//   Shape      a tuple of integers
//
// The bindings are private and strict. What users pass goes through `Call` in hotloop/_arrays.py first,
// or through `borrow_plain`.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <optional>

#include "hotloop/core/array.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::python {

namespace nb = nanobind;
using namespace nb::literals;

// Has `define` fill the submodule `name` when the extension is imported.
struct Bindings {
  Bindings(const char* name, void (*define)(nb::module_&)) noexcept;
};

// While this lives the GIL is released, Ctrl-C cancels the thread's work and `hotloop.progress` hears of it.
// It ends by waiting for the GPU, so that results are ready on every stream.
class WorkScope {
 public:
  WorkScope();
  WorkScope(const WorkScope&) = delete;
  WorkScope& operator=(const WorkScope&) = delete;
  ~WorkScope() noexcept(false);

 private:
  ProgressScope progress_;
  PyThreadState* thread_;
  int exceptions_;
};

// Takes the GIL from inside such work. A daemon thread that outlives Python waits here for the exit.
class HoldingGil {
 public:
  HoldingGil();
  HoldingGil(const HoldingGil&) = delete;
  HoldingGil& operator=(const HoldingGil&) = delete;
  ~HoldingGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Runs a whole bound function in a WorkScope. Its parameters and result must not be Python objects.
using Work = nb::call_guard<WorkScope>;

// Shares the ownership of `object` with C++ code, which may let go on any thread.
std::shared_ptr<void> keep_alive(nb::handle object);

bool convert(nb::handle source, Array& array);
bool convert(nb::handle source, DType& dtype);
bool convert(nb::handle source, Executor& executor);
bool convert(nb::handle source, Shape& shape);
nb::object to_python(const Array& array);
nb::object to_python(DType dtype);
nb::object to_python(const Shape& shape);

// For short calls, which cannot afford `Call`. The commonest arguments are *plain*: a NumPy array that
// kernels read as it is, a number, or a list of floats or of ints. The array must not outlive `source`.
// With `any_true_byte`, bools may be any bytes, as the reductions allow.
bool borrow_plain(nb::handle source, Array& array, bool any_true_byte = false);
bool borrow_output(nb::handle source, Array& array);
// A NumPy scalar if the array has rank 0.
nb::object to_array_or_scalar(const Array& array);
// What "cpu" converts to.
Executor host_executor();

// Returns body(a host executor), run in a WorkScope unless it is brief. Letting go of the GIL would then
// take a good part of the time, and getting it back from a busy thread takes milliseconds.
template <class Body>
auto on_host(bool is_brief, const Body& body) {
  std::optional<WorkScope> work;
  if (!is_brief) work.emplace();
  return body(is_brief ? Executor::host(1) : host_executor());
}

// As NumPy takes them: an integer; or None, one or a sequence.
Index axis_from(nb::handle axis);
std::optional<Shape> axes_from(nb::handle axis);

// Whether the two NumPy arrays have the same type, shape and bytes.
bool have_same_contents(nb::handle array, nb::handle contiguous);

// Raises the exception that is being handled as a Python one.
void raise_in_python() noexcept;

template <class T>
struct Caster {
  using Value = T;
  template <class Parameter>
  using Cast = nb::detail::movable_cast_t<Parameter>;
  static constexpr auto Name = nb::detail::const_name("object");
  template <class Parameter>
  static constexpr bool can_cast() {
    return true;
  }

  T value = T();
  explicit operator T*() { return &value; }
  explicit operator T&() { return value; }
  explicit operator T&&() { return std::move(value); }

  bool from_python(nb::handle source, std::uint32_t /*flags*/, nb::detail::cleanup_list*) noexcept try {
    return convert(source, value);
  } catch (...) {
    return false;
  }

  static nb::handle from_cpp(const T& source, nb::rv_policy, nb::detail::cleanup_list*) noexcept try {
    return to_python(source).release();
  } catch (...) {
    raise_in_python();
    return {};
  }
};

}  // namespace hotloop::python

namespace nanobind::detail {
template <>
struct type_caster<hotloop::Array> : hotloop::python::Caster<hotloop::Array> {};
template <>
struct type_caster<hotloop::DType> : hotloop::python::Caster<hotloop::DType> {};
template <>
struct type_caster<hotloop::Executor> : hotloop::python::Caster<hotloop::Executor> {};
template <>
struct type_caster<hotloop::Shape> : hotloop::python::Caster<hotloop::Shape> {};
template <>
struct has_arg_defaults<hotloop::Array> : std::true_type {};  // lets None through
}  // namespace nanobind::detail
