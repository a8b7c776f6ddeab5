#pragma once

// Matrix factorization of ratings and of implicit feedback. docs/factorization.md describes the method.
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hotloop/factorize/exchange.hpp"
#include "hotloop/factorize/model.hpp"
#include "hotloop/factorize/ratings.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize {

/// Implicit feedback uses `rank`, `epochs`, `seed`, `regularization` and `confidence` as RankingOptions does,
/// and of the others only `precision` and those for several processes.
struct Options {
  /// Unset, it is 32 for ratings.
  std::optional<int> rank{};
  int epochs = 20;
  std::uint64_t seed = 0;
  /// The first step of a row with few ratings. This and `regularization` apply to ratings scaled to a
  /// variance of 1, so neither depends on the units.
  double learning_rate = 0.22;
  /// The penalty on the factors for each rating. Unset, it is tuned during the run.
  std::optional<double> regularization{};
  bool biases = true;
  /// The type of the factors: float32 or float64.
  DType precision = DType::float32;

  /// Ratings to score after each epoch: others than those trained on, or a share kept back from them.
  std::optional<Ratings> validation{};
  double validation_share = 0;
  /// With validation, the best epoch's model is returned, and training stops after this many epochs in a row
  /// that are no better. 0 never stops.
  int patience = 5;

  /// Groups of users, and of items, in the block schedule: the most threads that can work at once. 0 derives
  /// it from the number of ratings.
  int blocks = 0;
  Exchange* exchange = nullptr;
  /// Each process of the exchange passes only its part of the ratings, which follows that of the process
  /// before it. The ids must have labels, and the same in all parts.
  bool own_ratings = false;

  /// For implicit feedback only.
  std::optional<double> confidence{};
};

struct Epoch {
  /// Each rating's error is taken during the epoch, just before the update that it causes.
  double training_rmse;
  std::optional<double> validation_rmse;
};

struct Fit {
  Model model;
  /// Empty for implicit feedback.
  std::vector<Epoch> history;
  /// The epoch or sweep that `model` is from, counted from 1.
  int epoch = 0;
};

/// Fits ratings by stochastic gradient descent on a conflict-free block schedule. Pairs, weights, and ratings
/// that are all equal are implicit feedback, which is fitted by alternating least squares. On the host, the
/// same ratings and options give the same bits at any number of threads or processes.
Fit fit(const Executor& executor, const Ratings& ratings, const Options& options = {});

/// Settings that are left unset are tuned on interactions that are held back.
struct RankingOptions {
  std::optional<int> rank{};
  /// A typical interaction counts 1 + `confidence` times as much as a pair without one.
  std::optional<double> confidence{};
  /// The penalty on a user's factors.
  std::optional<double> regularization{};
  /// The most passes over the interactions. The fit ends earlier once they gain little.
  int sweeps = 20;
  std::uint64_t seed = 0;
  Exchange* exchange = nullptr;
};

/// A model of ratings with its `ranking`, which is fitted to the lists of rated items.
Model fit_ranking(const Executor& executor, const Model& model, const RankingOptions& options = {});

struct PredictOptions {
  /// Whether predictions are clipped to the range of the training ratings.
  bool clip = true;
};

/// One prediction for each pair of the ids, which broadcast. An unseen user or item adds nothing to the mean;
/// ids of another type than the model's are an error. A grid of users by items adds its products in another
/// order, so its last bits may differ from those of a list of the same pairs.
void predict(const Executor& executor, const Model& model, const IdColumn& users, const IdColumn& items,
             const Array& predictions, const PredictOptions& options = {});

/// The root mean square error of the clipped predictions.
double rmse(const Executor& executor, const Model& model, const Ratings& ratings);

enum class Order : std::uint8_t {
  /// By how likely the user is to pick an item, times its predicted rating on a scale from 0 to 1.
  ranking,
  /// By the unclipped prediction alone. For implicit feedback the two are the same.
  rating,
};

struct RecommendOptions {
  bool include_rated = false;
  Order by = Order::ranking;
};

/// Fills `items` and `scores`, both users x n, best first. Items are positions in `model.items.ids`. Places
/// that no item is left for hold -1 and NaN. If the model lacks a ranking that is needed, each call fits one:
/// use `fit_ranking` or a Recommender to do that once.
void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options = {});

struct EvaluateOptions {
  /// The length of each list.
  Index n = 10;
  /// The least value of a relevant pair. Unset, it is the model's mean for ratings, and any weight above 0.
  std::optional<double> liked{};
  Order by = Order::ranking;
};

/// Means over the `users` that have a relevant item.
struct Evaluation {
  double precision = 0;
  double recall = 0;
  double ndcg = 0;
  Index users = 0;
};

/// A model in service. It lays the model out for scoring in the executor's memory, and fits a missing
/// ranking, when a call first needs that. Any threads may call it, and its copies stand for the same model.
/// The arrays of the model that it is given must not change meanwhile, and it never changes them.
class Recommender {
 public:
  Recommender(const Executor& executor, const Model& model);

  /// Returns how many of the users are unseen. Their lists are only by popularity.
  Index recommend(const IdColumn& users, const Array& items, const Array& scores,
                  const RecommendOptions& options = {}) const;

  /// Like `recommend`, with the other items whose factors have the largest cosines with those of each item.
  /// An unseen item is an error.
  void similar_items(const IdColumn& items, const Array& similar, const Array& scores,
                     Order by = Order::ranking) const;

  /// How well the recommendations find held-out pairs. Pairs that the model already has are left out.
  [[nodiscard]] Evaluation evaluate(const Ratings& held_out, const EvaluateOptions& options = {}) const;

  /// Fits the users of these ratings again, and adds new users and items. Known items stay as they are.
  void partial_fit(const Ratings& ratings);

  /// The model as it stands.
  [[nodiscard]] Model model() const;
  /// Only what `predict` and `rmse` read, which takes no time after an update.
  [[nodiscard]] Model predictor() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The model with new users, each fitted to their ratings by a linear solve. The items stay as they are, and
/// ratings of unseen items are left out. A user that the model already has is an error.
Model fold_in(const Executor& executor, const Model& model, const Ratings& ratings);

struct TextbookOptions {
  Index max_steps = 1000;
  double threshold = 0.001;
  double alpha = 0.0002;
  double beta = 0.02;
};

/// The textbook loop, in its own order, without biases. `ratings` is N x M with 0 or NaN for missing. `p`
/// (N x K) and `q` (K x M) hold the starting factors and receive the result. Returns the last loss.
/// Each update needs the one before, which leaves too little parallel work for a GPU: the host does it.
double factorize_dense(const Executor& executor, const Array& ratings, const Array& p, const Array& q,
                       const TextbookOptions& options = {});

}  // namespace hotloop::factorize
