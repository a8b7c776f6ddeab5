#include "hotloop/factorize/detail/tuner.hpp"

#include <algorithm>
#include <cmath>

namespace hotloop::factorize::detail {
namespace {

constexpr double weight_limit = 3;
/// A factor with less energy is no longer penalised, so that it can recover and never becomes subnormal.
constexpr double faintest_energy = 1e-8;

/// The smallest penalty under which pure noise of variance 1 cannot form a factor. That is the largest
/// singular value of such noise on the rated pairs, once each row and column is divided by the root of its
/// n^(3/4).
double noise_edge(const Schedule& schedule) {
  double variance = 1 / static_cast<double>(schedule.block_begin.back());
  double inverse_roots = 0;
  for (const Groups* side : {&schedule.users, &schedule.items}) {
    double sum = 0;
    for (Index row = 0; row < side->rows(); ++row) {
      const auto ratings = static_cast<double>(side->ratings_of_row[row]);
      sum += side->visits_of_row[row] / std::sqrt(ratings * std::sqrt(ratings));
    }
    variance *= sum;
    inverse_roots += 1 / std::sqrt(static_cast<double>(side->positions()));
  }
  return std::sqrt(variance) * inverse_roots;
}

}  // namespace

Tuner::Tuner(const Options& options, const Schedule& schedule)
    : options_(options),
      ratings_(static_cast<double>(schedule.block_begin.back())),
      noise_edge_(noise_edge(schedule)),
      weights_(rank_of(options), 1.0) {}

Hyperparameters Tuner::hyperparameters(SideIndex side) const {
  const double remaining = 1 - static_cast<double>(epoch_) / options_.epochs;
  return {.factor_rate = options_.learning_rate * remaining,
          .bias_rate = options_.biases ? 8 * remaining / (2 + epoch_) : 0,
          .bias_penalty = bias_penalties_[side],
          .factor_penalty = options_.regularization ? 0 : penalty_ * noise_edge_,
          .penalty_per_rating = options_.regularization.value_or(0),
          .largest_weight = std::ranges::max(weights_)};
}

double Tuner::probe_share() const {
  return epoch_ < options_.epochs * 3 / 4 ? std::min(0.05, 100'000 / ratings_) : 0;
}

Penalties Tuner::penalties(double scale) const {
  const Hyperparameters now = hyperparameters(user_side);
  Penalties result{.bias = options_.biases ? now.bias_penalty : HUGE_VAL,
                   .factor = now.factor_penalty * scale,
                   .factor_per_rating = now.penalty_per_rating * scale,
                   .weights = weights_};
  std::ranges::replace(result.weights, 0.0, weight_limit);
  return result;
}

void Tuner::finish_epoch(const ErrorSums& errors, const std::array<FactorSums, 2>& sides) {
  if (probe_share() > 0) read_probe(errors);
  if (epoch_ > 0) reweigh_factors(sides);
  for (const SideIndex side : {user_side, item_side}) {
    // The best penalty is the variance of the noise over that of the biases (MacKay, "Bayesian
    // interpolation", 1992).
    const FactorSums& sums = sides[side];
    if (sums.squared_biases == 0) continue;
    bias_penalties_[side] = std::clamp(noise_ * sums.determined_biases / sums.squared_biases, 0.01, 100.0);
  }
  ++epoch_;
}

/// The best penalty is nearly proportional to the variance of the noise. The ratio falls if larger products
/// <p, q> would predict the probe better, and rises if smaller ones would.
void Tuner::read_probe(const ErrorSums& errors) {
  // The added terms act as a prior, which outweighs a probe of only a few ratings.
  noise_ = (errors.probe_squared_error + first_noise) / (errors.probed + 1);
  const double evidence = errors.probe_squared_dot + 4 * noise_;
  explained_share_ =
      errors.probe_squared_dot / (errors.probe_squared_dot + errors.probe_squared_error + first_noise);
  if (epoch_ > 0) {
    const double usual_stretch = 0.2 * std::sqrt(noise_);
    const double stretch =
        (errors.probe_error_times_dot - usual_stretch * errors.probe_squared_dot) / evidence;
    penalty_per_noise_ =
        std::clamp(penalty_per_noise_ * std::exp(-std::clamp(0.7 * stretch, -0.1, 0.1)), 0.35, 1.2);
  }
  penalty_ = penalty_per_noise_ * noise_ + 0.1 * std::sqrt(noise_);
}

/// Weak factors get a higher penalty, so that too high a rank does no harm. The less noise the ratings have,
/// the stronger the effect. This is a mild form of automatic relevance determination.
void Tuner::reweigh_factors(const std::array<FactorSums, 2>& sides) {
  std::vector<double> energy(weights_.size());
  double sum = 0;
  double sum_of_squares = 0;
  for (std::size_t k = 0; k < energy.size(); ++k) {
    energy[k] = std::sqrt(sides[user_side].energy[k] * sides[item_side].energy[k]);
    sum += energy[k];
    sum_of_squares += energy[k] * energy[k];
  }
  // With a larger exponent, a weak but real factor would be penalised until it vanished.
  const double exponent = options_.regularization ? 0 : std::min(2 * explained_share_, 0.45);
  for (std::size_t k = 0; k < energy.size(); ++k) {
    weights_[k] = energy[k] < faintest_energy
                      ? 0
                      : std::clamp(std::pow(sum_of_squares / sum / energy[k], exponent), 1 / weight_limit,
                                   weight_limit);
  }
}

}  // namespace hotloop::factorize::detail
