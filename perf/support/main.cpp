#include <cstdlib>
#include <string_view>

#include "support/measure.hpp"

int main(int argc, char** argv) {
  const auto is_host_flag = [](const char* argument) { return std::string_view(argument) == "--host"; };
  const auto kept = static_cast<int>(std::remove_if(argv, argv + argc, is_host_flag) - argv);
  if (std::exchange(argc, kept) != kept) hotloop::perf::use_host();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const hotloop::Info info = hotloop::info();
  benchmark::AddCustomContext("hotloop", hotloop::concat(info.version, ' ', info.backend, ' ', info.isa));
  benchmark::AddCustomContext("kokkos", info.kokkos_version);
  benchmark::AddCustomContext("threads", std::to_string(info.threads));
  benchmark::AddCustomContext("device", hotloop::perf::executor().is_device() ? info.device : "host");
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return hotloop::perf::all_checks_passed() ? EXIT_SUCCESS : EXIT_FAILURE;
}
