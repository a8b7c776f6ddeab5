#pragma once

// The running sum of one long series, for a GPU, where one thread would take seconds over it.
// Floats are added in double but not in order, so their last bits differ from those that a CPU gives.
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::detail {

template <class T>
struct PrefixSum {
  using value_type = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  T* terms;
  Index stride;
  value_type initial;
  value_type* last;  // receives the total after the last step
  Index steps;
  int* overflow;

  HOTLOOP_FUNCTION void operator()(Index step, value_type& before, bool is_final) const {
    const auto term = static_cast<value_type>(terms[step * stride]);
    if (is_final) {
      const value_type earlier = initial + before;
      const value_type total = earlier + term;
      if constexpr (std::is_integral_v<T>) {
        if ((((earlier ^ total) & (term ^ total)) >> 63) != 0) *overflow = 1;
      }
      terms[step * stride] = static_cast<T>(total);
      if (step + 1 == steps) *last = total;
    }
    before += term;
  }
};

template <class Exec, class T>
void prefix_sum(const Exec& exec, const PrefixSum<T>& series) {
  const auto lock = lock_kokkos();
  Kokkos::parallel_scan("hotloop::array::prefix_sum",
                        Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>>(exec, 0, series.steps), series);
}

}  // namespace hotloop::detail
