hotloop_add_tests(array SOURCES reductions_test.cpp KERNELS patterns_test.cpp)
