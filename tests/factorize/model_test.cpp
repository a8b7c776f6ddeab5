#include <cmath>
#include <random>
#include <set>

#include "hotloop/io/model_file.hpp"
#include "hotloop/io/model_format.hpp"
#include "reference.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::testing {
namespace {

constexpr factorize::RecommendOptions by_rating{.by = factorize::Order::rating};

// Dense enough that every id occurs, so ids are positions.
const Triples& known_ratings() {
  static const Triples data = Planted{61, 83}.draw(3000);
  return data;
}

factorize::Model small_model(int rank, DType precision = DType::float32) {
  return factorize::fit(Executor(), known_ratings().ratings(),
                        {.rank = rank, .epochs = 5, .precision = precision})
      .model;
}

TEST(Predict, EqualsThePlainSumForSeenAndUnseenIds) {
  const Triples pairs = Planted{70, 95}.draw(1000, 1);
  for (const Executor& executor : all_executors()) {
    for (const int rank : {1, 7, 33}) {
      factorize::Model model = small_model(rank);
      model.highest = 3.5;
      const PlainModel plain(model);
      std::vector<double> free(1000);
      std::vector<float> clipped(1000);
      factorize::predict(executor, model, pairs.users, pairs.items, free, {.clip = false});
      factorize::predict(executor, model, pairs.users, pairs.items, clipped);
      for (std::size_t i = 0; i < free.size(); ++i) {
        const double expected = plain.predict(pairs.users[i] < 61 ? pairs.users[i] : -1,
                                              pairs.items[i] < 83 ? pairs.items[i] : -1);
        ASSERT_NEAR(free[i], expected, 1e-5);
        ASSERT_NEAR(clipped[i], std::clamp(expected, model.lowest, 3.5), 1e-5);
      }
    }
  }
}

TEST(Predict, BroadcastsIdsToAGridEitherWayRound) {
  const Triples ids = Planted{70, 95}.draw(50, 2);
  for (const Executor& executor : all_executors()) {
    for (const DType precision : {DType::float32, DType::float64}) {
      factorize::Model model = small_model(7, precision);
      model.highest = 3.5;
      const PlainModel plain(model);
      const Array by_user = Array::empty(DType::float64, {50, 50});
      const Array by_item = Array::empty(DType::float64, {50, 50});
      factorize::predict(executor, model, Array(ids.users).with_new_axis(1), ids.items, by_user);
      factorize::predict(executor, model, ids.users, Array(ids.items).with_new_axis(1), by_item);
      std::vector<double> expected;
      for (const auto user : ids.users) {
        for (const auto item : ids.items)
          expected.push_back(
              std::clamp(plain.predict(user < 61 ? user : -1, item < 83 ? item : -1), model.lowest, 3.5));
      }
      const auto are_close = ::testing::Pointwise(::testing::DoubleNear(1e-5), expected);
      EXPECT_THAT(by_user.to_vector<double>(), are_close);
      EXPECT_THAT(by_item.transposed().to_vector<double>(), are_close);
    }
  }
}

TEST(Predict, RefusesIdsOfTheOtherType) {
  const std::vector<std::string> text{"31"};
  const std::vector<int> number{31};
  std::vector<double> out(1);
  EXPECT_THAT([&] { factorize::predict(Executor(), small_model(2), text, number, out); },
              fails_with("user ids are text, such as '31', but those of the model are integers"));
}

std::vector<double> plain_best_scores(const PlainModel& plain, int user, Index n) {
  std::set<int> rated;
  for (std::size_t i = 0; i < known_ratings().users.size(); ++i) {
    if (known_ratings().users[i] == user) rated.insert(known_ratings().items[i]);
  }
  std::vector<double> scores;
  for (int item = 0; item < 83; ++item) {
    if (!rated.contains(item)) scores.push_back(plain.predict(user, item));
  }
  std::ranges::sort(scores, std::greater{});
  scores.resize(n, NAN);
  return scores;
}

TEST(Recommend, EqualsAFullSortWithoutTheRatedItems) {
  std::vector<int> users(62);
  std::iota(users.begin(), users.end(), -1);
  for (const Executor& executor : all_executors()) {
    for (const auto& [rank, n, precision] :
         {std::tuple{1, 1, DType::float32}, {20, 10, DType::float64}, {33, 90, DType::float32}}) {
      const factorize::Model model = small_model(rank, precision);
      const PlainModel plain(model);
      const Array items = Array::empty(DType::int64, {62, n});
      const Array scores = Array::empty(DType::float64, {62, n});
      factorize::recommend(executor, model, users, items, scores, by_rating);
      for (const int user : users) {
        const std::vector<double> expected = plain_best_scores(plain, user, n);
        for (Index place = 0; place < n; ++place) {
          const Index item = items.data<Index>()[(user + 1) * n + place];
          const double score = scores.data<double>()[(user + 1) * n + place];
          ASSERT_EQ(item < 0, std::isnan(expected[place]));
          ASSERT_EQ(item < 0, std::isnan(score));
          if (item < 0) continue;
          ASSERT_NEAR(score, expected[place], 1e-5);
          ASSERT_NEAR(score, plain.predict(user, item), 1e-5);
        }
      }
    }
  }
}

// With no factors to speak of, the scores are the items' biases.
factorize::Model model_of_biases(const std::vector<double>& biases, DType precision) {
  std::vector<std::int64_t> ids(biases.size());
  std::iota(ids.begin(), ids.end(), 0);
  factorize::Model model;
  model.users = {factorize::Ids(std::vector<std::int64_t>{0}), Array::zeros(precision, {1, 1}),
                 Array::zeros(precision, {1})};
  model.items = {factorize::Ids(ids), Array::zeros(precision, {std::ssize(ids), 1}),
                 Array(biases).as(precision)};
  return model;
}

TEST(Recommend, LongListsAreAStableSortHoweverTheScoresAreSpread) {
  std::mt19937 random(3);
  std::normal_distribution<float> normal;
  const std::vector<std::function<double()>> spreads{[&] { return normal(random); },
                                                     [&] { return std::round(8 * normal(random)); },
                                                     [&] { return std::exp(20 * normal(random)) * 1e-10F; },
                                                     [&] { return normal(random) > 3 ? 3e38F : -3e38F; },
                                                     [&] { return std::round(normal(random)) * 1e-44F; },
                                                     [] { return 1; }};
  for (const auto& draw : spreads) {
    std::vector<double> biases(1500);
    std::ranges::generate(biases, draw);
    std::vector<int> expected(biases.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, std::greater{}, [&](int item) { return biases[item]; });
    for (const Executor& executor : all_executors()) {
      for (const DType precision : {DType::float32, DType::float64}) {
        const factorize::Recommender recommender(executor, model_of_biases(biases, precision));
        for (const Index n : {24, 25, 300, 1499, 1500}) {
          const Array items = Array::empty(DType::int32, {1, n});
          recommender.recommend(std::vector{0}, items, Array::empty(DType::float64, {1, n}), by_rating);
          ASSERT_EQ(items.to_vector<int>(), std::vector(expected.begin(), expected.begin() + n)) << n;
        }
      }
    }
  }
}

TEST(Recommend, AUserAloneGetsTheBitsOfABatch) {
  std::vector<int> users(40);
  std::iota(users.begin(), users.end(), 0);
  for (const Executor& executor : all_executors()) {
    const factorize::Recommender recommender(executor, small_model(33, DType::float32));
    const Array items = Array::empty(DType::int32, {40, 5});
    const Array together = Array::empty(DType::float64, {40, 5});
    const Array alone = Array::empty(DType::float64, {1, 5});
    recommender.recommend(users, items, together);
    recommender.recommend(std::vector{17}, items.slice(0, 0, 1), alone);
    EXPECT_EQ(alone.to_vector<double>(), together.at(0, 17).to_vector<double>());
  }
}

TEST(FoldIn, ZeroesTheGradientOfTheRidgeObjective) {
  const Triples added{
      {100, 100, 100, 100, 100, 100, 101}, {0, 3, 9, 20, 41, 999, 999}, {5, 1, 4, 2, 3, 5, 5}};
  for (const Executor& executor : all_executors()) {
    const factorize::Model before = small_model(11, DType::float64);
    const factorize::Model after = factorize::fold_in(executor, before, added.ratings());
    ASSERT_EQ(after.users.ids.size(), 63);
    const PlainModel plain(after);
    const factorize::Penalties& penalties = after.penalties;
    for (int k = 0; k <= 11; ++k) {
      double gradient = k == 11
                            ? penalties.bias * plain.user_biases[61]
                            : penalties.weights[k] * penalties.factor * std::pow(5, 0.75) * plain.p[61][k];
      for (int i = 0; i < 5; ++i) {
        gradient -= (added.values[i] - plain.predict(61, added.items[i])) *
                    (k == 11 ? 1 : plain.q[added.items[i]][k]);
      }
      EXPECT_NEAR(gradient, 0, 1e-6);
    }
    EXPECT_EQ(plain.predict(62, 5), plain.predict(-1, 5));
    EXPECT_EQ(plain.predict(7, 5), PlainModel(before).predict(7, 5));
    EXPECT_THAT([&] { factorize::fold_in(executor, after, added.ratings()); },
                fails_with("already has the user 100"));
  }
}

TEST(ModelFile, ComesBackTheSameAndRefusesAnyCutOrChangedByte) {
  const std::vector<std::string> users{"ann", "", "zoë", "ann"};
  const factorize::Ratings ratings{users, std::vector<int>{5, -2, 5, 7}, std::vector<double>{1, 2, 3, 4}};
  const std::string bytes = io::model_to_bytes(factorize::fit(Executor(), ratings, {.rank = 3}).model);
  const factorize::Model model = io::model_from_bytes(bytes, "m");
  EXPECT_THAT(model.users.ids.texts(), ::testing::ElementsAre("", "ann", "zoë"));
  EXPECT_TRUE(io::model_to_bytes(model) == bytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 0x10;
    EXPECT_THROW(io::parse_model(changed, "m"), Error);
    EXPECT_THAT([&] { io::parse_model(bytes.substr(0, i), "m"); },
                fails_with(i < 8 ? "not a hotloop" : "cut short"));
  }
}

}  // namespace
}  // namespace hotloop::testing
