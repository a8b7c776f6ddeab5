// The kernels that stand for the hardware's limits.
#include <map>

#include "hotloop/kokkos_ext/launch.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace limits {

constexpr Index float_count = Index{1} << 27;
constexpr int chain_length = 4096;

// A CPU core reads fastest from several places at once; a GPU thread takes 16 bytes from each.
template <class Exec, bool Copy>
struct Stream {
  using L = Pack<Exec, float, 4>;
  static constexpr int streams = Copy ? 1 : 4;
  static constexpr Index run = tuned<Exec>(Index{1} << 15, Index{L::size});
  static constexpr Index items = float_count / streams / run;
  ViewOf<Exec, const float> from;
  ViewOf<Exec, float> to;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    L total = 0;
    for (Index i = item * run; i < (item + 1) * run; i += L::size) {
      HOTLOOP_UNROLL for (int stream = 0; stream < streams; ++stream) {
        const L values = L::load_aligned(&from(i + stream * (float_count / streams)));
        if constexpr (Copy) values.store_streaming(&to(i));
        total += values;
      }
    }
    finish_streaming();
    if (!Copy && any(total < 0)) to(item) = 1;  // never true, but the compiler cannot know
  }
};

template <class Exec, class T>
struct MultiplyAdd {
  using L = Pack<Exec, T, 12>;
  static constexpr Index items = tuned<Exec>(Index{1} << 11, Index{1} << 20);
  ViewOf<Exec, T> results;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    L value = L::iota() + results(item);
    for (int step = 0; step < chain_length; ++step) value = fma(value, 0.999, 0.001);
    results(item) = horizontal_sum(value) / L::size;
  }
};

template <class Exec, class Functor>
double best_rate(const Exec& exec, const Functor& functor, Index amount) {
  double best = 0;
  for (int repeat = 0; repeat < 8; ++repeat) {
    const double start = seconds_now();
    for_each(exec, "hotloop::perf::limit", Functor::items, functor, {.nanoseconds = 10e3});
    exec.fence();
    best = std::max(best, static_cast<double>(amount) / (seconds_now() - start));
  }
  return best;
}

template <bool Copy, class Exec>
double stream_rate(const Exec& exec) {
  const Array from = Array::zeros(DType::float32, {float_count}, memory_of<Exec>);
  const Array to = Array::empty(DType::float32, {float_count}, memory_of<Exec>);
  return best_rate(exec, Stream<Exec, Copy>{view_of<const float>(exec, from), view_of<float>(exec, to)},
                   from.bytes() * (Copy ? 2 : 1));
}

template <class T, class Exec>
double multiply_add_rate(const Exec& exec) {
  using Functor = MultiplyAdd<Exec, T>;
  const Array results = Array::zeros(dtype_of<T>, Shape{Functor::items}, memory_of<Exec>);
  return best_rate(exec, Functor{view_of<T>(exec, results)},
                   Functor::items * chain_length * Functor::L::size);
}

double measure_rate(Limit limit) {
  return visit(executor(), [&](const auto& exec) {
    if (limit == Limit::copy) return stream_rate<true>(exec);
    if (limit == Limit::read) return stream_rate<false>(exec);
    return limit == Limit::fma_float ? multiply_add_rate<float>(exec) : multiply_add_rate<double>(exec);
  });
}

void hardware_limits(benchmark::State& state) {
  for ([[maybe_unused]] const auto iteration : state) {
    state.counters["copy_bytes_per_second"] = rate_of(Limit::copy);
    state.counters["read_bytes_per_second"] = rate_of(Limit::read);
    state.counters["float_fma_per_second"] = rate_of(Limit::fma_float);
    state.counters["double_fma_per_second"] = rate_of(Limit::fma_double);
  }
}
HOTLOOP_BENCHMARK(hardware_limits)->Iterations(1);

}  // namespace limits

double rate_of(Limit limit) {
  static std::map<Limit, double> rates;
  if (!rates.contains(limit)) rates[limit] = limits::measure_rate(limit);
  return rates[limit];
}

}  // namespace hotloop::perf
