hotloop_add_module(kokkos_ext
  SOURCES block_cache.cpp cpu_share.cpp staging.cpp
  KERNELS array_copy.cpp call_scope.cpp cuda.cpp host_launch.cpp memory.cpp runtime.cpp
  DEFINE HOTLOOP_VERSION="${PROJECT_VERSION}" HOTLOOP_ISA="${HOTLOOP_ISA_NAME}")
