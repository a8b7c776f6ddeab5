hotloop_add_benchmarks(array SOURCES reductions_perf.cpp KERNELS patterns_perf.cpp)
