#pragma once

#include <optional>

#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope::detail {

/// The methods for circles and for polylines. A kind of surface without one is not analysed.
struct Methods {
  std::optional<Method> circles, polylines;
};

Methods methods_for(const Section& section, const Options& options);

/// Whether a method takes moments about the centre of a circle.
bool needs_a_circle(Method method);

/// The slips of some trials, with the surfaces that were tried for them.
struct Findings {
  std::vector<Slip> slips;
  std::vector<Slip> circle_slips;  ///< If circles were analysed.
  std::vector<Polyline>
      polylines;  ///< The critical ones, if they were searched for, or the one that was given.
  Counts circle_counts, polyline_counts;
};

/// What trials of one shape share, and the one way in which all of them are analysed.
class Plan {
 public:
  /// The options must outlive it.
  Plan(const Section& section, const Options& options);

  [[nodiscard]] Findings run(const Executor& executor, const ParameterTable& parameters) const;
  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  /// As many as `table_budget` has room for.
  [[nodiscard]] std::size_t trials_per_run(const Executor& executor) const;

 private:
  /// The section as seen by masses that move one way.
  struct Side {
    Geometry geometry;
    std::vector<Mouth> mouths;
  };

  void add_cracked_slabs(const Executor& executor, const Side& side, const ParameterTable& parameters,
                         Findings& found) const;
  void add_blocks(const Executor& executor, const Side& side, const ParameterTable& parameters,
                  Findings& found) const;
  [[nodiscard]] Slip governing(const Slip& circle, const Slip& polyline) const;

  const Options& options_;
  Methods methods_;
  Geometry geometry_;
  Survey survey_;
  Polyline given_;
  std::vector<Side> sides_;  ///< Those with a mouth.
};

}  // namespace hotloop::slope::detail
