hotloop_add_module(core SOURCES array.cpp error.cpp huge_pages.cpp progress.cpp shape.cpp toolchain.cpp)
