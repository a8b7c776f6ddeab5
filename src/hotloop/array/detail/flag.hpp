#pragma once

#include "hotloop/core/array.hpp"
#include "hotloop/core/executor.hpp"

namespace hotloop::detail {

// How a kernel tells the host that it met something wrong. Every thread that writes it writes 1.
class Flag {
 public:
  Flag() = default;
  Flag(const Flag&) = delete;
  Flag& operator=(const Flag&) = delete;

  [[nodiscard]] int* address_in(Memory memory) {
    if (memory == Memory::host) return &value_;
    if (!on_device_) on_device_ = Array::zeros(DType::int32, Shape(), memory);
    return on_device_.data<int>();
  }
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
