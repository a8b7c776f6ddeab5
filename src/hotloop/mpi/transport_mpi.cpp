#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "hotloop/mpi/transport.hpp"
#include "hotloop/mpi/world.hpp"

bool hotloop::mpi::is_built_in() { return true; }

namespace hotloop::mpi::transport {
namespace {

// MPI counts are ints.
constexpr std::size_t piece_bytes = std::size_t{1} << 30;

// A copy of the world, so that a host program's own messages never meet ours.
MPI_Comm communicator = MPI_COMM_NULL;

int piece_at(std::size_t offset, std::size_t total) {
  return static_cast<int>(std::min(piece_bytes, total - offset));
}

}  // namespace

Layout start() {
  int running = 0;
  MPI_Initialized(&running);
  // Starting MPI in a lone process takes a good part of a second and serves nothing.
  if (running == 0 && launched_ranks() == 1) return {};
  if (running == 0) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    // Not sooner: once any rank exits with an error the launcher kills the rest, and it is this call that
    // holds them back until rank 0 has printed the cause.
    std::atexit([] { MPI_Finalize(); });
  }
  Layout layout;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  MPI_Comm_rank(communicator, &layout.rank);
  MPI_Comm_size(communicator, &layout.size);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &layout.node_rank);
  MPI_Comm_size(node, &layout.node_size);
  MPI_Comm_free(&node);
  return layout;
}

void stop() {
  if (communicator != MPI_COMM_NULL) MPI_Comm_free(&communicator);
}

std::vector<std::int64_t> all_gather(std::int64_t mine) {
  int ranks = 0;
  MPI_Comm_size(communicator, &ranks);
  std::vector<std::int64_t> values(ranks);
  MPI_Allgather(&mine, 1, MPI_INT64_T, values.data(), 1, MPI_INT64_T, communicator);
  return values;
}

void add(std::span<std::int64_t> counts) {
  for (std::size_t offset = 0; offset < counts.size(); offset += piece_bytes) {
    MPI_Allreduce(MPI_IN_PLACE, &counts[offset], piece_at(offset, counts.size()), MPI_INT64_T, MPI_SUM,
                  communicator);
  }
}

void broadcast(std::span<std::byte> bytes, int from_rank) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += piece_bytes) {
    MPI_Bcast(&bytes[offset], piece_at(offset, bytes.size()), MPI_BYTE, from_rank, communicator);
  }
}

void exchange(std::span<const std::byte> outgoing, int to_rank, std::span<std::byte> incoming,
              int from_rank) {
  std::vector<MPI_Request> requests;
  for (std::size_t offset = 0; from_rank >= 0 && offset < incoming.size(); offset += piece_bytes) {
    MPI_Irecv(&incoming[offset], piece_at(offset, incoming.size()), MPI_BYTE, from_rank, 0, communicator,
              &requests.emplace_back());
  }
  for (std::size_t offset = 0; to_rank >= 0 && offset < outgoing.size(); offset += piece_bytes) {
    MPI_Isend(&outgoing[offset], piece_at(offset, outgoing.size()), MPI_BYTE, to_rank, 0, communicator,
              &requests.emplace_back());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace hotloop::mpi::transport
