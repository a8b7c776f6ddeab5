#pragma once

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::factorize::detail {

/// Calls body(execution space, a zero of the precision's type).
template <class Body>
decltype(auto) visit_typed(const Executor& executor, DType precision, const Body& body) {
  return visit(executor, [&](const auto& exec) {
    return visit_precision(precision, [&](auto zero) { return body(exec, zero); });
  });
}

}  // namespace hotloop::factorize::detail
