#include <cmath>

#include "hotloop/array/reductions.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

constexpr Index reduced_bytes = Index{1} << 29;

// Rows of `state.range(0)` ones with a 2 in the last place, reduced along the axis `state.range(1)`.
template <Reduction Kind, class T>
void reduction(benchmark::State& state) {
  const Executor where = executor();
  const Index columns = state.range(0);
  const Array x =
      Array::empty(dtype_of<T>, {reduced_bytes / Index{sizeof(T)} / columns, columns}, where.memory());
  x.assign(Array::scalar(1));
  x.at(0, x.extent(0) - 1).at(0, columns - 1).assign(Array::scalar(2));
  const ReductionOptions options{Shape{state.range(1)}};
  const Array out = reduce(where, Kind, x, options);
  measure(state, {.items = x.size(), .bytes = x.bytes() + out.bytes(), .limit = Limit::read},
          [&] { reduce(where, Kind, x, out, options); });
  const auto terms = static_cast<double>(x.size()) / static_cast<double>(out.size());
  const double expected = gives_index(Kind) ? terms - 1 : (Kind == Reduction::max ? 2 : terms + 1);
  const double last = out.at(0, out.size() - 1).to_vector<double>()[0];
  check(state, std::abs(last / expected - 1) < 1e-7, "wrong result");
}

void whole_array(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"columns", "axis"})->Args({1, 0});
}
void square_array(benchmark::internal::Benchmark* benchmark) {
  whole_array(benchmark);
  benchmark->Args({10000, 0})->Args({10000, 1});
}
void many_shapes(benchmark::internal::Benchmark* benchmark) {
  whole_array(benchmark);
  benchmark->ArgsProduct({{3, 50, 365, 10000}, {0, 1}});
}

HOTLOOP_BENCHMARK(reduction<Reduction::sum, float>)->Apply(many_shapes);
HOTLOOP_BENCHMARK(reduction<Reduction::sum, double>)->Apply(square_array);
HOTLOOP_BENCHMARK(reduction<Reduction::sum, std::int64_t>)->Apply(whole_array);
HOTLOOP_BENCHMARK(reduction<Reduction::sum, std::uint8_t>)->Apply(whole_array);
HOTLOOP_BENCHMARK(reduction<Reduction::nansum, float>)->Apply(whole_array);
HOTLOOP_BENCHMARK(reduction<Reduction::max, float>)->Apply(whole_array);
HOTLOOP_BENCHMARK(reduction<Reduction::argmax, float>)->Apply(square_array);

}  // namespace
}  // namespace hotloop::perf
