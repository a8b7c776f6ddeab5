#pragma once

#include <numeric>

#include "hotloop/array/detail/reduce_kernel.hpp"
#include "hotloop/array/map.hpp"

namespace hotloop {
namespace detail {

// One of a functor's outputs, computed a block at a time into scratch memory.
template <class Functor, int N>
struct ComputedTerms {
  using Map = MapKernel<Functor, N>;
  static constexpr int gpu_blocks = std::min(Map::gpu_blocks, 2);
  Map map;
  int output;

  template <class Group>
  HOTLOOP_INLINE void compute(const Group& group, const Tile& tile, const Window& terms) const {
    typename Map::Out::Windows windows;
    HOTLOOP_UNROLL for (int i = 0; i < Map::Out::size; ++i) windows[i] = i == output ? terms : Window{};
    map.fill(group, tile, windows);
  }
  template <class T, class Group>
  HOTLOOP_INLINE void fill(const Group& group, const ReductionLayout& /*layout*/, const Tile& tile,
                           const Window& terms) const {
    compute(group, tile, terms);
  }
  static void fill_on_host(const void* source, void* scratch, const Tile& tile, const Window& terms) {
    static_cast<const ComputedTerms*>(source)->compute(HostGroup(scratch), tile, terms);
  }
};

template <class Exec, class Source, class... T>
void sum_terms(const Exec& exec, const ReductionJob& job, const Source& source, Types<T...> /*outputs*/) {
  if constexpr (Target<Exec>::is_gpu) {
    int output = 0;
    ((output++ == source.output ? launch_reducer<SumOf<T, reducer_lanes(true)>>(exec, job, source) : void()),
     ...);
  } else {
    // The library's own kernel does the adding, so that only the functor is compiled here.
    launch_reduction(exec, job, {&source, Source::fill_on_host});
  }
}

}  // namespace detail

// outputs = the sum of functor(inputs) over some axes, without storing the terms. The functor is one for map
// (functor.hpp), and is run once for each output. The sums are those of hotloop::sum: compensated for floats,
// and for bool and integers exact, in int64 or uint64.
template <class Exec, class Functor>
requires requires { typename Functor::Inputs; }
void reduce(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
            const ReductionOptions& options = {}) {
  constexpr bool on_gpu = Target<Exec>::is_gpu;
  constexpr int lanes = detail::map_lanes<Exec, Functor>;
  using Source = detail::ComputedTerms<Functor, lanes>;
  const detail::KernelTraits traits{memory_of<Exec>, on_gpu, std::lcm(lanes, detail::reducer_lanes(on_gpu)),
                                    detail::nanoseconds_of(functor)};
  const Arrays read = detail::apart_from(inputs, {outputs, Functor::Outputs::dtypes});
  for (int i = 0; i < Functor::Outputs::size; ++i) {
    if (!outputs[i]) continue;
    detail::ReductionJob job(traits, Reduction::sum, Functor::Outputs::dtypes[i], true,
                             {read, Functor::Inputs::dtypes}, outputs[i], options);
    if (job.plan.items > 0) {
      const Source source{{decltype(Source::Map::layout)(job.plan), functor}, i};
      detail::sum_terms(exec, job, source, typename Functor::Outputs{});
    }
    job.finish(exec);
  }
}

}  // namespace hotloop
