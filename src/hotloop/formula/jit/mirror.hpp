#pragma once

#include "hotloop/core/array.hpp"
#include "hotloop/formula/jit/layout.hpp"

namespace hotloop::formula::jit {

/// Some bytes with a place in the host's memory and one in the GPU's, of which at least one is up to date.
struct Mirror {
  enum class Home : std::uint8_t { none, host, gpu };  // of the caller's arrays among them

  Word host = 0;
  Word gpu = 0;  // none until it is needed
  Word bytes = 0;
  bool is_on_host = true;
  bool is_on_gpu = false;
  Home home = Home::none;
  std::shared_ptr<void> room{};  // the place that is not the caller's
  Arrays writable{};             // the caller's; what lies between their elements is not ours to write

  [[nodiscard]] Word shift() const { return gpu - host; }
};

}  // namespace hotloop::formula::jit
