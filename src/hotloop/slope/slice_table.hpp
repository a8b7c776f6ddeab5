#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hotloop/slope/analysis.hpp"

namespace hotloop::slope {

/// A force that acts at a point has a row of its own, as a slice of no width.
enum class SliceKind : std::uint8_t {
  soil,
  line_load,
  active_reinforcement,
  passive_reinforcement,
  crack_water
};

std::string_view name_of(SliceKind kind);

/// One slice, with its forces per unit width. Angles and horizontal forces are positive the way the mass
/// slides.
struct SliceRow {
  SliceKind kind = SliceKind::soil;
  int layer = 0;  ///< Of its base.
  double x = 0;   ///< The middle of its base.
  double y = 0;
  double width = 0;
  double length = 0;
  double alpha_deg = 0;
  double cohesion = 0;
  double friction_angle_deg = 0;
  double pore_pressure = 0;
  double vertical = 0;    ///< W: soil, loads and ponded water. Passive forces are already divided by F.
  double horizontal = 0;  ///< H: earthquake, loads and water.
  double couple = 0;      ///< H times its height above the middle of the base.
  double m_alpha = 0;
  double normal = 0;             ///< The effective force on the base.
  double shear = 0;              ///< (cohesion length + normal tan phi) / F.
  double interslice_normal = 0;  ///< On the side towards the head; positive in compression.
  double interslice_shear = 0;   ///< On that side, downwards.
};

/// The slices of the surface that governs a result, from its toe to its head. The section and the options
/// are those that gave the result.
std::vector<SliceRow> slice_table(const Executor& executor, const Section& section, const Result& result,
                                  const Options& options = {});

}  // namespace hotloop::slope
