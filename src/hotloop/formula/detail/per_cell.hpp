#pragma once

#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/detail/signature.hpp"

namespace hotloop::formula::detail {

/// In a running sum or a scan, moves the costly work that is the same at each step, such as 1 / z, to
/// Code::first_step.
void keep_per_cell(Code& code, const Signature& signature);

}  // namespace hotloop::formula::detail
