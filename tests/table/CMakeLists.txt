hotloop_add_tests(table SOURCES fast_paths_test.cpp table_test.cpp)
