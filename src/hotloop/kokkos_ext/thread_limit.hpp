#pragma once

#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::detail {

// Limits the threads of the launches that this thread makes while it lives. 0 changes nothing.
class ThreadLimitScope {
 public:
  explicit ThreadLimitScope(int threads) : call_(Executor::host(threads)) {}

 private:
  CallScope call_;
};

}  // namespace hotloop::detail
