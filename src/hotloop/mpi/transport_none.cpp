// A build without MPI: there is one rank, which has nobody to talk to.
#include "hotloop/core/error.hpp"
#include "hotloop/mpi/transport.hpp"
#include "hotloop/mpi/world.hpp"

bool hotloop::mpi::is_built_in() { return false; }

namespace hotloop::mpi::transport {

Layout start() {
  if (launched_ranks() > 1) {
    fail(ErrorKind::unsupported, "started as ", launched_ranks(),
         " ranks, but this hotloop was built without MPI: configure it with -DHOTLOOP_MPI=ON", alone_advice);
  }
  return {};
}

void stop() {}
std::vector<std::int64_t> all_gather(std::int64_t mine) { return {mine}; }
void add(std::span<std::int64_t> /*counts*/) {}
void broadcast(std::span<std::byte> /*bytes*/, int /*from_rank*/) {}
void exchange(std::span<const std::byte> /*outgoing*/, int /*to_rank*/, std::span<std::byte> /*incoming*/,
              int /*from_rank*/) {}

}  // namespace hotloop::mpi::transport
