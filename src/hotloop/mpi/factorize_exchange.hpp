#pragma once

#include "hotloop/factorize/exchange.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::mpi {

// Given as factorize::Options::exchange, it spreads a fit over the ranks of the job.
class FactorizeExchange final : public factorize::Exchange {
 public:
  [[nodiscard]] int rank() const override { return mpi::rank(); }
  [[nodiscard]] int size() const override { return mpi::size(); }

  void pass(std::span<const std::byte> outgoing, int to, std::span<std::byte> incoming, int from) override {
    exchange(outgoing, to, incoming, from);
  }

  void add(std::span<std::int64_t> counts) override { mpi::add(counts); }

  void complete(std::span<std::byte> bytes, std::span<const std::int64_t> offsets) override {
    for (int holder = 0; holder < size(); ++holder) {
      broadcast(bytes.subspan(offsets[holder], offsets[holder + 1] - offsets[holder]), holder);
    }
  }
};

}  // namespace hotloop::mpi
