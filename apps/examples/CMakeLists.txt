hotloop_add_program(neat_winner SOURCES neat_winner.cpp)
