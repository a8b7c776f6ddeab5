#pragma once

// All that differs between the Kokkos releases from 3.4.01 to 5.x, as far as hotloop is concerned.
#include <Kokkos_Core.hpp>

#include "hotloop/kokkos_ext/runtime.hpp"

namespace hotloop {

// Names a stretch of host code in a profile. Kokkos has its own from 4.1.
class Region {
 public:
  explicit Region(const char* name) : active_(Kokkos::Profiling::profileLibraryLoaded()) {
    if (active_) Kokkos::Profiling::pushRegion(name);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() {
    if (active_) Kokkos::Profiling::popRegion();
  }

 private:
  bool active_;
};

namespace detail {

inline void start_kokkos(const Settings& settings) {
#if KOKKOS_VERSION >= 30700
  Kokkos::InitializationSettings arguments;
  arguments.set_disable_warnings(true);
  if (settings.threads > 0) arguments.set_num_threads(settings.threads);
  if (settings.device >= 0) arguments.set_device_id(settings.device);
#else
  Kokkos::InitArguments arguments;
  arguments.disable_warnings = true;
  if (settings.threads > 0) arguments.num_threads = settings.threads;
  arguments.device_id = settings.device;
#endif
  Kokkos::initialize(arguments);
}

// Before 3.7 the OpenMP instance is a thread-local of the thread that started Kokkos, and launches from
// any other run on one core. Under the library lock it is safe to lend it to the calling thread.
inline void adopt_calling_thread() {
#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 30700
  static Kokkos::Impl::OpenMPExec* instance = nullptr;
  if (Kokkos::Impl::t_openmp_instance != nullptr) {
    instance = Kokkos::Impl::t_openmp_instance;
  } else if (omp_in_parallel() == 0) {
    Kokkos::Impl::t_openmp_instance = instance;
  }
#endif
}

}  // namespace detail
}  // namespace hotloop
