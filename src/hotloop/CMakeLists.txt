hotloop_add_folders(core kokkos_ext array crop neat factorize slope formula io mpi)
