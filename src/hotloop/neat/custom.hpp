#pragma once

#include "hotloop/neat/detail/kernel.hpp"
#include "hotloop/neat/detail/step.hpp"

namespace hotloop::neat {

/// Derive from this to bring functions of your own, written on lanes:
///
///     struct Mine : NoCustomFunctions {
///       static constexpr int activations = 1;  // for nodes with custom_activation(0)
///       template <class L> HOTLOOP_INLINE static L activation(int index, const L& z) { ... }
///       static constexpr bool has_loss = true;  // for Loss::custom; averaged over the outputs
///       template <class L> HOTLOOP_INLINE static L loss(const L& output, const L& target) { ... }
///     };
struct NoCustomFunctions {
  static constexpr int activations = 0;
  static constexpr bool has_loss = false;
};

/// The kernel with those functions inlined, in each of `Precisions`: for Options::custom.
template <class Functions, class... Precisions>
CustomKernel custom_kernel() {
  static_assert(sizeof...(Precisions) > 0, "name float, double or both");
  CustomKernel kernel{.activations = Functions::activations, .has_loss = Functions::has_loss};
  (((std::is_same_v<Precisions, float> ? kernel.in_float
                                       : kernel.in_double) = {detail::launch<Precisions, Functions>,
                                                              detail::launch_step<Precisions, Functions>}),
   ...);
  return kernel;
}

}  // namespace hotloop::neat
