hotloop_add_tests(array SOURCES reductions_test.cpp sums_test.cpp KERNELS groups_test.cpp patterns_test.cpp)
