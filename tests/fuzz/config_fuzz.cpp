#include "fuzz.hpp"
#include "hotloop/io/neat_config.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  const std::string text = io::neat_config_text(io::parse_neat_config(bytes, "fuzz"));
  expect(accepts([&] { expect(io::neat_config_text(io::parse_neat_config(text, "fuzz")) == text); }));
}
