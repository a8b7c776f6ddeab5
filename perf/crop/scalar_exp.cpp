#include "scalar_exp.hpp"

#include <cmath>

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::perf {
namespace {

// A CPU takes each day across a block of cells, so that memory is not what holds this loop back.
template <class Exec>
struct ScalarLogistic {
  static constexpr Index block = tuned<Exec>(500, 1);
  ViewOf<Exec, const float, 2> t;
  ViewOf<Exec, const float> g, a, th;
  ViewOf<Exec, float, 2> index;
  ViewOf<Exec, std::int32_t> first_day;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const Index end = std::min((item + 1) * block, static_cast<Index>(t.extent(1)));
    for (int day = 0; day < static_cast<int>(t.extent(0)); ++day) {
      for (Index cell = item * block; cell < end; ++cell) {
        const float rate = 1 / g(cell) / (1 + std::exp(-a(cell) * (t(day, cell) - th(cell))));
        const float before = day == 0 ? 0 : index(day - 1, cell);
        index(day, cell) = before + std::max(rate, 0.0F);
        if (before < 1) first_day(cell) = index(day, cell) >= 1 ? day : -1;
      }
    }
  }
};

}  // namespace

void develop_with_scalar_exp(const Executor& executor, const Array& temperature, const crop::Outputs& outputs,
                             const crop::Options& options) {
  visit(executor, [&]<class Exec>(const Exec& exec) {
    using Loop = ScalarLogistic<Exec>;
    const Loop loop{
        view_of<const float, 2>(exec, temperature),     view_of<const float>(exec, options.g.values()),
        view_of<const float>(exec, options.a.values()), view_of<const float>(exec, options.th.values()),
        view_of<float, 2>(exec, outputs.index),         view_of<std::int32_t>(exec, outputs.first_day)};
    for_each(exec, "hotloop::perf::scalar_exp", divide_up(temperature.extent(1), Loop::block), loop,
             {.nanoseconds = 4.0 * static_cast<double>(Loop::block * temperature.extent(0))});
  });
}

}  // namespace hotloop::perf
