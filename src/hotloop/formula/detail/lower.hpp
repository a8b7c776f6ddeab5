#pragma once

#include "hotloop/formula/captures.hpp"
#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/detail/signature.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::formula::detail {

/// The code of a program, without what no result needs, and with the variables marked that can differ
/// between lanes. Throws if the program cannot be compiled.
///
/// The code depends on `captures` only through its guards, and not at all on `shapes`. Those are the inputs',
/// and serve to find out what a function does with an argument that it should have been given whole.
Code lower(const Program& program, const Signature& signature, const Captures& captures = {},
           const std::vector<Shape>& shapes = {});

}  // namespace hotloop::formula::detail
