hotloop_add_module(crop SOURCES options.cpp units.cpp KERNELS crop.cpp)
