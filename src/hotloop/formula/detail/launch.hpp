#pragma once

#include <csignal>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::formula::detail {

// The first fault is kept as one number, so that the lowest element wins whichever thread finds it.
inline constexpr int fault_bits = 16;
inline constexpr std::int64_t no_fault = INT64_MAX;

// The status of a call is its first fault, and then a flag for each of the three errors of each Site.
HOTLOOP_FUNCTION constexpr int status_word(int site, int error) { return 1 + 3 * site + error; }

/// What the library hands to a compiled function.
struct Launch {
  const Executor* executor = nullptr;
  Arrays initial;
  Arrays inputs;  // those that vary
  Arrays outputs;
  Arrays finals;                      // the state after the last step, if it is wanted
  std::vector<std::int64_t> numbers;  // knowns and the other inputs, as words; then the loans' addresses
  Shape axes;
  const std::int64_t* tables = nullptr;
  std::int64_t* status = nullptr;
  const volatile std::sig_atomic_t* interrupted = nullptr;
  bool may_give_up = false;
};

using Entry = void(const Launch&);

}  // namespace hotloop::formula::detail
