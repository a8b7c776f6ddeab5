#pragma once

#include "hotloop/array/detail/accumulate_plan.hpp"
#include "hotloop/array/scan.hpp"

namespace hotloop {

namespace detail {

template <class... T>
Types<RunningTotal<T>...> running_totals_of(Types<T...>);

template <class Functor, int N>
inline constexpr bool keeps_values = requires {
  typename Functor::template Kept<N>;
};

template <class Functor, int N>
struct KeptBy {};
template <class Functor, int N>
requires keeps_values<Functor, N>
struct KeptBy<Functor, N> {
  typename Functor::template Kept<N> kept;
};

// The scan whose state is the running total of each of a functor's outputs.
template <class Functor, int N, class In = ValuesOf<typename Functor::Inputs, N>,
          class Out = ValuesOf<typename Functor::Outputs, N>,
          class Sums = ValuesOf<decltype(running_totals_of(typename Functor::Outputs())), N>>
struct RunningSum;

template <class Functor, int N, class... In, class... Out, class... Sum>
struct RunningSum<Functor, N, Values<In...>, Values<Out...>, Values<Sum...>> {
  using Cells = Types<typename Sum::Element...>;
  using Inputs = typename Functor::Inputs;
  using Outputs = typename Functor::Outputs;
  using Finals = Cells;
  template <int>
  struct State : Values<Sum...>, KeptBy<Functor, N> {};
  static constexpr int lanes = N;
  static constexpr int gpu_blocks = gpu_blocks_for<Functor>();
  static constexpr bool positional = true;
  static constexpr bool has_integers = (std::is_integral_v<typename Out::Element> || ...);
  static_assert(((std::is_floating_point_v<typename Out::Element> ||
                  std::is_same_v<typename Out::Element, std::int64_t>)&&...),
                "accumulate sums float, double or int64_t");

  Functor functor;
  double nanoseconds;
  int* overflow;

  template <class T>
  HOTLOOP_INLINE void add(Lanes<T, N>& total, const Lanes<T, N>& term) const {
    if constexpr (std::is_floating_point_v<T>) {
      total += term;
    } else {
      const auto sum =
          reinterpret_as<T>(reinterpret_as<std::uint64_t>(total) + reinterpret_as<std::uint64_t>(term));
      if (any(((total ^ sum) & (term ^ sum)) < 0)) *overflow = 1;
      total = sum;
    }
  }

  HOTLOOP_INLINE void start(State<N>& totals, const Position<N>& /*position*/,
                            const decltype(Sum::lanes)&... initial) const {
    ((static_cast<Sum&>(totals).lanes = initial), ...);
    if constexpr (keeps_values<Functor, N>) totals.kept = {};
  }
  HOTLOOP_INLINE void step(State<N>& totals, const Position<N>& position,
                           const decltype(In::lanes)&... inputs, decltype(Out::lanes)&... outputs) const {
    Values<Out...> terms;
    if constexpr (keeps_values<Functor, N>) {
      functor(totals.kept, position, inputs..., static_cast<Out&>(terms).lanes...);
    } else {
      evaluate(functor, position, Values<In...>{{inputs}...}, terms);
    }
    (add(static_cast<Sum&>(totals).lanes, cast<typename Sum::Element>(static_cast<Out&>(terms).lanes)), ...);
    ((outputs = cast<typename Out::Element>(static_cast<Sum&>(totals).lanes)), ...);
  }
  HOTLOOP_INLINE void finish(const State<N>& totals, const Position<N>& /*position*/,
                             decltype(Sum::lanes)&... finals) const {
    ((finals = static_cast<const Sum&>(totals).lanes), ...);
  }
};

}  // namespace detail

// outputs = the running sum of functor(inputs) along an axis. The functor is one for map (functor.hpp), whose
// outputs are float, double or int64_t. A total of floats is a double, and is rounded only where it is
// stored. An integer total that overflows is an error. Terms are added in order, except that a GPU adds those
// of a few long series in parallel. A positional functor with a `template <int N> struct Kept` gets one
// first, which starts as zeros and stays with its cells from step to step.
template <class Exec, class Functor>
void accumulate(const Exec& exec, const Functor& functor, const Arrays& inputs, const Arrays& outputs,
                const AccumulateOptions& options = {}) {
  constexpr int lanes =
      detail::lanes_for<Exec, Functor, typename Functor::Inputs, typename Functor::Outputs>();
  using Step = detail::RunningSum<Functor, lanes>;
  const CallScope call(exec, "hotloop::accumulate");
  detail::Flag overflow;
  detail::AccumulatePlan plan(detail::traits_of<Exec>(lanes, 0), inputs, {outputs, Functor::Outputs::dtypes},
                              options);
  scan(exec,
       Step{functor, detail::nanoseconds_of(functor),
            Step::has_integers ? overflow.address_in(memory_of<Exec>) : nullptr},
       {plan.cells, plan.inputs, plan.outputs, plan.finals},
       {.axis = plan.axis, .label = "hotloop::array::accumulate"});
  plan.finish(exec, overflow);
}

}  // namespace hotloop
