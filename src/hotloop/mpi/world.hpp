#pragma once

// The ranks of an MPI job. Without a launcher, or in a build without MPI, there is one rank and every call
// here is trivial, so a job is written once for any number of ranks.
//
// All ranks make the same sequence of these calls. Any rank may throw at any time in between: the others
// then throw the same error from their next call, so that none waits for ever.
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "hotloop/core/dtype.hpp"
#include "hotloop/kokkos_ext/runtime.hpp"

namespace hotloop::mpi {

// Runs `job` on this rank, first starting MPI, until exit, if a launcher started the process and the
// program has not. If the job throws on any rank, all throw the error of the lowest such rank.
// rank() and size() keep their values afterwards, so that rank 0 alone can print it.
void run(const std::function<void()>& job);

// Ends an error that comes of running the command as a job.
inline constexpr std::string_view alone_advice = ". To run each process by itself, pass --alone";

bool is_built_in();
int rank();
int size();
inline bool is_root() { return rank() == 0; }

// This rank's part of its node: a GPU of its own, and its share of the cores unless OMP_NUM_THREADS is set.
Settings node_share();

struct Range {
  Index begin = 0;
  Index end = 0;
  [[nodiscard]] Index size() const { return end - begin; }
};

// The contiguous part of `count` items that falls to a rank, cut at multiples of `grain`. It may be empty.
Range share_of(Index count, Index grain = 1, int of_rank = rank());

void barrier();

using Bytes = std::vector<std::byte>;

namespace detail {
std::vector<Bytes> gather_bytes(std::span<const std::byte> mine, bool to_all);
}

// Overwrites `bytes`, which has the same length everywhere, with those of `from_rank`.
void broadcast(std::span<std::byte> bytes, int from_rank = 0);

// Sends to one rank while receiving from another, whose message has exactly the length of `incoming`.
// A rank of -1 means no message that way. Every rank calls it.
void exchange(std::span<const std::byte> outgoing, int to_rank, std::span<std::byte> incoming, int from_rank);

// Replaces each count with its sum over the ranks.
void add(std::span<std::int64_t> counts);

// Each rank's values, end to end in rank order: on the root alone, or on all ranks.
template <class T>
requires std::is_trivially_copyable_v<T> std::vector<T> gather(std::span<const T> mine, bool to_all = false) {
  std::vector<T> values;
  for (const Bytes& part : detail::gather_bytes(std::as_bytes(mine), to_all)) {
    if (part.empty()) continue;
    const std::size_t start = values.size();
    values.resize(start + part.size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data() + start), part.data(), part.size());
  }
  return values;
}

template <class T>
std::vector<T> all_gather(std::span<const T> mine) {
  return gather(mine, true);
}

}  // namespace hotloop::mpi
