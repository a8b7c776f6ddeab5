#pragma once

#include <numeric>

#include "hotloop/array/detail/functor_sums.hpp"
#include "hotloop/array/detail/reduce_kernel.hpp"
#include "hotloop/array/map.hpp"
#ifndef HOTLOOP_ONLY_HOST_THREADS
#include "hotloop/array/detail/adder.hpp"
#endif

namespace hotloop {
namespace detail {

template <class T, bool OnGpu>
struct SumAdder {
  using type = HostAdder;
};
#ifndef HOTLOOP_ONLY_HOST_THREADS
template <class T>
struct SumAdder<T, true> {
  using type = GpuAdder<SumOf<T, true>>;
};
#endif

// A functor's outputs, computed a block at a time into scratch memory.
template <class Functor, int N>
struct ComputedTerms {
  using Map = MapKernel<Functor, N>;
  static constexpr int gpu_blocks = std::min(Map::gpu_blocks, Map::Out::size > 1 ? 1 : 2);
  Map map;

  template <class Group>
  HOTLOOP_INLINE void fill(const Group& group, const Table& /*table*/, const Tally* /*tallies*/,
                           const Tile& tile, const typename Map::Out::Windows& terms) const {
    map.fill(group, tile, terms);
  }
};

template <class Exec, class Functor, class... T>
void sum_terms(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
               const ReductionOptions& options, Types<T...> terms) {
  constexpr bool on_gpu = Target<Exec>::is_gpu;
  constexpr int lanes = map_lanes<Exec, Functor>;
  using Source = ComputedTerms<Functor, lanes>;
  const KernelTraits traits{memory_of<Exec>, on_gpu,
                            std::lcm(lanes, std::max({reducer_lanes(on_gpu, sizeof(T))...})),
                            nanoseconds_of(functor)};
  const auto launcher = [&](const ReductionJob& job) {
    launch_reducers<typename SumAdder<T, on_gpu>::type...>(
        exec, job, Source{{decltype(Source::Map::layout)(job.plan), functor}});
  };
  const auto launch = [](const void* erased, const ReductionJob& job) {
    (*static_cast<decltype(launcher)*>(erased))(job);
  };
  sum_functor(exec, traits, {&launcher, launch}, {inputs, Functor::Inputs::dtypes}, terms.dtypes, outputs,
              options);
}

}  // namespace detail

// outputs = the sum of functor(inputs) over some axes, without storing the terms. The functor is one for map
// (functor.hpp). The sums are those of hotloop::sum: compensated for floats, and for bool and integers exact,
// in int64 or uint64.
template <class Exec, class Functor>
requires requires { typename Functor::Inputs; }
void reduce(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
            const ReductionOptions& options = {}) {
  detail::sum_terms(exec, functor, detail::apart_from(inputs, {outputs, Functor::Outputs::dtypes}), outputs,
                    options, typename Functor::Outputs{});
}

}  // namespace hotloop
