hotloop_add_tests(core SOURCES array_test.cpp output_file_test.cpp)
