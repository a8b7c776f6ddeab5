#include <iostream>
#include <numeric>

#include "hotloop/core/error.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::mpi {
namespace {

void check_shares_gather_in_order() {
  for (const Index count : {0, 1, 2, 1001}) {
    const Range mine = share_of(count, 8);
    std::vector<Index> part(mine.size());
    std::iota(part.begin(), part.end(), mine.begin);
    std::vector<Index> whole(count);
    std::iota(whole.begin(), whole.end(), 0);
    require(all_gather<Index>(part) == whole, "all_gather of ", count);
    require(gather<Index>(part) == (is_root() ? whole : std::vector<Index>{}), "gather of ", count);
  }
}

void check_ring_and_broadcast() {
  const std::vector<int> mine(100000, rank());
  std::vector<int> received(mine.size());
  exchange(std::as_bytes(std::span(mine)), (rank() + size() - 1) % size(),
           std::as_writable_bytes(std::span(received)), (rank() + 1) % size());
  require(received.back() == (rank() + 1) % size(), "exchange");
  broadcast(std::as_writable_bytes(std::span(received)), size() - 1);
  require(received.front() == 0, "broadcast");
  std::vector<std::int64_t> counts{1, rank()};
  add(counts);
  require(counts[0] == size() && 2 * counts[1] == counts[0] * (size() - 1), "add");
}

}  // namespace
}  // namespace hotloop::mpi

int main() {
  using namespace hotloop;
  try {
    mpi::run([] { mpi::is_root() ? mpi::barrier() : void(); });
    if (mpi::size() > 1) return 1;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("different work") == std::string_view::npos) return 1;
  }
  try {
    mpi::run([] {
      mpi::check_shares_gather_in_order();
      mpi::check_ring_and_broadcast();
      if (mpi::rank() == mpi::size() - 1) fail(ErrorKind::io, "one rank's bad input");
      mpi::check_ring_and_broadcast();
    });
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io && std::string_view(error.what()) == "one rank's bad input") return 0;
    std::cerr << error.what() << '\n';
  }
  return 1;
}
