hotloop_add_tests(neat
  SOURCES activate_test.cpp loss_test.cpp oracle_test.cpp reader_test.cpp squash_test.cpp
  KERNELS custom_test.cpp node_test.cpp)
