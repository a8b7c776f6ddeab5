// Runs a network that neat-python evolved and exported, with no Python:
//
//     neat_winner xor_winner.json 0 1
#include <iostream>
#include <string>
#include <vector>

#include "hotloop/io/networks.hpp"
#include "hotloop/neat/neat.hpp"

int main(int argc, char** argv) try {
  hotloop::require(argc >= 2, "usage: neat_winner NETWORK.json INPUT...");
  const hotloop::neat::Population winner(hotloop::io::read_networks(argv[1]));

  std::vector<double> row;
  for (int i = 2; i < argc; ++i) row.push_back(std::stod(argv[i]));
  const hotloop::Array inputs = hotloop::Array(row).with_new_axis(0);  // One row; any Kokkos View serves too.
  const auto outputs = hotloop::Array::empty(hotloop::DType::float64, output_shape(winner, inputs));

  activate(hotloop::Executor::host(), winner, inputs, outputs);
  for (const double output : outputs.span<const double>()) std::cout << output << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
