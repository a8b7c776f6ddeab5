#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "hotloop/neat/network.hpp"

namespace hotloop::neat {
namespace detail {
struct Program;
}

/// Networks of any shapes, checked, pruned and compiled for evaluation. Immutable, and cheap to copy.
/// All must be feed-forward or all recurrent, with the same numbers of inputs and outputs.
class Population {
 public:
  explicit Population(std::vector<Network> networks);

  std::int64_t size() const;
  std::int64_t inputs() const;
  std::int64_t outputs() const;
  bool recurrent() const;

  /// The nodes and the links of all networks together, after pruning.
  std::int64_t nodes() const;
  std::int64_t links() const;

  /// The networks as they were given, before pruning.
  const std::vector<Network>& networks() const { return *networks_; }
  const detail::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const std::vector<Network>> networks_;
  std::shared_ptr<const detail::Program> program_;
};

}  // namespace hotloop::neat
