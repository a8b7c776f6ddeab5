#pragma once

#include <string_view>

#include "hotloop/formula/tree.hpp"

namespace hotloop::formula {

/// Reads a formula such as "maximum(0, 1/z/(1+exp(-x*(t-y))))".
///
/// It is a Python expression, or several joined by commas, after any number of "name = expression;".
/// Names that are neither assigned, called nor constants (pi, inf, nan) become the parameters, in the
/// order in which they first appear.
Program parse(std::string_view text);

}  // namespace hotloop::formula
