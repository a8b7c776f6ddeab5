#include <cmath>

#include "hotloop/formula/formula.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

Array ramp(Index count, float low, float high) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = low + (high - low) * static_cast<float>(i % 997) / 997;
  return Array(std::move(values)).to(executor().memory());
}

void formula_accumulate_rate(benchmark::State& state) {
  constexpr Index days = 365;
  const Index cells = state.range(0);
  const formula::Function rate("max(0, 1/z/(1+exp(-x*(t-y))))");
  const formula::Arrays inputs{ramp(cells, 50, 80), ramp(cells, 0.1F, 0.3F),
                               ramp(days * cells, 5, 30).reshape({days, cells}), ramp(cells, 15, 20)};
  const Array index = Array::empty(DType::float32, {days, cells}, executor().memory());
  measure(state, {.items = days * cells, .bytes = 8 * days * cells},
          [&] { formula::accumulate(executor(), rate, inputs, {index}); });

  double expected = 0;
  for (const double t : inputs[2].at(1, 0).to_vector<double>())
    expected += 1 / 50.0 / (1 + std::exp(-0.1 * (t - 15)));
  check(state, std::abs(index.at(1, 0).to_vector<double>().back() / expected - 1) < 1e-5, "the sum is wrong");
}
HOTLOOP_BENCHMARK(formula_accumulate_rate)->Arg(10000)->Arg(250000);

void formula_map_leaky(benchmark::State& state) {
  const Index count = state.range(0);
  const formula::Function leaky("x if x > 0 else 0.01 * x");
  const Array x = ramp(count, -1, 1);
  const Array y = Array::empty(DType::float32, {count}, executor().memory());
  measure(state, {.items = count, .bytes = 8 * count}, [&] { formula::map(executor(), leaky, {x}, {y}); });
  check(state, y.at(0, 0).to_vector<float>()[0] == -0.01F, "the first value is wrong");
}
HOTLOOP_BENCHMARK(formula_map_leaky)->Arg(1000)->Arg(50000000);

}  // namespace
}  // namespace hotloop::perf
