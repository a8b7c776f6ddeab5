#include "hotloop/neat/custom.hpp"

namespace hotloop::neat::detail {

CustomKernel built_in_kernel() { return custom_kernel<NoCustomFunctions, float, double>(); }

}  // namespace hotloop::neat::detail
