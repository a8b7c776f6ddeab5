hotloop_add_module(core SOURCES array.cpp error.cpp huge_pages.cpp progress.cpp shape.cpp toolchain.cpp)
hotloop_add_module(core_files SOURCES box.cpp input_file.cpp output_file.cpp text.cpp)
