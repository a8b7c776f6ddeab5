hotloop_add_folders(core kokkos_ext array crop neat factorize slope formula)

# GCC 12 sees overlapping copies in "literal" + std::string (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
hotloop_add_folders(table io plot weather mpi)
