#pragma once

#include <numeric>

#include "hotloop/array/detail/reduce_kernel.hpp"
#include "hotloop/array/map.hpp"

namespace hotloop {
namespace detail {

template <Reduction What, class Exec, class T>
auto reducer_for() {
  constexpr int lanes = reducer_lanes<Exec, T>;
  using Read = std::conditional_t<std::is_floating_point_v<T>, T, std::make_signed_t<Unsigned<sizeof(T)>>>;
  if constexpr (plain_form(What) >= Reduction::min) {
    return std::type_identity<Extreme<Read, lanes, gives_index(What)>>();
  } else if constexpr (skips_nan(What) && std::is_floating_point_v<T>) {
    return std::type_identity<FloatSum<T, lanes, true>>();
  } else {
    return std::type_identity<SumOf<Exec, T>>();
  }
}

// A functor's outputs, computed a tile at a time into scratch memory.
template <Reduction What, class Exec, class Functor, class Outputs = typename Functor::Outputs>
struct ComputedTerms;

template <Reduction What, class Exec, class Functor, class... T>
struct ComputedTerms<What, Exec, Functor, Types<T...>> {
  using Map = MapKernel<Functor, map_lanes<Exec, Functor>, batches_loads<Exec>>;
  const Exec& exec;
  const Functor& functor;

  static void launch(const Executor& /*executor*/, const ReductionJob& job, const void* erased) {
    const auto& self = *static_cast<const ComputedTerms*>(erased);
    const ReduceKernel<Map, typename decltype(reducer_for<What, Exec, T>())::type...> kernel(
        job, {decltype(Map::layout)(job), self.functor});
    launch_plan<std::min(Map::gpu_blocks, 2)>(self.exec, "hotloop::array::reduce", job, kernel);
  }

  [[nodiscard]] Terms of(const Arrays& inputs) const {
    const int lanes = std::lcm(map_lanes<Exec, Functor>, std::max({reducer_lanes<Exec, T>...}));
    return {traits_of<Exec>(lanes, nanoseconds_of(functor)),
            {inputs, Functor::Inputs::dtypes},
            Functor::Outputs::dtypes,
            this,
            launch};
  }
};

}  // namespace detail

// outputs = the sum of functor(inputs) over some axes, without storing the terms. The functor is one for map
// (functor.hpp). The sums are those of hotloop::sum: compensated for floats, and for bool and integers exact,
// in int64 or uint64. reduce<Reduction::max>(...) and so on give the other reductions of reductions.hpp.
template <Reduction What = Reduction::sum, class Exec, class Functor>
requires requires { typename Functor::Inputs; }
void reduce(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
            const ReductionOptions& options = {}) {
  const CallScope call(exec);
  const Arrays read = detail::apart_from(inputs, {outputs, Functor::Outputs::dtypes});
  const detail::ComputedTerms<What, Exec, Functor> terms{exec, functor};
  detail::run_reduction(exec, What, terms.of(read), outputs, options);
}

}  // namespace hotloop
