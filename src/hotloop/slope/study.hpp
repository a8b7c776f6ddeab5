#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/slope/analysis.hpp"

namespace hotloop::slope {

/// Versions of one section that differ in a few parameters. A parameter is named by its place in a section
/// file: "layers[1].cohesion", "layers[*].friction_angle_deg", "strip_loads[0].pressure", "seismic_kh", "ru",
/// "reinforcement[*].capacity", "tension_crack.water_depth".
/// "cohesion" or "pressure" alone serves where there is one layer or load, and "piezometric_rise" lifts the
/// water.
struct Trials {
  std::vector<std::string> parameters;
  std::vector<double> values;  ///< A row for each trial, a column for each parameter.

  [[nodiscard]] std::size_t size() const {
    return parameters.empty() ? 0 : values.size() / parameters.size();
  }
  [[nodiscard]] std::span<const double> row(std::size_t trial) const {
    return std::span(values).subspan(trial * parameters.size(), parameters.size());
  }
  [[nodiscard]] Trials rows(std::size_t first, std::size_t count) const;
};

struct Axis {
  std::string parameter;
  std::vector<double> values;
};

/// Every combination of the axes' values; the last axis runs fastest.
Trials grid_trials(std::span<const Axis> axes);

enum class Distribution : std::uint8_t { normal, lognormal, uniform };

Distribution distribution_named(std::string_view name);

struct RandomVariable {
  std::string parameter;
  Distribution distribution = Distribution::normal;
  double a = 0;  ///< The mean of the parameter itself, or the lower end if uniform.
  double b = 0;  ///< Its standard deviation, or the upper end if uniform.
};

inline constexpr std::int64_t default_samples = 2000;

/// Independent draws, each a function of the seed, the trial and the variable's place in the list. A normal
/// draw outside the parameter's range is clamped, because drawing again would drop the weakest soils.
Trials random_trials(std::span<const RandomVariable> variables, std::int64_t samples, std::uint64_t seed = 0);

/// Throws what `analyze_trials` would, before any work.
void validate(const Section& section, const Trials& trials, const Options& options);

struct Study {
  std::vector<Slip> slips;  ///< One for each trial.
  Counts circles{};
  std::vector<std::string> warnings{};
  Counts polylines{};
  std::vector<Polyline> critical_polylines{};  ///< One for each trial, if polylines were searched.

  [[nodiscard]] std::vector<double> factors() const;
};

/// The warnings that `analyze` would give, each with the number of trials that it applies to.
std::vector<std::string> warnings_for(const Section& section, const Options& options, const Study& study);

/// Gives a section the circle or polyline that governs it, and drops the limits of that search. Trials on one
/// surface are far quicker, but miss every weaker one that their values bring. Returns the search's warnings.
std::vector<std::string> fix_critical_circle(const Executor& executor, Section& section, Options& options);

/// Gives each trial the bits that `analyze` would: it gets its own search, unless the section gives a
/// surface. Trials share their launches. One without a valid answer has that status and a NaN factor.
Study analyze_trials(const Executor& executor, const Section& section, const Trials& trials,
                     const Options& options = {});

struct Reliability {
  std::int64_t samples = 0;
  std::int64_t failures = 0;  ///< Factors under 1, and the unresolved.
  /// Samples with no factor, or where Spencer's may be too high and Bishop's is under 1. They count as
  /// failures.
  std::int64_t unresolved = 0;
  double probability_of_failure = 0;
  double standard_error = 0;  ///< Of that probability.
  double mean = 0;            ///< Of the valid factors, as are the next two.
  double standard_deviation = 0;
  double reliability_index = 0;  ///< (mean - 1) / standard deviation.
};

Reliability reliability_of(std::span<const Slip> slips);

}  // namespace hotloop::slope
