#include "hotloop/crop/rates.hpp"

#include "crop/reference.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "support/executors.hpp"

namespace hotloop::crop {

// A user's own kernel: the three indices of the cells in one V, after all days.
template <class V, class Exec>
Array develop_in_own_kernel(const Exec& exec, const Array& temperature) {
  using L = AsLanes<V>;
  const Array resident = temperature.to(memory_of<Exec>);
  const Array result = Array::empty(DType::float64, Shape{3, temperature.extent(1)}, memory_of<Exec>);
  const auto tmean = view_of<const double, 2>(exec, resident);
  const auto final = view_of<double, 2>(exec, result);
  const Cultivar rice = cultivars[0];
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Exec>(exec, 0, tmean.extent(1) / L::size), KOKKOS_LAMBDA(int pack) {
        const auto staged =
            StagedParameters<L>::of(rice.g, rice.a, rice.th, rice.b, rice.lc, rice.dvi_star, 35);
        V index[3] = {0, 0, 0};
        for (int day = 0; day < tmean.extent_int(0); ++day) {
          const V t = from_lanes<V>(L::load(&tmean(day, pack * L::size)));
          index[0] += logistic_rate(t, {rice.g, rice.a, rice.th});
          index[1] += staged_rate(t, index[1], Sun<double>::on(day), staged);
          index[2] += degree_day_rate(t, 10);
        }
        for (int model = 0; model < 3; ++model) L(index[model]).store(&final(model, pack * L::size));
      });
  exec.fence();
  return result.to(Memory::host);
}

TEST(CropRates, WorkInAUsersKernelOnScalarsAndOnLanes) {
  initialize();
  constexpr Index days = 200, cells = 8;
  std::vector<double> values(days * cells);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = 20 + 12 * std::sin(0.7 * static_cast<double>(i));
  const Array temperature = Array(values).reshape({days, cells});
  for (const Array& finals : {develop_in_own_kernel<double>(DeviceExec(), temperature),
                              develop_in_own_kernel<Lanes<double, 4>>(DeviceExec(), temperature)}) {
    for (const Model model : {Model::logistic, Model::staged, Model::degree_days}) {
      const auto got = finals.at(0, static_cast<int>(model)).to_vector<double>();
      for (Index cell = 0; cell < cells; ++cell) {
        const auto expected =
            reference::develop({.model = model, .latitude = 35}, temperature.at(1, cell).to_vector<double>());
        EXPECT_NEAR(got[cell], expected.index.back(), 1e-12 * expected.index.back()) << model_name(model);
      }
      if (model == Model::staged) continue;
      std::vector<double> ours(cells);
      develop(DeviceExec(), temperature, {.final = ours}, {.model = model});
      EXPECT_EQ(got, ours) << model_name(model);
    }
  }
}

}  // namespace hotloop::crop
