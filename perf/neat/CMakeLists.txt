hotloop_add_benchmarks(neat SOURCES neat_perf.cpp)
