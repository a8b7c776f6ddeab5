#pragma once

#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::formula::detail {

struct Parameter {
  Type type = Type::real;
  bool varying = true;
  bool is_uint64 = false;
};

/// The code of a program for parameters of these types, without what no result needs, and with the
/// variables marked that can differ between lanes. Throws if the program cannot be compiled.
///
/// The first `carried` parameters take the results of an earlier call. They and the results are widened
/// until their types agree.
Code lower(const Program& program, std::vector<Parameter> parameters, std::size_t carried = 0);

}  // namespace hotloop::formula::detail
