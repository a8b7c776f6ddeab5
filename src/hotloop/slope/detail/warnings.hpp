#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "hotloop/slope/analysis.hpp"

namespace hotloop::slope::detail {

/// A reason to distrust a valid factor of safety.
struct Warning {
  std::string_view text;
  std::function<bool(const Slip&, const Polyline&)> applies;  ///< Given the polyline, if that governs.
};

/// The warnings that an analysis, or a trial of a study, can raise. The section is `leaned`, and both
/// arguments must outlive them.
std::vector<Warning> possible_warnings(const Section& section, const Options& options);

/// Whether Bishop's minimum shows that the factor by a rigorous method may be too high.
bool bishop_is_lower(const Slip& slip);

/// The greatest vertical thickness of a mass.
double depth_of(const Section& section, const Slip& slip, const Polyline& polyline);

}  // namespace hotloop::slope::detail
