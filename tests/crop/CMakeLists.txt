hotloop_add_tests(crop SOURCES develop_test.cpp KERNELS rates_test.cpp)
