#include "hotloop/weather/netcdf_library.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <utility>

#include "hotloop/core/error.hpp"

namespace hotloop::io {
namespace {

void* load_netcdf() {
  // The build's own copy, or else that of any release from 4.7 on, as a wheel is built elsewhere.
  void* library = dlopen(HOTLOOP_NETCDF_LIBRARY, RTLD_LAZY);
  for (const char* name : {"libnetcdf.so.22", "libnetcdf.so.19", "libnetcdf.so.18", "libnetcdf.so.15"}) {
    if (library == nullptr) library = dlopen(name, RTLD_LAZY);
  }
  if (library == nullptr) {
    fail(ErrorKind::unsupported, "NetCDF files need netcdf-c (Debian: libnetcdf-dev): ", dlerror());
  }
  // HDF5 crashes in its own exit handler if a file could not be closed, as on a full disk.
  if (void* dont_clean_up = dlsym(library, "H5dont_atexit")) reinterpret_cast<int (*)()>(dont_clean_up)();
  return library;
}

// netcdf-c probes for attributes that may be absent, and silences HDF5's reports only on its first thread.
void silence_hdf5(void* library) {
  thread_local bool silenced = false;
  if (std::exchange(silenced, true)) return;
  using SetReporter = int (*)(std::int64_t stack, void* reporter, void* data);
  if (void* set_reporter = dlsym(library, "H5Eset_auto2"))
    reinterpret_cast<SetReporter>(set_reporter)(0, nullptr, nullptr);
}

}  // namespace

void* netcdf_symbol(const char* name) {
  static void* const library = load_netcdf();
  silence_hdf5(library);
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) fail(ErrorKind::unsupported, "this netcdf-c is too old: it lacks ", name);
  return symbol;
}

}  // namespace hotloop::io
