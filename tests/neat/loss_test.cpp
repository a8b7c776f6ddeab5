#include "support.hpp"
#include "support/small_pieces.hpp"

namespace hotloop::neat {
namespace {

Array table(std::vector<double> values, Index columns) {
  const Index rows = std::ssize(values) / columns;
  return Array(std::move(values)).reshape({rows, columns});
}

/// The loss of a network whose outputs are these.
double loss_of(const Array& outputs, const Array& targets, Loss kind, const Array& weights = {}) {
  const Population same({pass_through(static_cast<int>(outputs.extent(1)))});
  return losses_of(same, outputs, targets, {.loss = kind, .weights = weights})[0];
}

TEST(NeatLoss, HandWorkedValues) {
  const Array outputs = table({1, 2, 3, 5}, 2);
  const Array targets = table({0, 0, 3, 2}, 2);
  EXPECT_EQ(loss_of(outputs, targets, Loss::mse), (1 + 4 + 0 + 9) / 4.0);
  EXPECT_EQ(loss_of(outputs, targets, Loss::mae), (1 + 2 + 0 + 3) / 4.0);
  EXPECT_EQ(loss_of(outputs, targets, Loss::mae, std::vector{3, 1}), (3 * 1.5 + 1.5) / 4);

  const double entropy = (std::log(1 + std::exp(1)) + std::log(1 + std::exp(-2))) / 2;
  EXPECT_NEAR(loss_of(outputs, std::vector{0, 1}, Loss::cross_entropy), entropy, 1e-15);
  EXPECT_NEAR(loss_of(outputs, table({1, 0, 0, 1}, 2), Loss::cross_entropy), entropy, 1e-15);
  EXPECT_EQ(loss_of(outputs, std::vector{0, 1}, Loss::accuracy), 0.5);

  const Array chances = table({0.8, 0.4, 0}, 1);
  EXPECT_NEAR(loss_of(chances, std::vector{1, 0, 1}, Loss::cross_entropy), -std::log(0.8 * 0.6 * 1e-7) / 3,
              1e-14);
  EXPECT_EQ(loss_of(chances, std::vector{1, 0, 1}, Loss::accuracy), 2.0 / 3);
}

TEST(NeatLoss, ANaNOutputIsNeverLost) {
  for (const Index columns : {1, 2}) {
    const Array outputs = table({NAN, 0, 0, 0}, columns);
    const Array targets = table({0, 0, 0, 0}, columns);
    for (const Loss kind : {Loss::mse, Loss::mae, Loss::cross_entropy})
      EXPECT_TRUE(std::isnan(loss_of(outputs, targets, kind)));
    EXPECT_EQ(loss_of(outputs, targets, Loss::accuracy), 1 - 0.25 * static_cast<double>(columns));
  }
  EXPECT_EQ(loss_of(table({NAN, 2}, 1), std::vector<double>{NAN, 5}, Loss::mse, std::vector{0, 2}), 9);
}

TEST(NeatLoss, EqualsThatOfTheStoredOutputs) {
  for (const Shape& shape : {Shape{4500, 3}, Shape{2100, 3}, Shape{261, 5, 3}}) {
    const Population population(tangled_genomes(4, shape[0] != 4500));
    const Array inputs = normal_array(shape);
    Shape target_shape = shape;
    target_shape[shape.size() - 1] = 2;
    const Array targets = normal_array(target_shape, 2);
    const auto wanted = targets.to_vector<double>();
    const auto outputs = outputs_of(population, inputs);
    std::vector<double> expected(4);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      expected[i / wanted.size()] +=
          std::pow(outputs[i] - wanted[i % wanted.size()], 2) / static_cast<double>(wanted.size());
    }
    for (const Executor& executor : all_executors()) {
      EXPECT_TRUE(agree(losses_of(population, inputs, targets, {}, executor), expected, 1e-12)) << shape;
    }
  }
}

TEST(NeatLoss, ThreadsPartsAndSharesChangeNoBit) {
  const Executor executor = Executor::host();
  const Population population(synthetic::population(3, 2, 4, 8));
  const Index rows = 2 * LossSum::share_rows + 2100;
  const Array inputs = normal_array({rows, 2}).as(DType::float32);
  const Array targets = normal_array({rows}, 2);
  const auto expected = losses_of(population, inputs, targets, {}, Executor::host(1));
  EXPECT_EQ(losses_of(population, inputs, targets, {}, executor), expected);

  std::vector<double> losses(3);
  loss(executor, population, Dataset(executor, population, inputs, targets), losses);
  EXPECT_EQ(losses, expected);

  std::vector<double> joined;
  for (const auto& [first, last] :
       {std::pair(Index{0}, LossSum::share_rows), std::pair(LossSum::share_rows, rows)}) {
    LossSum sum(executor, population, {}, first);
    for (Index begin = first; begin < last; begin += 3 * LossSum::part_rows) {
      const Index end = std::min(begin + 3 * LossSum::part_rows, last);
      sum.add(inputs.slice(0, begin, end), targets.slice(0, begin, end));
    }
    joined.insert(joined.end(), sum.partial_sums().begin(), sum.partial_sums().end());
  }
  EXPECT_EQ(LossSum::means(joined, 3), expected);
}

TEST(NeatLoss, HostRowsGoThroughAnyExecutorInPiecesWithTheSameBits) {
  const Index rows = 3 * LossSum::part_rows + 7;
  const Array inputs = normal_array({rows, 3});
  const Array targets = normal_array({rows, 2}, 2).as(DType::float32);
  for (const bool recurrent : {false, true}) {
    const Population population(tangled_genomes(3, recurrent));
    for (const Executor& executor : all_executors()) {
      const auto losses = losses_of(population, inputs, targets, {}, executor);
      const auto outputs = outputs_of(population, inputs, {}, executor);
      const hotloop::testing::SmallPieces pieces;
      EXPECT_TRUE(agree(losses_of(population, inputs, targets, {}, executor), losses, 0));
      const Array narrower = Array::zeros(DType::float32, output_shape(population, inputs));
      activate(executor, population, inputs, narrower);
      EXPECT_TRUE(
          agree(narrower.to_vector<double>(), Array(outputs).as(DType::float32).to_vector<double>(), 0));
    }
  }
}

TEST(NeatLoss, BadTargetsAndWeightsAreRefusedByRow) {
  const Array one = table({1, 2}, 1);
  const Array two = table({1, 2, 3, 4}, 2);
  EXPECT_THAT(
      [&] {
        loss_of(one, table({1, NAN}, 1), Loss::mse);
      },
      fails_with("targets, row 1 (counted from 0): found nan"));
  EXPECT_THAT([&] { loss_of(one, one, Loss::mse, std::vector{1, -1}); }, fails_with("weights, row 1"));
  EXPECT_THAT([&] { loss_of(one, one, Loss::mse, std::vector{0, 0}); }, fails_with("with a weight above 0"));
  EXPECT_THAT([&] { loss_of(one, one, Loss::accuracy); },
              fails_with("found 2; expected numbers from 0 to 1"));
  EXPECT_THAT([&] { loss_of(two, one, Loss::accuracy); }, fails_with("a class number from 0 to 1"));
  EXPECT_THAT([&] { loss_of(two, one, Loss::mse); },
              fails_with("targets have 1 columns, but network 0 has 2 output_keys"));
  EXPECT_THAT(
      [&] {
        loss_of(one, std::vector{1, 2, 3}, Loss::mse);
      },
      fails_with("targets have the shape (3,)"));
  EXPECT_THAT([&] { loss_of(one.slice(0, 0, 0), one.slice(0, 0, 0), Loss::mse); },
              fails_with("at least one row"));
}

}  // namespace
}  // namespace hotloop::neat
