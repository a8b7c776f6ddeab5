#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hotloop::factorize {

/// What processes that fit one model together need of each other. All of them call `fit` with the same
/// options, and with the same ratings unless those say `own_ratings`. All get the same model.
class Exchange {
 public:
  static constexpr int nobody = -1;

  virtual ~Exchange() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Sends to one process while receiving from another. Every process calls it; an idle one names `nobody`.
  virtual void pass(std::span<const std::byte> outgoing, int to, std::span<std::byte> incoming, int from) = 0;

  /// Replaces each count with its sum over the processes.
  virtual void add(std::span<std::int64_t> counts) = 0;

  /// Process r holds the bytes from `offsets[r]` to before `offsets[r + 1]`. Afterwards each holds all.
  virtual void complete(std::span<std::byte> bytes, std::span<const std::int64_t> offsets) = 0;
};

}  // namespace hotloop::factorize
