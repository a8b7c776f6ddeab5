#include <cmath>

#include "hotloop/core/progress.hpp"
#include "hotloop/io/model_file.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::testing {
namespace {

using factorize::fit;
using factorize::rmse;

TEST(Fit, FindsAPlantedModelInBothPrecisions) {
  const Triples train = Planted{}.draw(30000);
  const Triples test = Planted{}.draw(3000, 1);
  for (const Executor& executor : all_executors()) {
    for (const DType precision : {DType::float32, DType::float64}) {
      const factorize::Fit result = fit(executor, train.ratings(), {.precision = precision});
      EXPECT_EQ(result.model.users.factors.dtype(), precision);
      EXPECT_EQ(result.history.size(), 20);
      EXPECT_LT(rmse(executor, result.model, test.ratings()), 1.15 * Planted{}.noise);
    }
  }
}

TEST(Fit, ABusyUserOrItemIsFittedAsWellInCopiesAsWhole) {
  for (const Planted planted : {Planted{.busy_user = 0.5}, Planted{.busy_item = 0.5}}) {
    const Triples train = planted.draw(40000);
    const Triples test = planted.draw(4000, 1);
    const auto score = [&](int blocks) {
      return rmse(Executor(), fit(Executor(), train.ratings(), {.rank = 8, .blocks = blocks}).model,
                  test.ratings());
    };
    EXPECT_LT(score(8), 1.02 * score(1));
  }
}

TEST(Fit, GivesTheSameBitsAtAnyThreadCountAndOthersForAnotherSeed) {
  const Triples data = Planted{.users = 2000, .busy_user = 0.2}.draw(150000);
  const auto bytes = [&](int threads, std::uint64_t seed) {
    return io::model_to_bytes(
        fit(Executor::host(threads), data.ratings(), {.rank = 16, .epochs = 3, .seed = seed}).model);
  };
  const std::string alone = bytes(1, 0);
  EXPECT_TRUE(bytes(2, 0) == alone);
  EXPECT_TRUE(bytes(3, 0) == alone);
  EXPECT_FALSE(bytes(1, 1) == alone);
}

TEST(Fit, DoesNotDependOnTheUnitsOrOnHowIdsAreStored) {
  const Triples data = Planted{}.draw(5000);
  std::vector<std::int64_t> scattered;
  std::vector<double> interleaved;
  for (std::size_t i = 0; i < data.users.size(); ++i) {
    scattered.push_back((data.users[i] - 100) * std::int64_t{1'000'000'007});
    interleaved.insert(interleaved.end(), {1e9 + 64.0 * data.values[i], NAN});
  }
  const factorize::Ratings other{scattered, Array(data.items).as(DType::uint8),
                                 Array(interleaved).reshape({5000, 2}).at(1, 0)};
  const double expected = 64 * rmse(Executor(), fit(Executor(), data.ratings()).model, data.ratings());
  EXPECT_NEAR(rmse(Executor(), fit(Executor(), other).model, other), expected, 1e-4 * expected);
}

TEST(Fit, CopesWithOneRatingConstantRatingsAndWildOutliers) {
  const Triples one{{7}, {9}, {4.5F}};
  EXPECT_EQ(rmse(Executor(), fit(Executor(), one.ratings(), {.blocks = 4}).model, one.ratings()), 0);
  Triples data = Planted{}.draw(20000);
  for (float& value : data.values) value = std::exp(3 * value);
  const factorize::Fit wild = fit(Executor(), data.ratings());
  EXPECT_LT(wild.history.back().training_rmse, wild.history.front().training_rmse);
  std::ranges::fill(data.values, 2);
  EXPECT_EQ(rmse(Executor(), fit(Executor(), data.ratings()).model, data.ratings()), 0);
}

TEST(Fit, StopsEarlyAndKeepsTheBestEpoch) {
  const Planted noisy{.noise = 1.5};
  const Triples train = noisy.draw(6000);
  const Triples check = noisy.draw(2000, 1);
  const factorize::Fit result =
      fit(Executor(), train.ratings(),
          {.epochs = 50, .regularization = 0, .validation = check.ratings(), .patience = 2});
  ASSERT_EQ(result.history.size(), result.epoch + 2);
  EXPECT_LT(result.epoch, 20);
  EXPECT_EQ(rmse(Executor(), result.model, check.ratings()),
            result.history[result.epoch - 1].validation_rmse);
}

TEST(Fit, NeverTrainsOnTheValidationShare) {
  const Triples train = Planted{.noise = 1.5}.draw(6000);
  const factorize::Fit result =
      fit(Executor(), train.ratings(), {.regularization = 0, .validation_share = 0.2, .patience = 0});
  EXPECT_LT(result.history.back().training_rmse, 0.5);
  EXPECT_GT(result.history.back().validation_rmse, 1.5);
  EXPECT_EQ(result.model.rated_items.size(), 6000);
}

TEST(Fit, ReportsEachEpochAndCanBeCancelled) {
  const Triples data = Planted{}.draw(1000);
  std::vector<std::string> notes;
  const ProgressScope scope([&](const Progress& progress) {
    if (!progress.note.empty()) notes.emplace_back(progress.note);
    if (notes.size() == 3) fail(ErrorKind::cancelled, "enough");
  });
  EXPECT_THAT([&] { fit(Executor(), data.ratings()); }, fails_with("enough"));
  EXPECT_THAT(notes.back(), ::testing::StartsWith("epoch 3: training RMSE 0."));
}

TEST(Fit, NamesWhatIsWrong) {
  Triples data = Planted{}.draw(3000);
  const auto refusal = [](const factorize::Ratings& ratings,
                          const factorize::Options& options = {}) -> std::string {
    try {
      fit(Executor(), ratings, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal(data.ratings(), {.learning_rate = 5}), HasSubstr("learning_rate 5 is too high"));
  EXPECT_THAT(refusal(data.ratings(), {.rank = 0}), HasSubstr("rank is 0"));
  EXPECT_THAT(refusal(data.ratings(), {.validation_share = 1e-6}), HasSubstr("holds none"));
  EXPECT_THAT(refusal(Triples{}.ratings()), HasSubstr("no ratings"));
  EXPECT_THAT(refusal({data.values, data.items, data.values}), HasSubstr("user ids are float32"));
  EXPECT_THAT(refusal({{data.users, factorize::Ids(std::vector<std::int64_t>{5})}, data.items, data.values}),
              HasSubstr("there are 1 labels"));
  data.values[17] = NAN;
  EXPECT_THAT(refusal(data.ratings()), HasSubstr("rating at index 17 is nan"));
  data.items.pop_back();
  EXPECT_THAT(refusal(data.ratings()), HasSubstr("2999 item ids"));
}

}  // namespace
}  // namespace hotloop::testing
