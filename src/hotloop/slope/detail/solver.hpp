#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hotloop/slope/detail/geometry.hpp"
#include "hotloop/slope/detail/survey.hpp"

namespace hotloop::slope::detail {

/// The soil and load values of trials that share a geometry: `ParameterRows` by trials.
class ParameterTable {
 public:
  ParameterTable(const Section& section, std::size_t trials);

  void set(std::size_t trial, const Section& section);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] std::int64_t trials() const { return static_cast<std::int64_t>(trials_); }

 private:
  std::size_t trials_;
  std::vector<double> values_;
};

void validate(const Section& section, const Options& options);

struct Batch {
  const Geometry& geometry;
  const Survey& survey;
  const ParameterTable& parameters;
  const Options& options;
};

/// One slip for each trial: on the section's circle if it has one, and else on the critical circle.
Counts solve(const Executor& executor, const Batch& batch, std::span<Slip> slips);

/// One factor for each circle, with the values of the first trial.
Counts solve_circles(const Executor& executor, const Batch& batch, const Array& circles,
                     const Array& factors);

}  // namespace hotloop::slope::detail
