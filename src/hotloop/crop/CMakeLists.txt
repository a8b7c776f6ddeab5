hotloop_add_module(crop SOURCES detail/arguments.cpp options.cpp units.cpp KERNELS crop.cpp)
