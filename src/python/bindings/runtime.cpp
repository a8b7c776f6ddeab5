// Where and how a call runs: its executor, the GIL, Ctrl-C and progress.
#include <nanobind/stl/pair.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <exception>
#include <utility>

#include "bindings.hpp"

namespace hotloop::python {
namespace {

thread_local PyObject* progress_listener = nullptr;  // borrowed from the `with` block that set it
thread_local int python_thread_limit = 0;
thread_local bool gpu_work_pending = false;

// Before 3.14, Python ends a daemon thread that wants the GIL during exit by unwinding its stack, which
// aborts the process at the first noexcept frame. Waiting for the exit instead is what 3.14 does.
template <class Acquire>
auto acquire_gil_or_wait_for_exit(const Acquire& acquire) noexcept {
  try {
    return acquire();
  } catch (...) {
    for (;;) pause();
  }
}

void tell_python(const Progress& progress) {
  // Only the main thread handles signals, so others need not queue for the GIL.
  if (progress_listener == nullptr && syscall(SYS_gettid) != getpid()) return;
  const HoldingGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (progress_listener != nullptr)
    nb::handle{progress_listener}(progress.task, progress.fraction, progress.note);
}

nb::dict info_as_dict() {
  const Info about = [] {
    const WorkScope starting_may_take_a_while;
    return info();
  }();
  nb::dict result;
  result["version"] = about.version;
  result["kokkos_version"] = about.kokkos_version;
  result["backend"] = about.backend;
  result["isa"] = about.isa;
  result["threads"] = python_thread_limit > 0 ? std::min(about.threads, python_thread_limit) : about.threads;
  result["vector_bits"] = about.vector_bits;
  result["device"] = about.device.empty() ? nb::none() : nb::cast(about.device);
  return result;
}

const Bindings runtime_bindings("runtime", [](nb::module_& module) {
  set_default_settings({.shares_kokkos = false});
  module.attr("version") = HOTLOOP_VERSION;
  module.attr("has_gpu") = has_device();
  module.def("info", info_as_dict);
  module.def(
      "gpu_and_stream",
      [] {
        const Executor refuses_after_fork = Executor::device();
        return std::pair(device_ordinal(), device_stream());
      },
      Work());
  module.def("exchange_thread_limit",
             [](int threads) { return std::exchange(python_thread_limit, threads); });
  module.def(
      "exchange_listener",
      [](nb::handle listener) {
        PyObject* outer = std::exchange(progress_listener, listener.is_none() ? nullptr : listener.ptr());
        return nb::borrow(outer == nullptr ? Py_None : outer);
      },
      "listener"_a.none());
});

}  // namespace

HoldingGil::HoldingGil()
    : state_(acquire_gil_or_wait_for_exit([] {
        // Once Python has ended it would crash here. Until then a thread still has its state.
        while (PyGILState_GetThisThreadState() == nullptr && Py_IsInitialized() == 0) pause();
        return PyGILState_Ensure();
      })) {}

WorkScope::WorkScope()
    : progress_(tell_python), thread_(PyEval_SaveThread()), exceptions_(std::uncaught_exceptions()) {}

WorkScope::~WorkScope() noexcept(false) {
  std::exception_ptr failure;
  try {
    if (std::exchange(gpu_work_pending, false)) Executor::device().fence();
  } catch (...) {
    failure = std::current_exception();
  }
  acquire_gil_or_wait_for_exit([this] { PyEval_RestoreThread(thread_); });
  if (failure && std::uncaught_exceptions() == exceptions_) std::rethrow_exception(failure);
}

std::shared_ptr<void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* pointer) {
            if (!nb::is_alive()) return;
            const HoldingGil gil;
            Py_DECREF(pointer);
          }};
}

Executor host_executor() { return Executor::host(python_thread_limit); }

bool convert(nb::handle source, Executor& executor) {
  std::string_view device;
  if (!nb::try_cast(source, device) || (device != "cpu" && device != "cuda")) return false;
  executor = device == "cuda" ? Executor::device() : host_executor();
  gpu_work_pending |= executor.is_device();
  return true;
}

}  // namespace hotloop::python
