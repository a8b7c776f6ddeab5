#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "hotloop/slope/analysis.hpp"

namespace hotloop::slope::detail {

/// A reason to distrust a valid factor of safety.
struct Warning {
  std::string_view text;
  std::function<bool(const Slip&)> applies;
};

/// The warnings that an analysis, or a trial of a study, can raise. Both arguments must outlive them.
std::vector<Warning> possible_warnings(const Section& section, const Options& options);

/// Whether Bishop's minimum shows that Spencer's may be too high.
bool bishop_is_lower(const Slip& slip);

/// The greatest vertical thickness of a mass.
double depth_of(const Polyline& ground, const Slip& slip);

}  // namespace hotloop::slope::detail
