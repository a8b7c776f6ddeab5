hotloop_add_benchmarks(slope SOURCES slope_perf.cpp)
