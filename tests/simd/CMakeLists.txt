hotloop_add_tests(simd SOURCES lane_math_test.cpp lanes_test.cpp)
