// Results that neat-python itself computed.
#include "hotloop/io/array_file.hpp"
#include "hotloop/io/networks.hpp"
#include "support.hpp"
#include "support/reference.hpp"

namespace hotloop::neat {
namespace {

class NeatOracle : public ::testing::TestWithParam<std::string> {};

TEST_P(NeatOracle, Matches) {
  SKIP_WITHOUT_REFERENCE("neat");
  const auto folder = hotloop::testing::reference_path("neat") / GetParam();
  const Population population(io::read_networks(folder / "networks.jsonl"));
  const Array inputs = io::read_array(folder / "inputs.csv");
  const Shape by_row{inputs.extent(0), population.size(), population.outputs()};
  const auto expected =
      io::read_array(folder / "expected.csv").reshape(by_row).move_axis(0, 1).to_vector<double>();
  for (const Executor& executor : all_executors()) {
    EXPECT_TRUE(agree(outputs_of(population, inputs, {}, executor), expected, 1e-11));
    if (GetParam() != "nonfinite") {
      EXPECT_TRUE(agree(outputs_of(population, inputs.as(DType::float32), {}, executor), expected, 1e-3));
    }
    if (std::filesystem::exists(folder / "targets.csv")) {
      EXPECT_TRUE(agree(losses_of(population, inputs, io::read_array(folder / "targets.csv"), {}, executor),
                        io::read_array(folder / "index.csv", {.columns = {"mse"}}).to_vector<double>(),
                        1e-11));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, NeatOracle,
                         ::testing::Values("xor_winner", "regression_population", "sparse_population",
                                           "all_functions", "activations", "nonfinite", "aggregations",
                                           "edge_cases", "recurrent"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hotloop::neat
