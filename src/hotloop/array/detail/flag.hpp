#pragma once

#include "hotloop/core/error.hpp"
#include "hotloop/kokkos_ext/device.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::detail {

// How a kernel tells the host that it met something wrong. Every thread that writes it writes 1.
// A GPU writes straight to the host, so that a call that goes well copies nothing.
class Flag {
 public:
  Flag() = default;
  Flag(const Flag&) = delete;
  Flag& operator=(const Flag&) = delete;

  [[nodiscard]] int* address_in(Memory memory) {
    if (memory == Memory::host) return &value_;
    if (!pinned_) {
      pinned_ = std::static_pointer_cast<int>(borrow_pinned(sizeof(int)));
      if (!pinned_) fail(ErrorKind::out_of_memory, "out of page-locked memory for the GPU");
      *pinned_ = 0;
    }
    return pinned_.get();
  }
  // Waits for the device.
  [[nodiscard]] bool is_set() const {
    if (!pinned_) return value_ != 0;
    current_executor(Memory::device).fence();
    return *pinned_ != 0;
  }

 private:
  int value_ = 0;
  std::shared_ptr<int> pinned_;
};

}  // namespace hotloop::detail
