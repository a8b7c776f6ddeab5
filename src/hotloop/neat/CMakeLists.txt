hotloop_add_module(neat
  SOURCES neat.cpp network.cpp population.cpp detail/graph.cpp detail/job.cpp detail/program.cpp control.cpp
  KERNELS detail/kernel.cpp detail/pack.cpp)
hotloop_add_module(neat_evolution
  SOURCES config.cpp evolve.cpp genome.cpp detail/selection.cpp detail/variation.cpp)
