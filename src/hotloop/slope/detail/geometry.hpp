#pragma once

#include <vector>

#include "hotloop/slope/analysis.hpp"

namespace hotloop::slope::detail {

/// A straight line across a panel, by its height at the panel's left edge.
struct Line {
  double y = 0;
  double slope = 0;
};

/// The part of one layer that lies within one panel. A layer that has pinched out has none.
struct Stratum {
  Line top;
  int layer = 0;
};

/// A vertical strip of the section within which every line is straight and every load uniform.
struct Panel {
  double left = 0;
  double right = 0;
  Line ground;
  Line water;
  int first_stratum = 0;
  int end_stratum = 0;
  int first_load = 0;
  int end_load = 0;
  bool ponded = false;
};

/// A vertex of the ground, of a layer top or of the base, with the segment that leaves it to the right.
struct Corner {
  double x = 0;
  double y = 0;
  double station = 0;  ///< Distance along the line.
  double cos = 1;
  double sin = 0;
  double turn = 0;  ///< Positive in a hollow such as a toe, negative on a peak such as a crest.
};

/// The coordinates that kernels work in. The origin is near the section, so that large survey coordinates
/// lose no precision. The low side is on the left, so that a section and its mirror image give the same bits.
struct Frame {
  Point origin;
  double sign = 1;

  [[nodiscard]] HOTLOOP_INLINE double x_in(double x) const { return sign * (x - origin.x); }
  [[nodiscard]] HOTLOOP_INLINE double x_out(double x) const { return origin.x + sign * x; }
};

/// The shape of a section, as the tables that kernels read. Soil and load values are kept apart.
struct Geometry {
  Frame frame;
  Section local;  ///< The section in that frame, without the points at which no line bends.
  std::vector<Panel> panels;
  std::vector<Stratum> strata;
  std::vector<int> loads;  ///< Indices of the strip loads on each panel.
  std::vector<Corner> corners;
  /// Where in `corners` the ground, each layer top and the base start, then the end.
  std::vector<int> lines;
  double base = 0;
  double scale = 1;  ///< The height of the slope, which tolerances are relative to.

  explicit Geometry(const Section& section);

  [[nodiscard]] std::span<const Corner> ground() const { return std::span(corners).first(lines[1]); }
  [[nodiscard]] double station_at(double x) const;
  [[nodiscard]] Point ground_at(double station) const;
};

/// An arc that passes this close under a hollow corner of the ground touches it. This is a share of the
/// scale.
inline constexpr double contact_tolerance = 2e-5;
/// The shortest slide that a search tries, as a share of the scale.
inline constexpr double shortest_slide = 1e-3;

/// The rows of a table that holds the soil and load values of each trial in a column.
struct ParameterRows {
  static constexpr int ru = 0;
  static constexpr int seismic_kh = 1;
  static constexpr int water_unit_weight = 2;
  int layers = 0;

  static HOTLOOP_INLINE int unit_weight(int layer) { return 3 + 3 * layer; }
  static HOTLOOP_INLINE int cohesion(int layer) { return 4 + 3 * layer; }
  static HOTLOOP_INLINE int tan_phi(int layer) { return 5 + 3 * layer; }
  [[nodiscard]] HOTLOOP_INLINE int pressure(int load) const { return 3 + 3 * layers + load; }
};

}  // namespace hotloop::slope::detail
