#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hotloop::slope::testing {
namespace {

double interpolate(const Polyline& line, double x) {
  std::size_t i = 1;
  while (i + 1 < line.size() && line[i].x < x) ++i;
  return line[i - 1].y + (line[i].y - line[i - 1].y) * (x - line[i - 1].x) / (line[i].x - line[i - 1].x);
}

// The mass slides to the left, and horizontal forces point that way.
struct PlainSlice {
  double alpha, width, length, weight, horizontal, horizontal_moment, water_thrust, pore, cohesion, tan_phi;
};

PlainSlice plain_slice(const Section& section, const Circle& circle, double left, double right) {
  const auto arc = [&](double x) {
    return circle.yc - std::sqrt(std::max(0.0, std::pow(circle.radius, 2) - std::pow(x - circle.xc, 2)));
  };
  const double x = (left + right) / 2;
  const double base = arc(x);
  const double ground = interpolate(section.ground, x);
  PlainSlice s{};
  s.width = right - left;
  s.alpha = std::atan2(arc(right) - arc(left), s.width);
  s.length = s.width / std::cos(s.alpha);

  double top = ground;
  for (std::size_t i = 0; i < section.layers.size(); ++i) {
    const Layer& layer = section.layers[i];
    const bool last = i + 1 == section.layers.size();
    const double bottom =
        last ? base : std::clamp(interpolate(section.layers[i + 1].top, x), std::min(base, top), top);
    const double weight = layer.unit_weight * (top - bottom) * s.width;
    s.weight += weight;
    s.horizontal += section.seismic_kh * weight;
    s.horizontal_moment += section.seismic_kh * weight * (circle.yc - (top + bottom) / 2);
    s.cohesion = layer.cohesion;
    s.tan_phi = std::tan(layer.friction_angle_deg * std::numbers::pi / 180);
    if (bottom <= base) break;
    top = bottom;
  }
  s.pore = section.ru * s.weight / s.width;
  if (!section.piezometric_line.empty()) {
    const double water = interpolate(section.piezometric_line, x);
    const double pond = section.water_unit_weight * std::max(0.0, water - ground);
    s.pore = section.water_unit_weight * std::max(0.0, water - base);
    s.weight += pond * s.width;
    s.water_thrust = -pond * (interpolate(section.ground, right) - interpolate(section.ground, left));
    s.horizontal += s.water_thrust;
    s.horizontal_moment += s.water_thrust * (circle.yc - ground);
  }
  for (const StripLoad& load : section.strip_loads) {
    s.weight += load.pressure * std::max(0.0, std::min(right, load.x_to) - std::max(left, load.x_from));
  }
  return s;
}

struct PlainMass {
  std::vector<PlainSlice> slices;
  double radius;

  template <class Term>
  [[nodiscard]] double sum(const Term& term) const {
    double total = 0;
    for (const PlainSlice& slice : slices) total += term(slice);
    return total;
  }

  [[nodiscard]] double drive() const {
    return sum(
        [&](const PlainSlice& s) { return s.weight * std::sin(s.alpha) + s.horizontal_moment / radius; });
  }
};

double normal_without_neighbours(const PlainSlice& s) {
  return s.weight * std::cos(s.alpha) - s.horizontal * std::sin(s.alpha) - s.pore * s.length;
}

// The root of a function that falls through 0.
template <class Function>
double falling_root(double low, double high, const Function& function, int halvings = 30) {
  for (int i = 0; i < halvings; ++i) (function((low + high) / 2) > 0 ? low : high) = (low + high) / 2;
  return low;
}

// The F at which moments balance (or else horizontal forces), with interslice forces at the angle theta.
double balanced_factor(const PlainMass& mass, double theta, bool moments, double* net_force = nullptr) {
  struct Terms {
    double resistance, shear, cos, sin_tan_phi;
  };
  std::vector<Terms> terms;
  double low = 1e-9;
  double high = 100;
  for (const PlainSlice& s : mass.slices) {
    terms.push_back({s.cohesion * s.length + normal_without_neighbours(s) * s.tan_phi,
                     s.weight * std::sin(s.alpha) + s.horizontal * std::cos(s.alpha),
                     std::cos(s.alpha - theta), std::sin(s.alpha - theta) * s.tan_phi});
    const double pole = -terms.back().sin_tan_phi / terms.back().cos;
    if (terms.back().cos > 0) low = std::max(low, pole);
    if (terms.back().cos < 0) high = std::min(high, pole);
  }
  const double drive = mass.drive();
  if (low >= high) return NAN;
  return falling_root(low, high, [&](double factor) {
    double force = 0;
    double base_shear = 0;
    for (const Terms& t : terms) {
      const double interslice = (t.resistance / factor - t.shear) / (t.cos + t.sin_tan_phi / factor);
      force += interslice;
      base_shear += t.shear + interslice * t.cos;
    }
    if (net_force != nullptr) *net_force = force;
    return moments ? base_shear - drive : force;
  });
}

// The steepest theta at which forces balance as well as moments.
double spencer_factor(const PlainMass& mass) {
  const auto net_force = [&](double degrees) {
    double force = NAN;
    balanced_factor(mass, degrees * std::numbers::pi / 180, true, &force);
    return force;
  };
  for (int theta = 80; theta >= -10; theta -= 5) {
    const double below = net_force(theta);
    if (!(below * net_force(theta + 5) < 0)) continue;
    const double root = falling_root(
        theta, theta + 5, [&](double degrees) { return below * net_force(degrees); }, 12);
    const double factor = balanced_factor(mass, root * std::numbers::pi / 180, true);
    if (std::abs(balanced_factor(mass, root * std::numbers::pi / 180, false) / factor - 1) < 1e-3)
      return factor;
  }
  return NAN;
}

double janbu_f0(const PlainMass& mass) {
  const double half_angle = mass.sum([](const PlainSlice& s) { return s.length; }) / mass.radius / 2;
  const double ratio = (1 - std::cos(half_angle)) / (2 * std::sin(half_angle));
  const bool frictionless = mass.sum([](const PlainSlice& s) { return s.tan_phi; }) == 0;
  const bool cohesionless = mass.sum([](const PlainSlice& s) { return s.cohesion; }) == 0;
  return 1 + (frictionless ? 0.69 : (cohesionless ? 0.31 : 0.5)) * (ratio - 1.4 * ratio * ratio);
}

}  // namespace

double reference_factor(const Section& section, const Circle& circle, double entry, double exit,
                        Method method, int slices) {
  if (entry < exit) {
    return reference_factor(mirrored(section), {-circle.xc, circle.yc, circle.radius}, -entry, -exit, method,
                            slices);
  }
  PlainMass mass{{}, circle.radius};
  // Narrower towards the ends, where the base or the ground may be nearly vertical.
  const auto edge = [&](int i) {
    return std::lerp(exit, entry, (1 - std::cos(std::numbers::pi * i / slices)) / 2);
  };
  for (int i = 0; i < slices; ++i) mass.slices.push_back(plain_slice(section, circle, edge(i), edge(i + 1)));

  const auto ordinary = [&](const PlainSlice& s) {
    const double effective = (s.weight - s.pore * s.width) * std::cos(s.alpha) -
                             (s.horizontal - s.water_thrust) * std::sin(s.alpha);
    return s.cohesion * s.length +
           s.tan_phi * (method == Method::ordinary ? normal_without_neighbours(s) : effective);
  };
  switch (method) {
    case Method::bishop: return balanced_factor(mass, 0, true);
    case Method::janbu_simplified: return balanced_factor(mass, 0, false);
    case Method::janbu_corrected: return balanced_factor(mass, 0, false) * janbu_f0(mass);
    case Method::spencer: return spencer_factor(mass);
    default: return std::max(0.0, mass.sum(ordinary) / mass.drive());
  }
}

Section mirrored(Section section) {
  const auto flip = [](Polyline& line) {
    std::ranges::reverse(line);
    for (Point& point : line) point.x = -point.x;
  };
  flip(section.ground);
  flip(section.piezometric_line);
  for (Layer& layer : section.layers) flip(layer.top);
  for (StripLoad& load : section.strip_loads)
    load = {-load.x_to, -load.x_from, load.pressure_to.value_or(load.pressure), load.pressure};
  for (LineLoad& load : section.line_loads) load = {-load.x, load.vertical, -load.horizontal};
  for (Reinforcement& tie : section.reinforcement)
    tie = {{-tie.from.x, tie.from.y}, {-tie.to.x, tie.to.y}, tie.capacity, tie.active};
  flip(section.surface);
  if (section.circle) section.circle->xc = -section.circle->xc;
  return section;
}

}  // namespace hotloop::slope::testing
