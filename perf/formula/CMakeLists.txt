hotloop_add_benchmarks(formula SOURCES formula_perf.cpp)
