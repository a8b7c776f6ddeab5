#include "hotloop/factorize/detail/tuner.hpp"

#include <algorithm>
#include <cmath>

namespace hotloop::factorize::detail {
namespace {

// The first guesses only have to serve for one epoch.
constexpr double first_noise = 0.7;
constexpr double first_caution = 0.55;
constexpr double first_strength = 0.2;
constexpr double first_bias_penalty = 5;

constexpr double weight_limit = 3;
/// A factor this faint is not shrunk further, so that it can return and never reaches subnormal numbers.
constexpr double faintest_energy = 1e-8;

}  // namespace

Tuner::Tuner(const TunerSettings& settings)
    : settings_(settings),
      noise_(first_noise),
      caution_(first_caution),
      strength_(first_strength),
      bias_penalties_{first_bias_penalty, first_bias_penalty},
      weights_(settings.rank, 1.0) {}

Pace Tuner::pace(SideIndex side) const {
  const double remaining = 1 - static_cast<double>(epoch_) / settings_.epochs;
  return {.factor_step = settings_.learning_rate * remaining,
          .bias_step = settings_.biases ? 8 * remaining / (2 + epoch_) : 0,
          .bias_penalty = bias_penalties_[side],
          .factor_penalty = settings_.regularization ? 0 : strength_ * settings_.noise_edge,
          .penalty_per_rating = settings_.regularization.value_or(0),
          .largest_weight = std::ranges::max(weights_)};
}

bool Tuner::probing() const { return epoch_ < settings_.epochs * 3 / 4; }

Penalties Tuner::penalties(double scale) const {
  const Pace now = pace(user_side);
  Penalties result{.bias = settings_.biases ? now.bias_penalty : HUGE_VAL,
                   .factor = now.factor_penalty * scale,
                   .factor_per_rating = now.penalty_per_rating * scale,
                   .weights = weights_};
  std::ranges::replace(result.weights, 0.0, weight_limit);
  return result;
}

void Tuner::finish_epoch(const Tally& tally, const std::array<Survey, 2>& surveys) {
  if (probing()) read_probe(tally);
  if (epoch_ > 0) reweigh_factors(surveys);
  for (const SideIndex side : {user_side, item_side}) {
    // The variance of the noise over that of the biases (MacKay, "Bayesian interpolation", 1992).
    const Survey& survey = surveys[side];
    if (survey.squared_biases == 0) continue;
    bias_penalties_[side] =
        std::clamp(noise_ * survey.determined_biases / survey.squared_biases, 0.01, 100.0);
  }
  ++epoch_;
}

/// The best penalty is close to proportional to the variance of the noise. The constant, `caution_`, falls if
/// the probe would be predicted better by stretching <p, q>, and rises if by shrinking it.
void Tuner::read_probe(const Tally& tally) {
  // The added terms keep a probe of a few ratings from saying much.
  noise_ = (tally.probe_squared_error + first_noise) / (tally.probed + 1);
  const double evidence = tally.probe_energy + 4 * noise_;
  explained_share_ = tally.probe_energy / (tally.probe_energy + tally.probe_squared_error + first_noise);
  if (epoch_ > 0) {
    const double usual_stretch = 0.2 * std::sqrt(noise_);
    const double stretch = (tally.probe_alignment - usual_stretch * tally.probe_energy) / evidence;
    caution_ = std::clamp(caution_ * std::exp(-std::clamp(0.7 * stretch, -0.1, 0.1)), 0.35, 1.2);
  }
  strength_ = caution_ * noise_ + 0.1 * std::sqrt(noise_);
}

/// Weak factors are penalised more, and the more so the clearer the signal, so that too high a rank does no
/// harm: a mild form of automatic relevance determination.
void Tuner::reweigh_factors(const std::array<Survey, 2>& surveys) {
  std::vector<double> energy(weights_.size());
  double sum = 0;
  double sum_of_squares = 0;
  for (std::size_t k = 0; k < energy.size(); ++k) {
    energy[k] = std::sqrt(surveys[user_side].energy[k] * surveys[item_side].energy[k]);
    sum += energy[k];
    sum_of_squares += energy[k] * energy[k];
  }
  // A steeper rule feeds on itself, and prunes factors that are weak but real.
  const double exponent = settings_.regularization ? 0 : std::min(2 * explained_share_, 0.45);
  for (std::size_t k = 0; k < energy.size(); ++k) {
    weights_[k] = energy[k] < faintest_energy
                      ? 0
                      : std::clamp(std::pow(sum_of_squares / sum / energy[k], exponent), 1 / weight_limit,
                                   weight_limit);
  }
}

}  // namespace hotloop::factorize::detail
