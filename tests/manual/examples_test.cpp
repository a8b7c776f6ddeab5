// The C++ examples of the manual, as they stand in its pages. Each test gives one the names and the files
// that it takes for granted, and checks what it leaves behind.
#include "headers.inc"

#include <KokkosSparse_CrsMatrix.hpp>

#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;

namespace readme {
#include "README_1_types.inc"
}
namespace architecture {
#include "architecture_1_types.inc"
}
namespace plate {
#include "kokkos_1_types.inc"
}
namespace models {
#include "control_1_types.inc"
#include "crop_2_types.inc"
#include "factorization_2_types.inc"
#include "neat_2_types.inc"
}  // namespace models
namespace patterns {
#include "patterns_2_types.inc"
}

template <class T>
std::vector<T> values_of(const hotloop::Array& array) {
  return array.to_vector<T>();
}

template <class T, class... Extents>
auto filled(T value, Extents... extents) {
  using Data = std::conditional_t<sizeof...(Extents) == 1, T*, T**>;
  Kokkos::View<Data> view("example", extents...);
  Kokkos::deep_copy(view, value);
  return view;
}

// Starts Kokkos, and works in an empty folder.
class Manual : public ::testing::Test {
 protected:
  Manual() { std::filesystem::current_path(folder.path()); }
  ~Manual() override { std::filesystem::current_path(repository); }

  std::filesystem::path repository = std::filesystem::current_path();
  hotloop::testing::TemporaryFolder folder;
  Kokkos::DefaultExecutionSpace exec = (hotloop::initialize(), Kokkos::DefaultExecutionSpace());
};

TEST_F(Manual, Readme) {
  using readme::Rate;
  const auto tmean = filled(17.8F, 3, 10);
  const auto index = filled(0.0F, 3, 10);
#include "README_1.inc"
  EXPECT_NEAR(total, 10 * (1 + 2 + 3) * 0.5 / 51.3, 1e-6);
}

TEST_F(Manual, Architecture) {
  std::vector<double> respired(3);
  hotloop::map(exec, architecture::Respiration{},
               {std::vector{-1.0, 10.0, 30.0}, hotloop::Array::scalar(0.5)}, {respired});
  EXPECT_THAT(respired, ElementsAre(0, 0.5, 2));
}

TEST_F(Manual, InsideAKokkosApplication) {
  using plate::Diffuse, plate::Radiate;
#include "kokkos_1.inc"
  // The middle keeps 1/4, 1/4, 9/64, 9/64 and then 25/256 of its 400 degrees.
  EXPECT_EQ(hottest, 300 + 400.0 * 25 / 256);
  EXPECT_NEAR(values_of<double>(radiated)[0], n * 459.3, 0.1);
}

TEST_F(Manual, PatternsGiveWhatTheLoopGives) {
  constexpr int days = 20;
  constexpr int cells = 70;
  const Kokkos::View<float**, Kokkos::HostSpace> tmean("tmean", days, cells), index("index", days, cells);
  const Kokkos::View<float*, Kokkos::HostSpace> g("g", cells);
  for (int i = 0; i < days * cells; ++i) tmean.data()[i] = static_cast<float>(i % 31);
  for (int cell = 0; cell < cells; ++cell) g(cell) = static_cast<float>(40 + cell);
  std::vector<float> sum(cells);
  {
#include "patterns_1.inc"
  }
  const auto by_the_loop = values_of<float>(index);
  Kokkos::deep_copy(index, 0);
  using patterns::Rate;
#include "patterns_2.inc"
  EXPECT_THAT(values_of<float>(index), ::testing::Pointwise(FloatNear(1e-6F), by_the_loop));
}

TEST_F(Manual, Reductions) {
  const auto view = filled(1.0, 2, 3);
  hotloop::Array(view).at(1, 2).assign(hotloop::Array::scalar(4.0));
  const auto indices = filled(std::int64_t{-1}, 2);
#include "reductions_1.inc"
  EXPECT_EQ(total, 12);
  EXPECT_THAT(values_of<double>(means), ElementsAre(1, 1, 4));
  EXPECT_THAT(values_of<int>(indices), Each(2));
#include "reductions_2.inc"
  EXPECT_EQ(sum + error, 1);
  EXPECT_EQ(any_order.value(), 1);
}

TEST_F(Manual, Functions) {
  const auto z = filled(2.0, 1);
  const auto x = filled(0.3, 1);
  const auto t = filled(17.0, 3, 1);
  const auto y = filled(17.0, 1);
  const auto index = filled(0.0, 3, 1);
#include "functions_1.inc"
  EXPECT_THAT(values_of<double>(index), ElementsAre(0.25, 0.5, 0.75));
}

TEST_F(Manual, Crop) {
  constexpr int cells = 4;
#include "crop_1.inc"
  const hotloop::crop::Cultivar rice = hotloop::crop::find_cultivar("Nipponbare");
  const double rate_at_zero = 1 / rice.g / (1 + std::exp(rice.a * rice.th));
  EXPECT_THAT(values_of<float>(hotloop::Array(index).at(0, 364)), Each(FloatNear(245 * rate_at_zero, 1e-5F)));
  EXPECT_THAT(values_of<int>(first_day), Each(hotloop::crop::never_reached));
}

TEST_F(Manual, TheEquationsOfTheModelsInKernelsOfYourOwn) {
  using models::DaysToHeading, models::LearnFromOneRating, models::OneNode;
  const auto tmean = filled(17.8F, 365, 3);
  const auto days = filled(0, 3);
#include "crop_2.inc"
  const auto x = filled(1.0, 3, 2);
  const auto y = filled(0.0, 3);
#include "neat_2.inc"
  const auto p = filled(1.0F, 3);
  const auto q = filled(2.0F, 3);
#include "factorization_2.inc"
  exec.fence();
  EXPECT_THAT(values_of<int>(days), Each(103));
  EXPECT_THAT(values_of<float>(y), Each(FloatNear(std::tanh(2.5F * -0.6F), 1e-6F)));
  EXPECT_THAT(values_of<float>(p), Each(FloatNear(1.0098F, 1e-6F)));
}

TEST_F(Manual, Neat) {
  folder.write("networks.jsonl",
               R"({"network_type":"feedforward","topology":{"input_keys":[-1],"output_keys":[0]},)"
               R"("nodes":[{"id":0,"activation":{"name":"relu","custom":false},)"
               R"("aggregation":{"name":"sum","custom":false},)"
               R"("bias":1,"response":1}],"connections":[{"from":-1,"to":0,"weight":3}]})");
  const std::vector inputs{-1.0, 2.0};
  const std::vector targets{1.0, 4.0};
  const auto outputs = hotloop::Array::empty(hotloop::DType::float64, hotloop::Shape{1, 2, 1});
  std::vector<double> losses(1);
#include "neat_1.inc"
  EXPECT_THAT(values_of<double>(outputs), ElementsAre(0, 7));
  EXPECT_THAT(losses, ElementsAre(2));
}

TEST_F(Manual, Evolution) {
  std::filesystem::copy_file(repository / "apps/examples/neat_xor.ini", "neat_xor.ini");
  const auto inputs = hotloop::Array(std::vector{0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0}).reshape({4, 2});
  const std::vector targets{0.0, 1.0, 1.0, 0.0};
#include "evolution_1.inc"
  EXPECT_GT(run.best.fitness, -0.025);
  EXPECT_GT(winner.nodes(), 1);
}

TEST_F(Manual, Control) {
  using models::Parking;
  // Its output is a half, which is no push.
  const hotloop::neat::Population population({{.input_keys = {-1, -2}, .output_keys = {0}, .nodes = {{}}}});
  const auto starts = hotloop::Array(std::vector{2.0, 0.0}).reshape({1, 2});
  const auto rewards = filled(0.0, 1, 1);
#include "control_1.inc"
  exec.fence();
  EXPECT_THAT(values_of<double>(rewards), ElementsAre(-800));
}

TEST_F(Manual, Factorization) {
  std::vector<int> row_offsets{0, 2, 4};
  std::vector<int> users{0, 0, 1, 1};
  std::vector<int> items{0, 1, 0, 1};
  std::vector<double> ratings{5, 1, 5, 1};
  using Host = Kokkos::Device<Kokkos::DefaultHostExecutionSpace, Kokkos::HostSpace>;
  using Matrix = KokkosSparse::CrsMatrix<double, int, Host, Kokkos::MemoryTraits<Kokkos::Unmanaged>, int>;
  const Matrix crs_matrix("ratings", 2, 2, 4, Matrix::values_type(ratings.data(), 4),
                          Matrix::row_map_type(row_offsets.data(), 3), Matrix::index_type(items.data(), 4));
  const std::vector some_users{0, 0};
  const std::vector some_items{0, 1};
  std::vector<double> predictions(2);
#include "factorization_1.inc"
  EXPECT_GT(predictions[0], predictions[1] + 1);
  EXPECT_EQ(other.model.mean, 3);
  EXPECT_EQ(hotloop::io::load_model("ratings.model").rank(), 64);
}

TEST_F(Manual, Recommending) {
  namespace mf = hotloop::factorize;
  const std::vector users{0, 0, 1, 1, 2};
  const std::vector items{0, 1, 0, 1, 2};
  const std::vector new_users{3}, new_items{0}, test_users{3}, test_items{1};
  const auto best = filled(0, 1, 1);
  const auto scores = filled(0.0, 1, 1);
#include "recommending_1.inc"
  EXPECT_THAT(values_of<int>(best), ElementsAre(1));
  EXPECT_EQ(ndcg, 1);
  EXPECT_EQ(hotloop::io::load_model("clicks.model").users.ids.size(), 4);
}

TEST_F(Manual, Slope) {
  std::filesystem::copy(repository / "apps/examples/levee.json", ".");
  const std::vector circle{22.0, 22.0, 16.0};
  const hotloop::Array circles = hotloop::Array(circle).with_new_axis(0);
  const auto factors = filled(0.0, 1);
#include "slope_1.inc"
  EXPECT_GT(values_of<double>(factors)[0], result.factor_of_safety);
  EXPECT_GE(rows.size(), 50);
  ASSERT_EQ(study.factors().size(), 6);
  EXPECT_LT(study.factors()[1], study.factors()[0]) << "an earthquake lowers the factor";
}

TEST_F(Manual, Files) {
  folder.write("weather.csv", "date,rain\n2024-05-01,1.5\n2024-05-02,0\n");
  hotloop::io::write_array("grid.npy", hotloop::Array(std::vector{1, 2, 3, 4}).reshape({2, 2}));
#include "files_1.inc"
  EXPECT_THAT(std::vector(rain.begin(), rain.end()), ElementsAre(1.5, 0));
  EXPECT_THAT(folder.read("grid.csv"), ::testing::EndsWith("1,2\n3,4\n"));
}

}  // namespace
