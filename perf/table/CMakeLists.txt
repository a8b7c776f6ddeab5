hotloop_add_benchmarks(table SOURCES table_perf.cpp)
