#include "hotloop/neat/population.hpp"

#include "hotloop/core/error.hpp"
#include "hotloop/neat/detail/program.hpp"

namespace hotloop::neat {

Population::Population(std::vector<Network> networks)
    : networks_(std::make_shared<const std::vector<Network>>(std::move(networks))) {
  require(!networks_->empty(), "a population needs at least one network");
  program_ = std::make_shared<const detail::Program>(*networks_);
}

std::int64_t Population::size() const { return std::ssize(program_->routines); }
std::int64_t Population::inputs() const { return program_->inputs; }
std::int64_t Population::outputs() const { return program_->outputs; }
bool Population::recurrent() const { return program_->recurrent; }
std::int64_t Population::nodes() const { return program_->nodes; }
std::int64_t Population::links() const { return program_->links; }

}  // namespace hotloop::neat
