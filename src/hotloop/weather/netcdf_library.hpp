#pragma once

// netcdf-c is loaded when the first NetCDF file is opened. Linking it would bring some fifty libraries, and
// 13 ms, into every run of the command, and keep a wheel's command from starting where netcdf-c is missing.
#include <netcdf.h>

#define HOTLOOP_NETCDF(function) \
  reinterpret_cast<decltype(&function)>(::hotloop::io::netcdf_symbol(#function))

namespace hotloop::io {

// Throws if the library or the function is missing.
void* netcdf_symbol(const char* name);

}  // namespace hotloop::io
