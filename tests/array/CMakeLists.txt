hotloop_add_tests(array KERNELS patterns_test.cpp)
