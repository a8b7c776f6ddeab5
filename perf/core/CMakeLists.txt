hotloop_add_benchmarks(core SOURCES lane_math_perf.cpp)
