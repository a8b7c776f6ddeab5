#include <cmath>
#include <map>
#include <thread>

#include "hotloop/core/progress.hpp"
#include "hotloop/io/model_file.hpp"
#include "hotloop/io/model_format.hpp"
#include "reference.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::testing {
namespace {

using factorize::Model;
using factorize::Recommender;

const factorize::Options given_settings{.rank = 5, .epochs = 4, .regularization = 2, .confidence = 3};

// The largest derivative of the documented loss by the factors of one user, or of one item.
double steepest_slope(const Model& model, const Triples& pairs, int position, bool is_item) {
  const factorize::Ranking ranking = model.ranking.value_or(factorize::Ranking());
  const PlainModel plain(model);
  const auto& own = (is_item ? plain.q : plain.p)[position];
  const auto& others = is_item ? plain.p : plain.q;
  std::map<int, double> weights;
  for (std::size_t i = 0; i < pairs.users.size(); ++i) {
    if ((is_item ? pairs.items : pairs.users)[i] == position)
      weights[(is_item ? pairs.users : pairs.items)[i]] += pairs.values[i];
  }
  const double penalty = ranking.regularization * (is_item ? std::pow(weights.size() + 1, 0.25) : 1);
  double steepest = 0;
  for (std::size_t k = 0; k < own.size(); ++k) {
    double slope = penalty * own[k];
    for (int other = 0; other < std::ssize(others); ++other) {
      const double weight = weights.contains(other) ? weights[other] : 0;
      const double score = std::inner_product(own.begin(), own.end(), others[other].begin(), 0.0);
      slope += (1 + ranking.confidence * std::log2(1 + weight / ranking.typical_weight)) *
               (score - (weight > 0 ? 1 : 0)) * others[other][k];
    }
    steepest = std::max(steepest, std::abs(slope));
  }
  return steepest;
}

TEST(Ranking, UpdatesZeroTheGradientOfTheLossOverAllPairs) {
  const Triples added{{3, 3, 40, 40, 7, 9}, {0, 28, 1, 2, 30, 30}, {9, 0.5, 1, 4, 2, 2}};
  for (const Executor& executor : all_executors()) {
    for (const int rank : {1, 8, 21}) {
      Triples pairs = Clustered{40, 30}.draw(900);
      factorize::Options options = given_settings;
      options.rank = rank;
      const Model before = factorize::fit(executor, pairs.weights(), options).model;
      const std::string bytes = io::model_to_bytes(before);
      Recommender live(executor, before);
      for (const std::ptrdiff_t first : {0, 1, 2, 4}) {
        const std::ptrdiff_t end = std::max(first + 1, std::min<std::ptrdiff_t>(2 * first, 6));
        const Triples part{{added.users.begin() + first, added.users.begin() + end},
                           {added.items.begin() + first, added.items.begin() + end},
                           {added.values.begin() + first, added.values.begin() + end}};
        const factorize::Side earlier_users = live.model().users;
        live.partial_fit(part.weights());
        pairs.users.insert(pairs.users.end(), part.users.begin(), part.users.end());
        pairs.items.insert(pairs.items.end(), part.items.begin(), part.items.end());
        pairs.values.insert(pairs.values.end(), part.values.begin(), part.values.end());
        Model updated = live.model();
        EXPECT_LT(steepest_slope(updated, pairs, static_cast<int>(part.users[0]), false), 2e-3);
        if (part.items[0] != 30) continue;
        updated.users = earlier_users;  // A new item is fitted before its users move.
        EXPECT_LT(steepest_slope(updated, pairs, 30, true), 2e-3);
      }
      EXPECT_EQ(live.model().rated_items.size(), before.rated_items.size() + 6);
      EXPECT_TRUE(io::model_to_bytes(before) == bytes);
    }
  }
}

TEST(Ranking, FindsClustersWithTheSameBitsAtAnyThreadCount) {
  const Triples train = Clustered{200, 60}.draw(2000);
  const Triples test = Clustered{200, 60}.draw(600, 1);
  const auto fitted = [&](const Executor& executor) {
    return factorize::fit(executor, {train.users, train.items}, {.rank = 8}).model;
  };
  for (const Executor& executor : all_executors()) {
    // A cluster has 15 items, so chance finds a sixth of them.
    EXPECT_GT(Recommender(executor, fitted(executor)).evaluate({test.users, test.items}).recall, 0.9);
  }
  EXPECT_TRUE(io::model_to_bytes(fitted(Executor::host(1))) == io::model_to_bytes(fitted(Executor::host(3))));
}

TEST(Ranking, SortsManyPairsAlikeOnAnyThreads) {
  const Triples train = Clustered{1200, 60}.draw(80'000);
  const auto bytes = [&](int threads) {
    factorize::Options options = given_settings;
    options.epochs = 1;
    return io::model_to_bytes(factorize::fit(Executor::host(threads), train.weights(), options).model);
  };
  EXPECT_TRUE(bytes(1) == bytes(2));
}

TEST(Ranking, OfRatingsIsItsScoreTimesTheLiking) {
  const Triples train = Planted{61, 83}.draw(2000);
  for (const Executor& executor : all_executors()) {
    for (const DType precision : {DType::float32, DType::float64}) {
      const Model rated =
          factorize::fit(executor, train.ratings(), {.rank = 3, .epochs = 3, .precision = precision}).model;
      const Model model = factorize::fit_ranking(executor, rated, {6, 1.0, 3.0});
      Model picks;
      picks.users = model.ranking.value_or(factorize::Ranking()).users;
      picks.items = model.ranking.value_or(factorize::Ranking()).items;
      const Array items = Array::empty(DType::int32, {1, 83});
      const Array scores = Array::empty(DType::float64, {1, 83});
      for (const int user : {-1, 17}) {
        EXPECT_EQ(Recommender(executor, model).recommend(std::vector{user}, items, scores, {true}), user < 0);
        EXPECT_TRUE(std::ranges::is_sorted(scores.span<double>(), std::greater{}));
        const PlainModel plain_picks(picks), plain_ratings(model);
        for (Index place = 0; place < 83; ++place) {
          const int item = items.span<int>()[place];
          const double liking =
              (plain_ratings.predict(user, item) - model.lowest) / (model.highest - model.lowest);
          ASSERT_NEAR(scores.span<double>()[place], plain_picks.predict(user, item) * liking, 1e-5);
        }
      }
    }
  }
}

TEST(Ranking, UpdatesOfRatingsOneByOneEqualOneFoldIn) {
  const Triples added{{100, 100, 100, 100}, {0, 3, 9, 20}, {5, 1, 4, 2}};
  const Model before = factorize::fit(Executor(), Planted{61, 83}.draw(2000).ratings(),
                                      {.rank = 4, .epochs = 3, .precision = DType::float64})
                           .model;
  for (const Executor& executor : all_executors()) {
    Recommender live(executor, before);
    for (int i = 0; i < 4; ++i)
      live.partial_fit(Triples{{100}, {added.items[i]}, {added.values[i]}}.ratings());
    const PlainModel at_once(factorize::fold_in(executor, before, added.ratings()));
    EXPECT_THAT(PlainModel(live.model()).p[61],
                ::testing::Pointwise(::testing::DoubleNear(1e-6), at_once.p[61]));
  }
}

TEST(Ranking, ServesOtherThreadsDuringUpdates) {
  Recommender live(Executor(),
                   factorize::fit(Executor(), Clustered{40, 30}.draw(500).weights(), given_settings).model);
  const auto best_for = [&](int user) {
    const Array items = Array::empty(DType::int32, {1, 1});
    live.recommend(std::vector{user}, items, Array::empty(DType::float64, {1, 1}));
    return items.span<int>()[0];
  };
  const int expected = best_for(1);
  std::thread reader([&] {
    for (int i = 0; i < 100; ++i) EXPECT_EQ(best_for(1), expected);
  });
  int taken = 0;
  for (int best = best_for(0); best >= 0 && taken <= 30; best = best_for(0), ++taken)
    live.partial_fit({std::vector{0}, std::vector{best}});
  reader.join();
  EXPECT_EQ(live.model().rated_offsets.span<Index>()[1], 30);
}

TEST(Ranking, ComesBackFromAFileTheSameAndRefusesACutOne) {
  const Triples data = Clustered{6, 8}.draw(30);
  const Model rated = factorize::fit(Executor(), data.ratings(), {.rank = 2}).model;
  for (const Model& model : {factorize::fit(Executor(), data.weights(), given_settings).model,
                             factorize::fit_ranking(Executor(), rated)}) {
    const std::string bytes = io::model_to_bytes(model);
    EXPECT_EQ(io::parse_model(bytes, "m").header.version, 2);
    EXPECT_EQ(io::model_from_bytes(bytes, "m").is_implicit(), model.is_implicit());
    EXPECT_TRUE(io::model_to_bytes(io::model_from_bytes(bytes, "m")) == bytes);
    EXPECT_THAT([&] { io::parse_model(bytes.substr(0, bytes.size() - 8), "m"); }, fails_with("cut short"));
  }
}

TEST(Ranking, ReportsItsSearchAndCanBeCancelled) {
  const Triples data = Clustered{200, 60}.draw(2000);
  const ProgressScope scope([&](const Progress& progress) {
    if (!progress.note.empty()) fail(ErrorKind::cancelled, progress.note);
  });
  EXPECT_THAT([&] { factorize::fit(Executor(), data.weights(), {.rank = 4}); }, fails_with("trying rank 4"));
}

}  // namespace
}  // namespace hotloop::testing
