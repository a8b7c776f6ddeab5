find_package(benchmark REQUIRED)

add_library(perf_support INTERFACE)
target_include_directories(perf_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perf_support INTERFACE benchmark::benchmark)

hotloop_add_program(hotloop_perf SOURCES support/main.cpp support/measure.cpp KERNELS support/limits.cpp
                    LINK perf_support)

# Adds a module's benchmarks to hotloop_perf. It takes SOURCES and KERNELS as a module does.
function(hotloop_add_benchmarks module)
  hotloop_add_to(hotloop_perf ${module}_perf ${ARGN} LINK perf_support)
endfunction()

hotloop_add_folders(simd array crop neat factorize slope formula table)
