#pragma once

#include <cstdint>
#include <mutex>
#include <string>

namespace hotloop {

struct Settings {
  int threads = 0;  // 0: OMP_NUM_THREADS, or else the cores that the process may use and others leave free
  int device = -1;  // counted round the visible GPUs, so a rank within its node will do; -1: Kokkos chooses
  // False if the program makes no Kokkos launch of its own on the host. Kokkos then starts with one thread,
  // and hotloop adds the others when work needs them, which spares a short run milliseconds of spinning.
  bool shares_kokkos = true;
};

// Starts Kokkos, unless the program already has. The first piece of work does so by itself, so call this
// only to choose the settings. If Kokkos runs already, `threads` becomes the limit below.
void initialize(const Settings& settings = {});

// The settings for the start that the first piece of work makes.
void set_default_settings(const Settings& settings);

// Stops Kokkos if hotloop started it. This also happens at exit. No work can follow.
void finalize();

// Limits the threads of all later host work, up to the number that hotloop started with. 0 lifts the limit.
void set_thread_limit(int threads);

// Whether this variant was built for a GPU. It does not start Kokkos.
bool has_device();

// The GPU and the stream, as DLPack numbers it, of the call in progress or else of the default instance.
int device_ordinal();
std::intptr_t device_stream();

struct Info {
  std::string version;
  std::string kokkos_version;
  std::string backend;  // serial, openmp or cuda
  std::string isa;      // baseline, avx2 or avx512
  int threads = 1;
  int vector_bits = 0;
  std::string device;  // the GPU's name; empty without one
};

Info info();

// Kokkos wants one controlling thread. Launches take this lock by themselves; hold it around any direct
// call of Kokkos or Kokkos Kernels. It starts Kokkos if need be, and nests.
std::unique_lock<std::recursive_mutex> lock_kokkos();

}  // namespace hotloop
