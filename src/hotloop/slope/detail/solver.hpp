#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hotloop/slope/detail/mouths.hpp"
#include "hotloop/slope/detail/survey.hpp"
#include "hotloop/slope/slice_table.hpp"

namespace hotloop::slope::detail {

/// The soil and load values of trials that share a geometry: `ParameterRows` by trials.
class ParameterTable {
 public:
  ParameterTable(const Section& section, std::size_t trials);

  void set(std::size_t trial, const Section& section);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] std::int64_t trials() const { return static_cast<std::int64_t>(trials_); }
  [[nodiscard]] bool has_crack() const { return has_crack_; }
  [[nodiscard]] double crack_depth(std::size_t trial) const {
    return values_[ParameterRows::crack_depth * trials_ + trial];
  }

 private:
  std::size_t trials_;
  std::vector<double> values_;
  bool has_crack_ = false;
};

void validate(const Section& section, const Options& options);

struct Batch {
  const Geometry& geometry;
  const Survey& survey;
  const ParameterTable& parameters;
  const Options& options;
};

/// The bytes that the tables of one batch may take.
std::size_t table_budget(const Executor& executor);

/// One slip for each trial: on the section's circle if it has one, and else on the critical circle.
Counts solve_on_circle(const Executor& executor, const Batch& batch, Method method, std::span<Slip> slips);

/// One slip for each trial, on its critical polyline. That is `found` in the frame of the geometry.
Counts solve_on_critical_polylines(const Executor& executor, const Batch& batch, Method method,
                                   std::span<Polyline> found, std::span<Slip> slips);

/// One slip for each trial: all on one polyline, or each on its own. The polylines are in the frame of the
/// geometry, from left to right.
Counts solve_on_polylines(const Executor& executor, const Batch& batch, Method method,
                          std::span<const Polyline> polylines, std::span<Slip> slips);

/// The same for those of a search, where `janbu_sheared` stands in for a root that is missing, false or too
/// high.
void solve_on_found_polylines(const Executor& executor, const Batch& batch, Method method,
                              std::span<const Polyline> found, std::span<Slip> slips);

/// For each trial, the least safe block at any of some mouths, or none if that is not under its ceiling.
std::vector<Polyline> critical_blocks(const Executor& executor, const Batch& batch,
                                      std::span<const Mouth> mouths, std::span<const double> ceilings);

/// The geometry and the loads of each slice of a surface, from its toe, with the values of the first trial.
/// Passive forces are whole, and `normal` is that of the ordinary methods. For `squeezing` they are
/// divided by F, and each base has the reaction that `BlockBalance` gives it.
std::vector<SliceRow> cut_slices(const Executor& executor, const Batch& batch, const Slip& slip,
                                 const Polyline& polyline);

/// One factor for each circle, with the values of the first trial.
Counts solve_circles(const Executor& executor, const Batch& batch, const Array& circles,
                     const Array& factors);

}  // namespace hotloop::slope::detail
