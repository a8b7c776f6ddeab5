hotloop_add_program(neat_winner SOURCES neat_winner.cpp)
hotloop_add_program(own_functor KERNELS own_functor.cpp)
