#include <cmath>

#include "hotloop/formula/compiler.hpp"
#include "hotloop/formula/formula.hpp"
#include "scoped_variable.hpp"
#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::formula {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;
using ::testing::IsNan;

class Compiled : public ::testing::Test {
  testing::TemporaryFolder folder_;
  testing::ScopedVariable cache_{"HOTLOOP_CACHE_DIR", folder_.path()};
};

TEST(Function, ResultsHaveThePrecisionOfTheArrays) {
  const Function function("x * k if x > 0 else 0, n // 2, x < n");
  const auto dtypes = [&](const Array& x) {
    return results_of(function, {x, Array::scalar(0.5), std::vector<std::int8_t>{1}}).dtypes;
  };
  EXPECT_THAT(dtypes(std::vector<float>{1}), ElementsAre(DType::float32, DType::int64, DType::boolean));
  EXPECT_THAT(dtypes(std::vector<int>{1}), ElementsAre(DType::float64, DType::int64, DType::boolean));
  EXPECT_THAT([&] { results_of(function, {}); }, fails_with("has 3 parameters, but there are 0 inputs"));
}

TEST_F(Compiled, SweepsAGridAndNamesAFailingPoint) {
  const Function function("a // b + c");
  const std::vector<std::int64_t> a{-7, 7};
  for (const Executor& executor : testing::all_executors()) {
    const Array grid =
        sweep(executor, function, {a, std::vector<std::int64_t>{2, -2, 3}, Array::scalar(0.5)})[0];
    EXPECT_EQ(grid.shape(), (Shape{2, 3}));
    EXPECT_THAT(grid.to_vector<double>(), ElementsAre(-3.5, 3.5, -2.5, 3.5, -3.5, 2.5));
    EXPECT_THAT(
        [&] {
          sweep(executor, function, {a, std::vector<std::int64_t>{2, 0}, Array::scalar(0.5)});
        },
        fails_with("element [0, 1]: formula, line 1, column 3: integer division by zero"));
  }
}

TEST_F(Compiled, AFunctorCanBeEmbedded) {
  const std::string source = functor_source(Function("int(x) % 3").program(), "Rest", DType::float32) + R"(
    extern "C" void rests(float* values) { Rest{}(hotloop::Lanes<float, 4>::load(values)).store(values); })";
  std::vector<float> values{4.5F, -1, NAN, 3};
  reinterpret_cast<void (*)(float*)>(compile_symbol(source, "rests"))(values.data());
  EXPECT_THAT(values, ElementsAre(1, 2, IsNan(), 0));
}

}  // namespace
}  // namespace hotloop::formula
