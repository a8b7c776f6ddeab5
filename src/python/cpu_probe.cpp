// Tells the loader what the CPU can run. Compiled for the oldest CPU and linked to nothing of hotloop's.
// It asks the processor itself, as /proc/cpuinfo describes the host of an emulator or of Valgrind.

#include <Python.h>

namespace {

// The x86-64 psABI level, 1 to 4. Every other processor has one variant, at level 1.
PyObject* level(PyObject* /*module*/, PyObject* /*arguments*/) {
#if defined(__x86_64__)
  const auto all = [](auto... supported) { return (... && (supported != 0)); };
  const bool v2 = all(__builtin_cpu_supports("sse4.2"), __builtin_cpu_supports("popcnt"));
  const bool v3 = all(v2, __builtin_cpu_supports("avx2"), __builtin_cpu_supports("fma"),
                      __builtin_cpu_supports("bmi"), __builtin_cpu_supports("bmi2"));
  const bool v4 = all(v3, __builtin_cpu_supports("avx512f"), __builtin_cpu_supports("avx512bw"),
                      __builtin_cpu_supports("avx512cd"), __builtin_cpu_supports("avx512dq"),
                      __builtin_cpu_supports("avx512vl"));
  return PyLong_FromLong(1L + long{v2} + long{v3} + long{v4});
#else
  return PyLong_FromLong(1);
#endif
}

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  static PyMethodDef methods[] = {{"level", level, METH_NOARGS, nullptr}, {}};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, methods, {}, {}, {}, {}};
  return PyModuleDef_Init(&module);
}
