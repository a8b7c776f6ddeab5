#include <sys/resource.h>

#include <cmath>
#include <cstdlib>

#include "../../tests/factorize/reference.hpp"
#include "../../tests/factorize/synthetic.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

// In the proportions of MovieLens 10M.
testing::Planted planted_for(Index ratings) {
  const double scale = std::sqrt(static_cast<double>(ratings) / 1e7);
  return {static_cast<Index>(70000 * scale), static_cast<Index>(10700 * scale)};
}

// Items are updates, and the time includes the set-up. Arguments: millions of ratings, rank, and the percent
// of the ratings that one user has.
void factorize_fit(benchmark::State& state) {
  constexpr int epochs = 5;
  const Index count = state.range(0) * 1'000'000;
  const auto rank = static_cast<int>(state.range(1));
  testing::Planted planted = planted_for(count);
  planted.busy_user = static_cast<double>(state.range(2)) / 100;
  const testing::Triples train = planted.draw(count);
  const testing::Triples test = planted.draw(100'000, 1);
  factorize::Model model;
  measure(state,
          {.items = count * epochs, .limit = Limit::fma_float, .multiply_adds = 7 * count * epochs * rank},
          [&] {
            model = {};
            model = factorize::fit(executor(), train.ratings(), {.rank = rank, .epochs = epochs}).model;
          });
  check(state, factorize::rmse(executor(), model, test.ratings()) < 1.5 * planted.noise, "the fit is poor");
}
HOTLOOP_BENCHMARK(factorize_fit)->Args({1, 32, 0})->Args({10, 32, 0})->Args({10, 128, 0})->Args({10, 32, 50});

// It needs 3 GB, so it runs only if HOTLOOP_PERF_LARGE is set. The peak includes the input and the factors.
void factorize_fit_large(benchmark::State& state) {
  factorize_fit(state);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_bytes_per_rating"] =
      1024 * static_cast<double>(usage.ru_maxrss) / (1e6 * static_cast<double>(state.range(0)));
}
HOTLOOP_BENCHMARK(factorize_fit_large)
    ->Name(std::getenv("HOTLOOP_PERF_LARGE") != nullptr ? "factorize_fit_large"
                                                        : "DISABLED_factorize_fit_large")
    ->Args({100, 32, 0});

struct Trained {
  testing::Planted planted{20000, 10700};
  testing::Triples ratings = planted.draw(2'000'000);
  factorize::Model model;

  explicit Trained(Index rank)
      : model(factorize::fit(executor(), ratings.ratings(), {.rank = static_cast<int>(rank), .epochs = 5})
                  .model) {}
};

void factorize_predict(benchmark::State& state) {
  const Trained trained(state.range(0));
  const auto& [users, items, values] = trained.ratings;
  std::vector<double> predictions(users.size());
  measure(state, {.items = std::ssize(users), .bytes = std::ssize(users) * (16 + 8 * state.range(0))},
          [&] { factorize::predict(executor(), trained.model, users, items, predictions); });
  const double expected = testing::PlainModel(trained.model).predict(users.back(), items.back());
  check(state, std::abs(predictions.back() - expected) < 1e-4, "a prediction differs from the reference");
}
HOTLOOP_BENCHMARK(factorize_predict)->Arg(32);

// Items are users.
void factorize_recommend(benchmark::State& state) {
  const Trained trained(state.range(0));
  const factorize::Model& model = trained.model;
  const Index users = model.users.ids.size();
  const Array items = Array::empty(DType::int32, {users, 10});
  const Array scores = Array::empty(DType::float64, {users, 10});
  measure(state,
          {.items = users, .limit = Limit::fma_float, .multiply_adds = users * model.items.factors.size()},
          [&] {
            factorize::recommend(executor(), model, model.users.ids.integers(), items, scores,
                                 {.by = factorize::Order::rating});
          });
  const double expected = testing::PlainModel(model).predict(users - 1, items.span<std::int32_t>().back());
  check(state, std::abs(scores.span<double>().back() - expected) < 1e-4,
        "a score differs from the reference");
}
HOTLOOP_BENCHMARK(factorize_recommend)->Arg(32)->Arg(128);

// Items are users, each with 100 ratings.
void factorize_fold_in(benchmark::State& state) {
  Trained trained(state.range(0));
  for (std::int32_t& user : trained.ratings.users) user += static_cast<std::int32_t>(trained.planted.users);
  const factorize::Ratings added = trained.ratings.ratings();
  factorize::Model model;
  measure(state,
          {.items = trained.planted.users,
           .limit = Limit::fma_double,
           .multiply_adds = added.values.size() * state.range(0) * state.range(0) / 2},
          [&] { model = factorize::fold_in(executor(), trained.model, added); });
  check(state, factorize::rmse(executor(), model, added) < 1.5 * trained.planted.noise, "the fit is poor");
}
HOTLOOP_BENCHMARK(factorize_fold_in)->Arg(32);

}  // namespace
}  // namespace hotloop::perf
