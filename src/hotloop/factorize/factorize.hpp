#pragma once

// Matrix factorization of ratings. docs/factorization.md describes the method.
#include <cstdint>
#include <optional>
#include <vector>

#include "hotloop/factorize/exchange.hpp"
#include "hotloop/factorize/model.hpp"
#include "hotloop/factorize/ratings.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize {

struct Options {
  int rank = 32;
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
};

struct Epoch {
  /// Each rating's error is taken during the epoch, just before the update that it causes.
  double training_rmse;
  std::optional<double> validation_rmse;
};

struct Fit {
  Model model;
  std::vector<Epoch> history;
  /// The epoch that `model` is from, counted from 1.
  int epoch = 0;
};

/// Stochastic gradient descent on a conflict-free block schedule. On the host, the same ratings and options
/// give the same bits at any number of threads or processes.
Fit fit(const Executor& executor, const Ratings& ratings, const Options& options = {});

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

struct RecommendOptions {
  bool include_rated = false;
};

/// Fills `items` and `scores`, both users x n, best first. Items are positions in `model.items.ids`, and
/// scores are unclipped predictions. Places that no item is left for hold -1 and NaN.
void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options = {});

/// A model laid out for scoring in an executor's memory. Make it once to serve many calls, from any threads;
/// the model's arrays must not change meanwhile.
class Recommender {
 public:
  Recommender(const Executor& executor, const Model& model);

  void recommend(const IdColumn& users, const Array& items, const Array& scores,
                 const RecommendOptions& options = {}) const;

 private:
  Executor executor_;
  Model model_;
  Array item_panels_;
};

/// The model with new users, each fitted to their ratings by one linear solve. The items stay as they are,
/// and ratings of unseen items are left out. A user that the model already has is an error.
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
