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

/// A strip load on a panel. `share` is how far its pressure has gone from its first value to its last.
struct PanelLoad {
  int index = 0;
  Line share;
};

/// A piece of reinforcement.
struct Tie {
  double left = 0;
  double right = 0;
  Line line;  ///< By its height at `left`.
  double cos = 1;
  bool active = false;
};

/// A vertical strip of the section within which every line is straight, and so is every load.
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
  [[nodiscard]] HOTLOOP_INLINE Point in(const Point& p) const { return {x_in(p.x), p.y - origin.y}; }
  [[nodiscard]] HOTLOOP_INLINE Point out(const Point& p) const { return {x_out(p.x), origin.y + p.y}; }
  /// These keep the points in order from left to right.
  [[nodiscard]] Polyline in(Polyline line) const;
  [[nodiscard]] Polyline out(Polyline line) const;
};

/// The shape of a section, as the tables that kernels read. Soil and load values are kept apart.
struct Geometry {
  Frame frame;
  /// The ground, layers, water and strip loads in that frame, without the points at which no line bends.
  Section local;
  std::vector<Panel> panels;
  std::vector<Stratum> strata;
  std::vector<PanelLoad> loads;
  std::vector<Point> line_loads;  ///< Where they act.
  std::vector<Tie> ties;
  std::vector<Corner> corners;
  /// Where in `corners` the ground, each layer top and the base start, then the end.
  std::vector<int> lines;
  double base = 0;
  double scale = 1;  ///< The height of the slope, which tolerances are relative to.

  /// With a `sign`, the frame has that one, wherever the low side is.
  explicit Geometry(const Section& section, std::optional<double> sign = {});

  [[nodiscard]] std::span<const Corner> ground() const { return std::span(corners).first(lines[1]); }
  /// The part of the ground within a range of the section's own x, or all of it. It is empty if `from > to`.
  [[nodiscard]] Range x_within(const std::optional<Range>& range) const;
  [[nodiscard]] double station_at(double x) const;
  [[nodiscard]] Point ground_at(double station) const;
  /// The ground (0), the top of a layer, or the base.
  [[nodiscard]] Polyline line(int index) const;
};

/// A polyline that follows a floor where it would pass below it.
Polyline above(std::span<const Point> polyline, const Polyline& floor);

/// An arc that passes this close under a hollow corner of the ground touches it. This is a share of the
/// scale.
inline constexpr double contact_tolerance = 2e-5;
/// The shortest slide that a search tries, as a share of the scale.
inline constexpr double shortest_slide = 1e-3;

/// A block for the method `squeezing` has these corners: its exit, the mouth of the seam, the heel, the roof
/// of the seam and its head.
inline constexpr int block_vertices = 5;

/// The rows of a table that holds the soil and load values of each trial in a column.
struct ParameterRows {
  static constexpr int ru = 0;
  static constexpr int seismic_kh = 1;
  static constexpr int water_unit_weight = 2;  ///< 0 without a piezometric line.
  static constexpr int crack_depth = 3;
  static constexpr int crack_water_depth = 4;
  static constexpr int crack_water_unit_weight = 5;
  int layers = 0;
  int strip_loads = 0;
  int line_loads = 0;

  explicit ParameterRows(const Section& section)
      : layers(static_cast<int>(section.layers.size())),
        strip_loads(static_cast<int>(section.strip_loads.size())),
        line_loads(static_cast<int>(section.line_loads.size())) {}

  static HOTLOOP_INLINE int unit_weight(int layer) { return 6 + 3 * layer; }
  static HOTLOOP_INLINE int cohesion(int layer) { return 7 + 3 * layer; }
  static HOTLOOP_INLINE int tan_phi(int layer) { return 8 + 3 * layer; }
  [[nodiscard]] HOTLOOP_INLINE int pressure(int load) const { return unit_weight(layers) + 2 * load; }
  [[nodiscard]] HOTLOOP_INLINE int pressure_rise(int load) const { return pressure(load) + 1; }
  [[nodiscard]] HOTLOOP_INLINE int vertical(int load) const { return pressure(strip_loads) + 2 * load; }
  [[nodiscard]] HOTLOOP_INLINE int horizontal(int load) const { return vertical(load) + 1; }
  [[nodiscard]] HOTLOOP_INLINE int capacity(int tie) const { return vertical(line_loads) + tie; }
};

}  // namespace hotloop::slope::detail
