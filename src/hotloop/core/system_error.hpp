#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "hotloop/core/error.hpp"

namespace hotloop::io::detail {

// Throws "cannot write out.npy: No space left on device".
[[noreturn]] inline void fail_system(std::string_view action, std::string_view name, int cause = errno) {
  fail(cause == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::io, action, " ", name, ": ",
       std::generic_category().message(cause));
}

}  // namespace hotloop::io::detail
