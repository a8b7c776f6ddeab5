hotloop_add_module(crop SOURCES crop.cpp options.cpp units.cpp KERNELS detail/kernels.cpp)
