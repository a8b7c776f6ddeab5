#pragma once

// The few MPI calls that hotloop makes. With one rank none but `start` and `stop` is reached.
#include <cstdint>
#include <span>
#include <vector>

namespace hotloop::mpi::transport {

struct Layout {
  int rank = 0;
  int size = 1;
  int node_rank = 0;
  int node_size = 1;
};

Layout start();
void stop();

std::vector<std::int64_t> all_gather(std::int64_t mine);
void add(std::span<std::int64_t> counts);
void broadcast(std::span<std::byte> bytes, int from_rank);
void exchange(std::span<const std::byte> outgoing, int to_rank, std::span<std::byte> incoming, int from_rank);

// What the launcher's environment says, before MPI has started: 1 without a launcher, 0 if it gives no
// number.
int launched_ranks();

}  // namespace hotloop::mpi::transport
