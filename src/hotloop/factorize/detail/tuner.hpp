#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "hotloop/core/annotations.hpp"
#include "hotloop/factorize/model.hpp"

namespace hotloop::factorize::detail {

// Everything here is in standard units, in which the ratings have mean 0 and variance 1.

/// Sums over the ratings of a block. The *probe* is a small share of them that is scored but not trained on.
struct Tally {
  double trained = 0;
  double squared_error = 0;
  double probed = 0;
  double probe_squared_error = 0;
  /// With d = <p, q>, the sums of error * d and of d * d over the probe.
  double probe_alignment = 0;
  double probe_energy = 0;

  HOTLOOP_FUNCTION Tally& operator+=(const Tally& other) {
    trained += other.trained;
    squared_error += other.squared_error;
    probed += other.probed;
    probe_squared_error += other.probe_squared_error;
    probe_alignment += other.probe_alignment;
    probe_energy += other.probe_energy;
    return *this;
  }
};

/// Sums over the rows of one side.
struct Survey {
  double squared_biases = 0;
  /// How many biases the data determines: the sum of n / (n + bias penalty).
  double determined_biases = 0;
  /// For each factor, the sum of n^(3/4) p^2.
  std::vector<double> energy;
};

/// What the rows of one side derive their steps from during one epoch.
struct Pace {
  double factor_step = 0;
  double bias_step = 0;
  double bias_penalty = 0;
  /// A row with n ratings bears `factor_penalty * n^(3/4) + penalty_per_rating * n`.
  double factor_penalty = 0;
  double penalty_per_rating = 0;
  double largest_weight = 1;
};

enum SideIndex : std::uint8_t { user_side, item_side };

struct TunerSettings {
  int rank;
  int epochs;
  double learning_rate;
  std::optional<double> regularization;
  bool biases;
  /// The penalty at which noise of variance 1 could no longer support a factor.
  double noise_edge;
};

/// Chooses the steps and penalties of each epoch from what the last one measured.
class Tuner {
 public:
  explicit Tuner(const TunerSettings& settings);

  [[nodiscard]] Pace pace(SideIndex side) const;
  /// Multiplies the penalty of each factor.
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }
  /// Whether the probe is still held out. The last epochs train on it too.
  [[nodiscard]] bool probing() const;
  /// The penalties for new users, in the units of ratings whose standard deviation is `scale`.
  [[nodiscard]] Penalties penalties(double scale) const;

  void finish_epoch(const Tally& tally, const std::array<Survey, 2>& surveys);

 private:
  void read_probe(const Tally& tally);
  void reweigh_factors(const std::array<Survey, 2>& surveys);

  TunerSettings settings_;
  int epoch_ = 0;
  double noise_;
  double caution_;
  double strength_;
  double explained_share_ = 0;
  std::array<double, 2> bias_penalties_;
  std::vector<double> weights_;
};

}  // namespace hotloop::factorize::detail
