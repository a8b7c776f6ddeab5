#pragma once

#include <csignal>

#include "hotloop/formula/formula.hpp"

namespace hotloop::formula::detail {

// The first fault is kept as one number, so that the lowest element wins whichever thread finds it.
inline constexpr int fault_bits = 16;
inline constexpr std::int64_t no_fault = INT64_MAX;

/// What the library hands to a compiled function.
struct Launch {
  const Executor* executor = nullptr;
  Arrays initial;
  Arrays inputs;  // those that vary
  Arrays outputs;
  Arrays finals;                      // the state after the last step, if it is wanted
  std::vector<std::int64_t> numbers;  // the other inputs, as integers or the bits of doubles; then loans
  Shape axes;
  const std::int64_t* tables = nullptr;
  std::int64_t* first_fault = nullptr;
  const volatile std::sig_atomic_t* interrupted = nullptr;
  bool may_give_up = false;
};

using Entry = void(const Launch&);

}  // namespace hotloop::formula::detail
