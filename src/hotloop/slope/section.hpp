#pragma once

#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hotloop::slope {

/// In radians.
inline constexpr double degree = std::numbers::pi / 180;

struct Point {
  double x = 0;
  double y = 0;
};

/// Straight segments through points from left to right. Two with one x make a vertical step.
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
  std::optional<double> pressure_to{};  ///< At `x_to`, if the pressure varies from `pressure` at `x_from`.
};

/// A force on the ground, per unit width.
struct LineLoad {
  double x = 0;
  double vertical = 0;    ///< Positive downwards.
  double horizontal = 0;  ///< Positive to the right.
};

/// A nail, an anchor or a sheet. It pulls on a mass that slides away from the part behind the slip surface.
struct Reinforcement {
  Point from;
  Point to;
  double capacity = 0;  ///< Its tension, per unit width.
  bool active = false;  ///< An active force enters whole, and a passive one is divided by the factor.
};

/// A vertical crack that ends a slip surface at its head.
struct TensionCrack {
  double depth = 0;
  double water_depth = 0;  ///< Up from its foot.
};

struct Circle {
  double xc = 0;
  double yc = 0;
  double radius = 0;
};

/// What a search looks for. A polyline governs if it is lower than the critical circle: with `both` by over
/// 2%, and with `any_surface` by any amount.
enum class SearchFor : std::uint8_t { both, circles, any_surface };

/// A cross-section in any consistent units, with y up. Fields are named as in a section file.
struct Section {
  Polyline ground{};
  std::optional<double> base_elevation{};  ///< No slip surface passes below it.
  std::vector<Layer> layers{};             ///< Top to bottom.
  double ru = 0;                           ///< Pore pressure over the weight of the soil above.
  Polyline piezometric_line{};             ///< Where it is above the ground, water is ponded.
  double water_unit_weight = 0;            ///< Needed with a piezometric line, or water in a crack.
  double seismic_kh = 0;
  std::vector<StripLoad> strip_loads{};
  std::optional<Circle> circle{};  ///< Analysed in place of a search.
  std::string title{};
  std::vector<LineLoad> line_loads{};
  std::vector<Reinforcement> reinforcement{};
  TensionCrack tension_crack{};  ///< None, if its depth is 0.
  Polyline surface{};            ///< Analysed in place of a search. Its x may run either way.
  SearchFor search_for = SearchFor::both;

  [[nodiscard]] bool is_searched() const { return !circle && surface.empty(); }
};

/// Throws an Error that names the first field at fault.
void validate(const Section& section);

/// The section with the foot of each vertical step moved out by a ten-millionth of the ground's height, so
/// that every line has one height at each x.
Section leaned(Section section);

/// The height of a line at x; level beyond its ends.
double height_at(std::span<const Point> line, double x);

/// The top of a layer at x, cut off by the ground and by the layers above.
double layer_top_at(const Section& section, std::size_t layer, double x);

/// The part of a line from one x to a higher one.
Polyline part_between(std::span<const Point> line, double from, double to);

/// The x along a line, in order, between which it and another are straight and do not cross.
std::vector<double> corners_and_crossings(std::span<const Point> line, std::span<const Point> other);

/// The x, in order, between which the ground, every layer top, the water and the loads are straight.
std::vector<double> break_points(const Section& section);

}  // namespace hotloop::slope
