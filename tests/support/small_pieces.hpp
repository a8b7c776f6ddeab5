#pragma once

#include "hotloop/kokkos_ext/staging.hpp"

namespace hotloop::testing {

// While this lives, arrays that need a copy go in pieces however small they are.
class SmallPieces {
 public:
  SmallPieces() = default;
  SmallPieces(const SmallPieces&) = delete;
  SmallPieces& operator=(const SmallPieces&) = delete;
  ~SmallPieces() {
    detail::piece_bytes(Memory::host) = on_host_;
    detail::piece_bytes(Memory::device) = on_device_;
  }

 private:
  Index on_host_ = std::exchange(detail::piece_bytes(Memory::host), 5000);
  Index on_device_ = std::exchange(detail::piece_bytes(Memory::device), 5000);
};

}  // namespace hotloop::testing
