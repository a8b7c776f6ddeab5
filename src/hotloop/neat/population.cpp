#include "hotloop/neat/population.hpp"

#include "hotloop/core/error.hpp"
#include "hotloop/neat/detail/program.hpp"

namespace hotloop::neat {
namespace {

const char* kind_of(const Network& network) { return network.recurrent ? "recurrent" : "feed-forward"; }

void check_alike(const Network& network, std::size_t position, const Network& first) {
  const auto refuse = [&](const auto&... parts) {
    fail(ErrorKind::invalid_argument, network_label(position, network.name), parts...);
  };
  if (network.recurrent != first.recurrent) {
    refuse(" is ", kind_of(network), ", but network 0 is ", kind_of(first));
  }
  if (network.input_keys.size() != first.input_keys.size()) {
    refuse(" has ", network.input_keys.size(), " input_keys, but network 0 has ", first.input_keys.size());
  }
  if (network.output_keys.size() != first.output_keys.size()) {
    refuse(" has ", network.output_keys.size(), " output_keys, but network 0 has ", first.output_keys.size());
  }
}

std::shared_ptr<const detail::Program> flatten(const std::vector<Network>& networks) {
  require(!networks.empty(), "a population needs at least one network");
  const Network& first = networks.front();
  auto program = std::make_shared<detail::Program>();
  program->recurrent = first.recurrent;
  program->inputs = static_cast<std::int32_t>(first.input_keys.size());
  program->outputs = static_cast<std::int32_t>(first.output_keys.size());
  for (std::size_t position = 0; position < networks.size(); ++position) {
    check_alike(networks[position], position, first);
    program->append(detail::express(networks[position], position));
  }
  return program;
}

}  // namespace

Population::Population(std::vector<Network> networks)
    : networks_(std::make_shared<const std::vector<Network>>(std::move(networks))),
      program_(flatten(*networks_)) {}

std::int64_t Population::size() const { return std::ssize(program_->routines); }
std::int64_t Population::inputs() const { return program_->inputs; }
std::int64_t Population::outputs() const { return program_->outputs; }
bool Population::recurrent() const { return program_->recurrent; }
std::int64_t Population::nodes() const { return std::ssize(program_->in_double.steps); }
std::int64_t Population::links() const { return std::ssize(program_->in_double.links); }

}  // namespace hotloop::neat
