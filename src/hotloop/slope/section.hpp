#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hotloop::slope {

struct Point {
  double x = 0;
  double y = 0;
};

/// Straight segments through points whose x increases.
using Polyline = std::vector<Point>;

/// A Mohr-Coulomb soil. Undrained soil has a friction angle of 0.
struct Layer {
  double unit_weight = 0;
  double cohesion = 0;
  double friction_angle_deg = 0;
  Polyline top{};  ///< Empty for the first layer. Cut off where it runs above the ground.
  std::string name{};
};

/// A vertical pressure on the ground, per unit of horizontal length.
struct StripLoad {
  double x_from = 0;
  double x_to = 0;
  double pressure = 0;
};

struct Circle {
  double xc = 0;
  double yc = 0;
  double radius = 0;
};

/// A cross-section in any consistent units, with y up. Fields are named as in a section file.
struct Section {
  Polyline ground{};
  std::optional<double> base_elevation{};  ///< No slip surface passes below it.
  std::vector<Layer> layers{};             ///< Top to bottom.
  double ru = 0;                           ///< Pore pressure over the weight of the soil above.
  Polyline piezometric_line{};             ///< Where it is above the ground, water is ponded.
  double water_unit_weight = 0;            ///< Needed with a piezometric line.
  double seismic_kh = 0;
  std::vector<StripLoad> strip_loads{};
  std::optional<Circle> circle{};  ///< Analysed in place of a search.
  std::string title{};
};

/// Throws an Error that names the first field at fault.
void validate(const Section& section);

/// The height of a line at x; level beyond its ends.
double height_at(std::span<const Point> line, double x);

/// The top of a layer at x, cut off by the ground and by the layers above.
double layer_top_at(const Section& section, std::size_t layer, double x);

/// The x, in order, between which the ground, every layer top, the water and the loads are straight.
std::vector<double> break_points(const Section& section);

}  // namespace hotloop::slope
