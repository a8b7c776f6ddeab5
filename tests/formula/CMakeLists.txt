hotloop_add_tests(formula SOURCES cache_test.cpp function_test.cpp operations_test.cpp parse_test.cpp)
