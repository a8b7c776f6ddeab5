#pragma once

#include "hotloop/core/array.hpp"
#include "hotloop/core/executor.hpp"

namespace hotloop::detail {

// How a kernel tells the host that it met something wrong. Every thread that writes it writes 1.
class Flag {
 public:
  Flag(Memory memory, bool wanted) {
    if (wanted && memory == Memory::device) on_device_ = Array::zeros(DType::int32, {}, memory);
  }
  Flag(const Flag&) = delete;
  Flag& operator=(const Flag&) = delete;

  [[nodiscard]] int* address() { return on_device_ ? static_cast<int*>(on_device_.raw()) : &value_; }
  // Waits for the device.
  [[nodiscard]] bool is_set() {
    if (on_device_) copy_bytes(&value_, Memory::host, on_device_.raw(), Memory::device, sizeof(value_));
    return value_ != 0;
  }

 private:
  int value_ = 0;
  Array on_device_;
};

}  // namespace hotloop::detail
