#pragma once

// A benchmark builds its data, hands the work to measure(), and then checks the result:
//
//   void crop_logistic(benchmark::State& state) {
//     const Executor executor = perf::executor();
//     ...
//     perf::measure(state, {.items = days * cells, .bytes = 8 * days * cells}, [&] { develop(executor, ...);
//     }); perf::check(state, error < 1e-5, "the index differs from the reference");
//   }
//   HOTLOOP_BENCHMARK(crop_logistic)->Arg(10000);
#include <benchmark/benchmark.h>

#include <functional>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

#define HOTLOOP_BENCHMARK(...) BENCHMARK(__VA_ARGS__)->UseRealTime()->Unit(benchmark::kMillisecond)

namespace hotloop::perf {

// What the hardware allows at best, measured in the same run by a kernel that does nothing else.
enum class Limit : std::uint8_t { copy, read, fma_float, fma_double };

// What one call does.
struct Work {
  Index items = 0;  // cell-days, links, circles
  Index bytes = 0;  // read plus written, for work that memory bounds
  Limit limit = Limit::copy;
  Index multiply_adds = 0;  // in place of bytes, for work that arithmetic bounds
};

// The GPU if the variant has one, unless --host is given.
Executor executor();
void use_host();

// Warms up, times `call` between fences, and reports its rate and its share of the limit.
void measure(benchmark::State& state, const Work& work, const std::function<void()>& call);

// A failed check voids the figure and fails the run.
void check(benchmark::State& state, bool passed, const char* complaint);
bool all_checks_passed();

// Bytes or multiply-adds a second.
double rate_of(Limit limit);

}  // namespace hotloop::perf
