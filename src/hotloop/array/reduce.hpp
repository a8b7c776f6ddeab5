#pragma once

#include <numeric>

#include "hotloop/array/detail/reduce_kernel.hpp"
#include "hotloop/array/map.hpp"

namespace hotloop {
namespace detail {

// A functor's outputs, computed a tile at a time into scratch memory.
template <class Exec, class Functor, class... T>
struct ComputedTerms {
  using Map = MapKernel<Functor, map_lanes<Exec, Functor>, batches_loads<Exec>>;
  const Exec& exec;
  const Functor& functor;

  ComputedTerms(const Exec& space, const Functor& computing, Types<T...> /*outputs*/)
      : exec(space), functor(computing) {}

  static void launch(const Executor& /*executor*/, const ReductionJob& job, const void* erased) {
    const auto& self = *static_cast<const ComputedTerms*>(erased);
    const ReduceKernel<Map, SumOf<Exec, T>...> kernel(job, {decltype(Map::layout)(job), self.functor});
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
// in int64 or uint64.
template <class Exec, class Functor>
requires requires { typename Functor::Inputs; }
void reduce(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
            const ReductionOptions& options = {}) {
  const CallScope call(exec);
  const Arrays read = detail::apart_from(inputs, {outputs, Functor::Outputs::dtypes});
  const detail::ComputedTerms terms(exec, functor, typename Functor::Outputs{});
  detail::run_reduction(exec, Reduction::sum, terms.of(read), outputs, options);
}

}  // namespace hotloop
