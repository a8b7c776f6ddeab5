#include "command.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::app {
namespace {

void print_info(const Context& context) {
  const Info found = info();
#ifdef HOTLOOP_HAS_NETCDF
  constexpr bool netcdf = true;
#else
  constexpr bool netcdf = false;
#endif
  const std::string json = io::json_text({
      {"version", found.version},
      {"kokkos_version", found.kokkos_version},
      {"backend", found.backend},
      {"threads", found.threads},
      {"isa", found.isa},
      {"vector_bits", found.vector_bits},
      {"device", found.device.empty() ? io::OrderedJson() : io::OrderedJson(found.device)},
      {"netcdf", netcdf},
      {"mpi", mpi::is_built_in()},
  });
  context.deliver(json, concat("hotloop   ", found.version,                                       //
                               "\nback end  ", found.backend, " (Kokkos ", found.kokkos_version,  //
                               ")\nthreads   ", found.threads,                                    //
                               "\nvectors   ", found.vector_bits, " bits (", found.isa,           //
                               ")\nGPU       ", found.device.empty() ? "none" : found.device,     //
                               "\nNetCDF    ", netcdf ? "yes" : "no",                             //
                               "\nMPI       ", mpi::is_built_in() ? "yes" : "no", "\n"));
}

Action define_info(Command& command) {
  command.example("hotloop info --json");
  return print_info;
}

const Registration info_registration("info", "Show the back end, threads, vector width and GPU", define_info);

}  // namespace
}  // namespace hotloop::app
