#include "hotloop/slope/study.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/core/error.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/parameter.hpp"
#include "hotloop/slope/detail/plan.hpp"
#include "hotloop/slope/detail/warnings.hpp"

namespace hotloop::slope {
namespace {

constexpr std::int64_t max_trials = 20'000'000;  // 3 GB of slips.

void check_variable(const RandomVariable& variable) {
  const auto& [name, distribution, a, b] = variable;
  require(std::isfinite(a) && std::isfinite(b), "the distribution of ", name, " has ", a, " and ", b,
          "; expected finite numbers");
  if (distribution == Distribution::uniform) {
    require(a <= b, name, " is uniform from ", a, " to ", b, "; expected the lower end first");
    return;
  }
  require(b >= 0, name, " has a standard deviation of ", b, "; expected 0 or more");
  require(distribution != Distribution::lognormal || a > 0, name, " is lognormal with a mean of ", a,
          "; expected more than 0");
}

// The range that a random value is clamped to.
Range limits_of(const RandomVariable& variable) {
  const std::string_view field = detail::field_of(variable.parameter);
  const bool is_place = field == "x_from" || field == "x_to" || field == "x" || field == "piezometric_rise";
  if (is_place || field == "horizontal") return {-HUGE_VAL, HUGE_VAL};
  const double highest = field == "friction_angle_deg" ? 89.9 : (field == "ru" ? 1 : HUGE_VAL);
  const double lowest = field.ends_with("unit_weight") ? 1e-3 * std::abs(variable.a) : 0;
  const bool uniform = variable.distribution == Distribution::uniform;
  require(variable.a >= lowest && (uniform ? variable.b : variable.a) <= highest, "the distribution of ",
          variable.parameter, uniform ? " reaches" : " has its mean", " outside the range from 0 to ",
          highest);
  return {lowest, highest};
}

void draw_column(const RandomVariable& variable, std::size_t column, std::uint64_t seed, Trials& trials) {
  check_variable(variable);
  const Range limits = limits_of(variable);
  const double log_variance = std::log1p(std::pow(variable.b / variable.a, 2));
  const auto draw = [&](Random random) {
    switch (variable.distribution) {
      case Distribution::uniform: return random.uniform(variable.a, variable.b);
      case Distribution::normal: return variable.a + variable.b * random.normal();
      default: return variable.a * std::exp(std::sqrt(log_variance) * random.normal() - log_variance / 2);
    }
  };
  constexpr std::size_t per_task = 16384;
  const std::size_t columns = trials.parameters.size();
  parallel_tasks("hotloop::slope::draw", static_cast<Index>(trials.size() / per_task + 1), [&](Index task) {
    const std::size_t end = std::min(trials.size(), (task + 1) * per_task);
    for (std::size_t trial = task * per_task; trial < end; ++trial) {
      const double value = draw(Random(seed, (std::uint64_t{column} << 32) + trial));
      trials.values[trial * columns + column] = std::clamp(value, limits.from, limits.to);
    }
  });
}

// A section that takes on the values of one trial after another.
class TrialSection {
 public:
  TrialSection(Section section, const Trials& trials) : section_(std::move(section)), trials_(trials) {
    require(!trials.parameters.empty(), "no parameter is varied");
    require(trials.values.size() % trials.parameters.size() == 0, "trials has ", trials.values.size(),
            " values; expected a multiple of its ", trials.parameters.size(), " parameters");
    for (const std::string& name : trials.parameters) {
      const detail::Parameter parameter(section_, name);
      for (const detail::Parameter& other : parameters_) {
        require(!parameter.overlaps(other), "parameter '", name, "' is varied twice");
      }
      parameters_.push_back(parameter);
    }
  }
  TrialSection(const TrialSection&) = delete;
  TrialSection& operator=(const TrialSection&) = delete;

  const Section& at(std::size_t trial) {
    for (std::size_t i = 0; i < parameters_.size(); ++i) parameters_[i].set(trials_.row(trial)[i]);
    return section_;
  }

  [[nodiscard]] bool same_shape(std::size_t a, std::size_t b) const {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].reshapes() && trials_.row(a)[i] != trials_.row(b)[i]) return false;
    }
    return true;
  }

  // The valid values of a parameter form an interval, so it is enough to check its lowest and its highest.
  // Each distinct shape must be checked by itself, and so must a crack, whose depth limits its water.
  void check(const Options& options) {
    const auto is_of_crack = [](const std::string& name) { return name.starts_with("tension_crack."); };
    const bool whole_crack = std::ranges::count_if(trials_.parameters, is_of_crack) > 1;
    for (std::size_t trial = 0; whole_crack && trial < trials_.size(); ++trial) validate(at(trial));
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      std::size_t lowest = 0;
      std::size_t highest = 0;
      for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
        const double value = trials_.row(trial)[i];
        if (std::isnan(value) || value < trials_.row(lowest)[i]) lowest = trial;
        if (value > trials_.row(highest)[i]) highest = trial;
        if (parameters_[i].reshapes() && trial > 0 && !same_shape(trial, trial - 1)) validate(at(trial));
      }
      for (const std::size_t trial : {std::size_t{0}, lowest, highest}) detail::validate(at(trial), options);
    }
  }

  // The trials in an order that brings those of one shape together.
  [[nodiscard]] std::vector<std::uint32_t> order() const {
    std::vector<std::uint32_t> order(trials_.size());
    for (std::uint32_t trial = 0; trial < order.size(); ++trial) order[trial] = trial;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!parameters_[i].reshapes()) continue;
      std::ranges::stable_sort(order, {}, [&](std::uint32_t trial) { return trials_.row(trial)[i]; });
    }
    return order;
  }

 private:
  Section section_;
  const Trials& trials_;
  std::vector<detail::Parameter> parameters_;
};

void analyze_shape(const Executor& executor, TrialSection& sections, std::span<const std::uint32_t> trials,
                   const Options& options, Task& task, Study& study) {
  const detail::Plan plan(sections.at(trials.front()), options);
  const std::size_t most = plan.trials_per_run(executor);
  while (!trials.empty()) {
    const std::size_t count = std::min(trials.size(), most);
    detail::ParameterTable table(sections.at(trials.front()), count);
    for (std::size_t i = 0; i < count; ++i) table.set(i, sections.at(trials[i]));
    detail::Findings found = plan.run(executor, table);
    study.circles += found.circle_counts;
    study.polylines += found.polyline_counts;
    for (std::size_t i = 0; i < count; ++i) study.slips[trials[i]] = found.slips[i];
    if (!found.circle_slips.empty()) {
      study.critical_polylines.resize(study.slips.size());
      for (std::size_t i = 0; i < count; ++i)
        study.critical_polylines[trials[i]] = std::move(found.polylines[i]);
    }
    trials = trials.subspan(count);
    task.advance(static_cast<Index>(count));
  }
}

}  // namespace

Trials Trials::rows(std::size_t first, std::size_t count) const {
  require(first <= size() && count <= size() - first, "rows ", first, " to ", first + count, " of ", size(),
          " trials");
  const auto part = std::span(values).subspan(first * parameters.size(), count * parameters.size());
  return {parameters, {part.begin(), part.end()}};
}

Trials grid_trials(std::span<const Axis> axes) {
  Trials trials;
  double points = 1;
  for (const Axis& axis : axes) {
    trials.parameters.push_back(axis.parameter);
    points *= static_cast<double>(axis.values.size());
  }
  require(points <= max_trials, "the sweep has ", points, " points; the limit is ", max_trials);
  trials.values.resize(static_cast<std::size_t>(points) * axes.size());
  for (std::size_t point = 0; point < trials.size(); ++point) {
    for (std::size_t i = axes.size(), rest = point; i-- > 0; rest /= axes[i].values.size()) {
      trials.values[point * axes.size() + i] = axes[i].values[rest % axes[i].values.size()];
    }
  }
  return trials;
}

Distribution distribution_named(std::string_view name) {
  if (name == "normal") return Distribution::normal;
  if (name == "lognormal") return Distribution::lognormal;
  require(name == "uniform", "the distribution is '", name, "'; expected normal, lognormal or uniform");
  return Distribution::uniform;
}

Trials random_trials(std::span<const RandomVariable> variables, std::int64_t samples, std::uint64_t seed) {
  require(samples >= 1 && samples <= max_trials, "samples is ", samples, "; expected 1 to ", max_trials);
  Trials trials;
  for (const RandomVariable& variable : variables) trials.parameters.push_back(variable.parameter);
  trials.values.resize(samples * variables.size());
  for (std::size_t column = 0; column < variables.size(); ++column)
    draw_column(variables[column], column, seed, trials);
  return trials;
}

std::vector<double> Study::factors() const {
  std::vector<double> factors(slips.size());
  std::ranges::transform(slips, factors.begin(), &Slip::factor_of_safety);
  return factors;
}

std::vector<std::string> warnings_for(const Section& section, const Options& options, const Study& study) {
  const Section drawn = leaned(section);
  const std::vector<detail::Warning> possible = detail::possible_warnings(drawn, options);
  const Polyline no_polyline;
  std::size_t unsolved = 0;
  std::vector<std::size_t> counts(possible.size());
  for (std::size_t i = 0; i < study.slips.size(); ++i) {
    const Slip& slip = study.slips[i];
    if (slip.status != Status::ok) {
      ++unsolved;
      continue;
    }
    const Polyline& polyline = study.critical_polylines.empty() ? no_polyline : study.critical_polylines[i];
    for (std::size_t k = 0; k < possible.size(); ++k)
      counts[k] += possible[k].applies(slip, polyline) ? 1 : 0;
  }
  std::vector<std::string> warnings;
  const auto warn = [&](std::size_t count, std::string_view text) {
    if (count > 0) warnings.push_back(concat("in ", count, " of ", study.slips.size(), " trials ", text));
  };
  warn(unsolved, "no surface has a valid factor; their status says why");
  for (std::size_t k = 0; k < possible.size(); ++k) warn(counts[k], possible[k].text);
  return warnings;
}

std::vector<std::string> fix_critical_circle(const Executor& executor, Section& section, Options& options) {
  const CallScope call(executor, "hotloop::slope::fix_critical_circle");
  const Result critical = analyze(executor, section, options);
  if (critical.shape != SlipShape::polyline) {
    section.circle = critical.circle;
  } else if (section.surface.empty()) {
    section.surface = critical.surface;
  }
  // The method that was asked for may have no sound root on a polyline, which then went by another.
  options = {critical.method, options.slices, options.min_m_alpha};
  return critical.warnings;
}

void validate(const Section& section, const Trials& trials, const Options& options) {
  detail::validate(section, options);
  TrialSection sections(section, trials);
  require(trials.size() <= max_trials, "there are ", trials.size(), " trials; the limit is ", max_trials);
  if (trials.size() > 0) sections.check(options);
}

Study analyze_trials(const Executor& executor, const Section& section, const Trials& trials,
                     const Options& options) {
  const CallScope call(executor, "hotloop::slope::analyze_trials");
  validate(section, trials, options);
  TrialSection sections(section, trials);
  Study study{std::vector<Slip>(trials.size())};
  Task task("slope", static_cast<Index>(trials.size()));
  const std::vector<std::uint32_t> order = sections.order();
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::partition_point(first, order.end(),
                                           [&](auto trial) { return sections.same_shape(trial, *first); });
    analyze_shape(executor, sections, {first, last}, options, task, study);
    first = last;
  }
  study.warnings = warnings_for(section, options, study);
  return study;
}

Reliability reliability_of(std::span<const Slip> slips) {
  require(!slips.empty(), "a probability needs at least one sample");
  const auto valid = static_cast<double>(std::ranges::count(slips, Status::ok, &Slip::status));
  require(valid > 0, "no sample has a factor of safety; the first is ", name_of(slips.front().status));
  Reliability result{.samples = std::ssize(slips)};
  double sum = 0;
  for (const Slip& slip : slips) {
    const bool solved = slip.status == Status::ok;
    const bool may_fail =
        detail::bishop_is_lower(slip) && slip.bishop_factor < 1 && slip.factor_of_safety >= 1;
    const bool unresolved = solved ? may_fail : slip.status != Status::not_driven;
    result.unresolved += unresolved ? 1 : 0;
    result.failures += unresolved || slip.factor_of_safety < 1 ? 1 : 0;
    sum += solved ? slip.factor_of_safety : 0;
  }
  const auto samples = static_cast<double>(result.samples);

  const double p = static_cast<double>(result.failures) / samples;
  result.probability_of_failure = p;
  result.standard_error = std::sqrt(p * (1 - p) / samples);
  result.mean = sum / valid;
  double squares = 0;
  for (const Slip& slip : slips) {
    if (slip.status == Status::ok)
      squares += (slip.factor_of_safety - result.mean) * (slip.factor_of_safety - result.mean);
  }
  result.standard_deviation = valid > 1 ? std::sqrt(squares / (valid - 1)) : Slip::none;
  result.reliability_index = (result.mean - 1) / result.standard_deviation;
  return result;
}

}  // namespace hotloop::slope
