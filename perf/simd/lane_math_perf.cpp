// The inline exp, tanh and pow beside glibc's vector and scalar ones, on one core and in cache.
#include "hotloop/simd/lane_power.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

#define LANE_FUNCTION(Name, exactly, expression)      \
  struct Name {                                       \
    static double exact(double x) { return exactly; } \
    template <class L>                                \
    HOTLOOP_INLINE static L of(const L& x) {          \
      return expression;                              \
    }                                                 \
  }
LANE_FUNCTION(InlineExp, std::exp(x), exp(x));
LANE_FUNCTION(LibmvecExp, std::exp(x), libm::exp(x));
LANE_FUNCTION(ScalarExp, std::exp(x), L::generate([&](int lane) { return std::exp(x[lane]); }));
LANE_FUNCTION(InlineTanh, std::tanh(x), tanh(x));
LANE_FUNCTION(LibmvecTanh, std::tanh(x), libm::tanh(x));
LANE_FUNCTION(InlinePow, std::pow(x + 5, x + 0.1), pow(x + 5, x + 0.1));
LANE_FUNCTION(LibmvecPow, std::pow(x + 5, x + 0.1), libm::pow(x + 5, x + 0.1));

template <class Function, class T>
void lane_math(benchmark::State& state) {
  using L = Lanes<T, 2 * register_lanes<T>>;
  constexpr int count = 2048;
  std::vector<T> x(count);
  std::vector<T> y(count);
  for (int i = 0; i < count; ++i) x[i] = static_cast<T>(8.0 * i / count - 4);
  measure(state, {.items = count}, [&] {
    for (int i = 0; i < count; i += L::size) Function::of(L::load(&x[i])).store(&y[i]);
  });
  check(state, std::abs(y[1500] / Function::exact(x[1500]) - 1) < 1e-6, "wrong value");
}
HOTLOOP_BENCHMARK(lane_math<InlineExp, float>);
HOTLOOP_BENCHMARK(lane_math<LibmvecExp, float>);
HOTLOOP_BENCHMARK(lane_math<ScalarExp, float>);
HOTLOOP_BENCHMARK(lane_math<InlineExp, double>);
HOTLOOP_BENCHMARK(lane_math<LibmvecExp, double>);
HOTLOOP_BENCHMARK(lane_math<InlineTanh, float>);
HOTLOOP_BENCHMARK(lane_math<LibmvecTanh, float>);
HOTLOOP_BENCHMARK(lane_math<InlinePow, float>);
HOTLOOP_BENCHMARK(lane_math<LibmvecPow, float>);
HOTLOOP_BENCHMARK(lane_math<InlinePow, double>);
HOTLOOP_BENCHMARK(lane_math<LibmvecPow, double>);

}  // namespace
}  // namespace hotloop::perf
