hotloop_add_tests(kokkos_ext SOURCES block_cache_test.cpp cpu_share_test.cpp staging_test.cpp KERNELS launch_test.cpp)
