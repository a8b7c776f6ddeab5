#pragma once

#include <span>
#include <string>

#include "hotloop/slope/slope.hpp"

namespace hotloop::io {

/// The layers, water, loads and reinforcement, true to scale, with the sliding mass and any warnings.
/// Long level ground is cropped.
std::string section_svg(const slope::Section& drawn, const slope::Result& slip);

/// Throws unless `sweep_svg` can draw these axes.
void check_drawable(std::span<const slope::Axis> axes);

/// A curve for one axis. A heat map for two, the first along x, with a line where the factor passes 1.
std::string sweep_svg(std::span<const slope::Axis> axes, std::span<const double> factors,
                      std::string_view method);

/// A histogram of sampled factors, with the failures marked.
std::string samples_svg(std::span<const double> factors, std::string_view method);

}  // namespace hotloop::io
