hotloop_add_tests(plot SOURCES svg_test.cpp)
