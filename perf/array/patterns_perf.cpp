// The patterns on a logistic rate, whose exp makes it about as slow as the memory that it streams.
#include "hotloop/array/accumulate.hpp"
#include "hotloop/array/reduce.hpp"
#include "support/measure.hpp"

namespace hotloop::perf::patterns {

struct Rate {
  using Inputs = Types<float, float>;
  using Outputs = Types<float>;

  template <class L>
  HOTLOOP_INLINE L operator()(const L& t, const L& most) const {
    return most / (1 + exp(0.3F * (17 - t)));
  }
};

enum class Pattern : std::uint8_t { map, accumulate, reduce };

// `cells` series of `steps` values, with time as the axis `axis`.
template <Pattern Kind>
void pattern(benchmark::State& state) {
  const Executor where = executor();
  const Index steps = state.range(0);
  const Index cells = state.range(1);
  const int axis = static_cast<int>(state.range(2));
  const Shape shape = axis == 0 ? Shape{steps, cells} : Shape{cells, steps};
  const Array t = Array::empty(DType::float32, shape, where.memory());
  const Array most = Array::empty(DType::float32, Shape{cells}, where.memory()).with_new_axis(axis);
  t.assign(Array::scalar(17));
  most.assign(Array::scalar(2));
  const Array out =
      Array::empty(DType::float32, Kind == Pattern::reduce ? most.shape() : shape, where.memory());
  const Limit limit = Kind == Pattern::reduce ? Limit::read : Limit::copy;
  measure(state, {.items = t.size(), .bytes = t.bytes() + out.bytes(), .limit = limit}, [&] {
    visit(where, [&](const auto& exec) {
      if constexpr (Kind == Pattern::map) map(exec, Rate{}, {t, most}, {out});
      if constexpr (Kind == Pattern::accumulate) accumulate(exec, Rate{}, {t, most}, {out}, {axis});
      if constexpr (Kind == Pattern::reduce) reduce(exec, Rate{}, {t, most}, {out}, {Shape{axis}, true});
    });
  });
  const double last = out.at(0, out.extent(0) - 1).at(0, out.extent(1) - 1).template to_vector<double>()[0];
  check(state, last == (Kind == Pattern::map ? 1 : static_cast<double>(steps)), "wrong result");
}

void layouts(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"steps", "cells", "axis"})->ArgsProduct({{365}, {10000, 250000}, {0, 1}});
  benchmark->Args({10000000, 1, 0})->Args({3, 3000000, 1})->Args({4, 5, 0});
}

HOTLOOP_BENCHMARK(pattern<Pattern::map>)->Apply(layouts);
HOTLOOP_BENCHMARK(pattern<Pattern::accumulate>)->Apply(layouts);
HOTLOOP_BENCHMARK(pattern<Pattern::reduce>)->Apply(layouts);

}  // namespace hotloop::perf::patterns
