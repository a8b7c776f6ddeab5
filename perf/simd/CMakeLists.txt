hotloop_add_benchmarks(simd SOURCES lane_math_perf.cpp)
