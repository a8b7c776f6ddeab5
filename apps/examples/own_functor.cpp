// A model of one's own: one functor, written against lanes, that runs on any back end.
#include <hotloop/hotloop.hpp>
#include <iostream>

// Soil respiration: the base rate at 10 degrees Celsius, doubling with every 10 degrees more.
struct Respiration {
  using Inputs = hotloop::Types<double, double>;
  using Outputs = hotloop::Types<double>;

  template <class Lanes>
  HOTLOOP_INLINE Lanes operator()(const Lanes& celsius, const Lanes& base_rate) const {
    return select(celsius > 0, base_rate * exp2((celsius - 10) / 10), 0);
  }
};

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::DefaultExecutionSpace exec;
  const Kokkos::View<double**> celsius("celsius", 365, 1000);
  const Kokkos::View<double*> base_rate("base_rate", 1000);
  const Kokkos::View<double**> respired("respired", 365, 1000);
  Kokkos::deep_copy(exec, celsius, 20.0);
  Kokkos::deep_copy(exec, base_rate, 0.5);

  hotloop::accumulate(exec, Respiration{}, {celsius, base_rate}, {respired}, {.axis = 0});

  const double year_mean = hotloop::mean(exec, Kokkos::subview(respired, 364, Kokkos::ALL));
  std::cout << year_mean << " respired in a year\n";
  return std::abs(year_mean - 365) < 1e-9 ? 0 : 1;
}
