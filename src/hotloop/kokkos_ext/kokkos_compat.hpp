#pragma once

// All that differs between the Kokkos releases from 3.4.01 to 5.x, as far as hotloop is concerned.
#include <Kokkos_Core.hpp>
#include <map>
#include <memory>
#include <utility>

#include "hotloop/kokkos_ext/runtime.hpp"

#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 30500
// 3.4 lets only the members of Kokkos::OpenMP make an instance, so this specialises one to do so.
template <>
inline void Kokkos::OpenMP::partition_master(Kokkos::Impl::OpenMPExec** const& made, int /*one*/,
                                             int threads) {
  *made = new Impl::OpenMPExec(threads);
  (*made)->resize_thread_data(64, 64, 0, 0);
}
#endif

namespace hotloop::detail {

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

// In 4.x with deprecated code, concurrency() is static, and describes the default instance unless given one.
template <class Exec>
int threads_of(const Exec& exec) {
  if constexpr (requires { Exec::concurrency(exec); }) {
    return Exec::concurrency(exec);
  } else {
    return exec.concurrency();
  }
}

inline constexpr bool can_choose_threads = KOKKOS_VERSION < 30500 || KOKKOS_VERSION >= 40000;

// Calls launch(an instance of `threads` threads), under the library lock. Kokkos wakes all the threads of an
// instance however short the range, and they then spin. From 3.5 to 3.7 there is only the whole instance.
template <class Exec, class Launch>
void with_threads(const Exec& exec, int threads, const Launch& launch) {
  if (threads == threads_of(exec)) return launch(exec);
#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION >= 40000
  static auto& instances = *new std::map<int, Exec>;
  if (instances.empty()) Kokkos::push_finalize_hook([] { instances.clear(); });
  launch(instances.try_emplace(threads, threads).first->second);
#elif defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 30500
  static auto& instances = *new std::map<int, Kokkos::Impl::OpenMPExec*>;
  auto*& instance = instances[threads];
  if (instance == nullptr) Exec::partition_master(&instance, 1, threads);
  const auto restore = [](Kokkos::Impl::OpenMPExec* whole) { Kokkos::Impl::t_openmp_instance = whole; };
  const std::unique_ptr<Kokkos::Impl::OpenMPExec, decltype(restore)> whole(
      std::exchange(Kokkos::Impl::t_openmp_instance, instance), restore);
  launch(exec);
#else
  launch(exec);
#endif
}

inline bool in_parallel_region() {
#ifdef KOKKOS_ENABLE_OPENMP
  return omp_in_parallel() != 0;
#else
  return false;
#endif
}

}  // namespace hotloop::detail
