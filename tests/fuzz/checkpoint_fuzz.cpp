#include "fuzz.hpp"
#include "hotloop/io/checkpoint.hpp"
#include "hotloop/neat/detail/selection.hpp"

// Whatever is read must breed a sound generation.
void hotloop::fuzz::try_input(const std::string& bytes) {
  const neat::Config config{.num_inputs = 2, .pop_size = 8, .species_elitism = 1, .elitism = 1};
  neat::Run run = io::parse_checkpoint(bytes, "fuzz", config);
  run.last = neat::detail::breed(config, run.seed, std::ssize(run.history) - 1, run.last);
  expect(std::ssize(run.last.genomes) == config.pop_size);
}
