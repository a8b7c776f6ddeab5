#pragma once

// Where KokkosBlas::gemm is worth calling. That is on a GPU, if Kokkos Kernels was built over cuBLAS and is
// recent enough to run it on the caller's instance. On a CPU our own product is the faster
// (docs/performance.md), and without a vendor library Kokkos Kernels' is ten times slower.
#include <KokkosKernels_config.h>

#include "hotloop/kokkos_ext/launch.hpp"

#if defined(KOKKOSKERNELS_ENABLE_TPL_CUBLAS) && KOKKOS_VERSION >= 40100
#include <KokkosBlas3_gemm.hpp>
#define HOTLOOP_HAS_VENDOR_GEMM
#endif

namespace hotloop {

#ifdef HOTLOOP_HAS_VENDOR_GEMM
template <class Exec>
inline constexpr bool has_vendor_gemm = Target<Exec>::is_gpu;

// c = transpose(a) b
template <class Exec, class T>
void vendor_gemm(const Exec& exec, const ViewOf<Exec, const T, 2>& a, const ViewOf<Exec, const T, 2>& b,
                 const ViewOf<Exec, T, 2>& c) {
  const auto lock = lock_kokkos();
  KokkosBlas::gemm(exec, "T", "N", T{1}, a, b, T{0}, c);
}
#else
template <class Exec>
inline constexpr bool has_vendor_gemm = false;

template <class Exec, class T, class... Matrices>
void vendor_gemm(const Exec& exec, const Matrices&... matrices) = delete;
#endif

}  // namespace hotloop
