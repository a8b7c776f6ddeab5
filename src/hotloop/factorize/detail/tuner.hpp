#pragma once

// Everything here is in standard units, in which the ratings have mean 0 and variance 1.
#include <array>

#include "hotloop/factorize/detail/schedule.hpp"

namespace hotloop::factorize::detail {

/// Sums over the ratings of an epoch. The *probe* is a small share of them that is scored but not trained on.
/// A "dot" is the product <p, q> of a user's and an item's factors.
struct ErrorSums {
  double trained = 0, squared_error = 0;
  double probed = 0, probe_squared_error = 0, probe_error_times_dot = 0, probe_squared_dot = 0;

  HOTLOOP_FUNCTION void operator+=(const ErrorSums& other) {
    trained += other.trained;
    squared_error += other.squared_error;
    probed += other.probed;
    probe_squared_error += other.probe_squared_error;
    probe_error_times_dot += other.probe_error_times_dot;
    probe_squared_dot += other.probe_squared_dot;
  }
};

/// Sums over the rows of one side, where n is the number of a row's ratings.
struct FactorSums {
  std::vector<double> energy;  ///< For each factor p, the sum of n^(3/4) p^2.
  double squared_biases;
  double determined_biases;  ///< How many biases the data determines: the sum of n / (n + bias penalty).
};

/// The learning rates and penalties of one side during one epoch.
struct Hyperparameters {
  double factor_rate, bias_rate, bias_penalty;
  /// The factors of a row with n ratings have the penalty `factor_penalty n^(3/4) + penalty_per_rating n`.
  double factor_penalty, penalty_per_rating;
  double largest_weight;
};

enum SideIndex : std::uint8_t { user_side, item_side };

/// Chooses the learning rates and penalties of each epoch from what the last one measured.
class Tuner {
 public:
  Tuner(const Options& options, const Schedule& schedule);

  [[nodiscard]] Hyperparameters hyperparameters(SideIndex side) const;
  /// What the penalty of each factor is multiplied by.
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }
  /// The share of the ratings in the probe. It is 0 in the last epochs, which train on all of them.
  [[nodiscard]] double probe_share() const;
  /// The penalties for new users, in the units of ratings whose standard deviation is `scale`.
  [[nodiscard]] Penalties penalties(double scale) const;

  void finish_epoch(const ErrorSums& errors, const std::array<FactorSums, 2>& sides);

 private:
  void read_probe(const ErrorSums& errors);
  void reweigh_factors(const std::array<FactorSums, 2>& sides);

  // The first guesses only have to serve for one epoch.
  static constexpr double first_noise = 0.7;

  const Options& options_;
  double ratings_;
  double noise_edge_;
  int epoch_ = 0;
  double noise_ = first_noise;  ///< The variance of the ratings that no model could explain.
  double penalty_per_noise_ = 0.55;
  double penalty_ = 0.2;  ///< On the factors, in units of the noise edge.
  double explained_share_ = 0;
  std::array<double, 2> bias_penalties_{5, 5};
  std::vector<double> weights_;
};

}  // namespace hotloop::factorize::detail
