hotloop_add_tests(tools KERNELS public_calls_test.cpp)
