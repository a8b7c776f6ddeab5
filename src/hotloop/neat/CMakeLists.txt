hotloop_add_module(neat
  SOURCES neat.cpp network.cpp population.cpp detail/graph.cpp detail/program.cpp
  KERNELS detail/kernel.cpp detail/pack.cpp)
