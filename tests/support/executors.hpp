#pragma once

#include <gmock/gmock.h>

#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::testing {

// Every place where this variant can work. A test loops over them, so that a CUDA build tests its GPU.
inline std::vector<Executor> all_executors() {
  std::vector<Executor> executors{Executor::host()};
  if (has_device()) executors.push_back(Executor::device());
  return executors;
}

// EXPECT_THAT([&] { ... }, fails_with("part of the message"));
inline auto fails_with(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
}

}  // namespace hotloop::testing
