hotloop_add_benchmarks(crop SOURCES crop_perf.cpp KERNELS scalar_exp.cpp)
