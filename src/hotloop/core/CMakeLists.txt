hotloop_add_module(core
  SOURCES array.cpp block_cache.cpp error.cpp huge_pages.cpp progress.cpp shape.cpp staging.cpp toolchain.cpp
  KERNELS array_copy.cpp device_link.cpp device_memory.cpp host_launch.cpp memory.cpp runtime.cpp
  DEFINE HOTLOOP_VERSION="${PROJECT_VERSION}" HOTLOOP_ISA="${HOTLOOP_ISA_NAME}")
