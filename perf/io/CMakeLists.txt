hotloop_add_benchmarks(io SOURCES io_perf.cpp)
