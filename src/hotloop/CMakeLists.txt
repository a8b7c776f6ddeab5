hotloop_add_folders(core array crop neat factorize slope formula io mpi)
