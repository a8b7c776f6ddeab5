hotloop_add_tests(neat
  SOURCES activate_test.cpp evolve_test.cpp loss_test.cpp oracle_test.cpp reader_test.cpp squash_test.cpp
  KERNELS control_test.cpp custom_test.cpp node_test.cpp)
