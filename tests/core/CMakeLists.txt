hotloop_add_tests(core
  SOURCES array_test.cpp block_cache_test.cpp lane_math_test.cpp lanes_test.cpp staging_test.cpp
  KERNELS launch_test.cpp)
