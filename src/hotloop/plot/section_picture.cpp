#include <algorithm>
#include <array>
#include <cmath>

#include "hotloop/core/error.hpp"
#include "hotloop/io/slope_results.hpp"
#include "hotloop/plot/slope_pictures.hpp"
#include "hotloop/plot/svg.hpp"

namespace hotloop::io {
namespace {

constexpr const char* water_colour = "#1565c0";
constexpr const char* slip_colour = "#c62828";
constexpr const char* load_colour = "#6a1b9a";

svg::Style soil_style(std::size_t layer) {
  constexpr std::array colours{"#ead9a8", "#c4a47c", "#a9bd92", "#d9a08a",
                               "#b3aec4", "#94816b", "#d8cfc0", "#8fb0aa"};
  return {.stroke = "#6b5d48", .fill = colours.at(layer % colours.size()), .width = 0.7};
}

svg::Style pond_style() { return {.fill = "#c5e1f7"}; }
svg::Style water_line_style() { return {.stroke = water_colour, .width = 1.5, .dash = "7 4"}; }
svg::Style slip_style() { return {.stroke = slip_colour, .width = 2.2}; }

// Points along the slip surface, from entry to exit.
slope::Polyline arc_points(const slope::Slip& slip) {
  constexpr int steps = 90;
  const slope::Circle& circle = slip.circle;
  const auto angle = [&](const slope::Point& end) {
    return std::atan2(end.x - circle.xc, circle.yc - end.y);
  };
  slope::Polyline points;
  for (int i = 0; i <= steps; ++i) {
    const double at = std::lerp(angle(slip.entry), angle(slip.exit), 1.0 * i / steps);
    points.push_back({circle.xc + circle.radius * std::sin(at), circle.yc - circle.radius * std::cos(at)});
  }
  return points;
}

// The slopes, the loads and the slide with some ground around them, at one scale in x and y.
svg::Frame section_frame(const slope::Section& section, const slope::Slip& slip) {
  const slope::Polyline& ground = section.ground;
  std::vector<double> xs{slip.entry.x, slip.exit.x};
  std::vector<double> ys;
  for (const slope::Point& point : arc_points(slip)) ys.push_back(point.y);
  for (std::size_t i = 0; i < ground.size(); ++i) {
    ys.push_back(ground[i].y);
    if (i > 0 && ground[i].y != ground[i - 1].y) xs.insert(xs.end(), {ground[i - 1].x, ground[i].x});
  }
  for (const slope::StripLoad& load : section.strip_loads) xs.insert(xs.end(), {load.x_from, load.x_to});
  for (const slope::Point& point : section.piezometric_line) ys.push_back(point.y);
  svg::Axis x = svg::Axis::covering(xs, "x");
  svg::Axis y = svg::Axis::covering(ys, "y");

  const double size = std::max(x.to - x.from, 2 * (y.to - y.from));
  x.from = std::max(x.from - 0.6 * size, ground.front().x);
  x.to = std::min(x.to + 0.6 * size, ground.back().x);
  const double width = x.to - x.from;
  y.from =
      std::max(section.base_elevation.value_or(y.from - 0.15 * size) - 0.02 * width, y.from - 0.6 * size);
  const bool centre_is_near =
      slip.circle.yc < y.to + 0.3 * width && x.from < slip.circle.xc && slip.circle.xc < x.to;
  y.to = std::max(y.to + 0.08 * width, centre_is_near ? slip.circle.yc + 0.03 * width : y.to);
  const double pixels = std::min(860 / width, 640 / (y.to - y.from));
  return {{70, 58, pixels * width, pixels * (y.to - y.from)}, x, y};
}

class SectionPainter {
 public:
  SectionPainter(svg::Document& document, const svg::Frame& frame, const slope::Section& section)
      : document_(document), frame_(frame), section_(section), breaks_(slope::break_points(section)) {}

  void draw_soil_and_water() const {
    const auto water = [&](double x) { return slope::height_at(section_.piezometric_line, x); };
    const bool wet = !section_.piezometric_line.empty();
    if (wet) document_.polygon(down_from(water), pond_style());
    for (std::size_t i = 0; i < section_.layers.size(); ++i) {
      document_.polygon(down_from([&](double x) { return slope::layer_top_at(section_, i, x); }),
                        soil_style(i));
    }
    if (section_.base_elevation) {
      document_.polygon(down_from([&](double /*x*/) { return *section_.base_elevation; }),
                        {.stroke = "#444", .fill = "#777"});
    }
    document_.polyline(ground_between(breaks_.front(), breaks_.back()), {.stroke = "#222", .width = 1.6});
    if (wet) document_.polyline(along(water, breaks_.front(), breaks_.back()), water_line_style());
  }

  void draw_load(const slope::StripLoad& load, double height) const {
    const double from = std::max(load.x_from, frame_.x.from);
    const double to = std::min(load.x_to, frame_.x.to);
    std::vector<svg::Point> band = ground_between(from, to);
    for (std::size_t i = band.size(); i-- > 0;) band.push_back({band[i].x, band[i].y - height});
    document_.polygon(band, {.stroke = load_colour, .fill = load_colour, .opacity = 0.25});
    const int gaps = std::max(1, static_cast<int>((frame_.at(to, 0).x - frame_.at(from, 0).x) / 13));
    for (int i = 0; i <= gaps; ++i) {
      const svg::Point tip = on_ground(std::lerp(from, to, 1.0 * i / gaps));
      document_.line({tip.x, tip.y - height}, tip, {.stroke = load_colour});
      document_.polygon(
          std::array{tip, svg::Point{tip.x - 2.5, tip.y - 6}, svg::Point{tip.x + 2.5, tip.y - 6}},
          {.fill = load_colour});
    }
    const svg::Point middle = on_ground(label_x(load, from, to));
    document_.text({middle.x, middle.y - height - 5}, concat(load.pressure),
                   {.anchor = "middle", .colour = load_colour});
  }

  void draw_slip(const slope::Slip& slip) const {
    std::vector<svg::Point> arc;
    for (const slope::Point& point : arc_points(slip)) arc.push_back(frame_.at(point.x, point.y));
    // Hatched, since a tint would make one soil look like another.
    const int slices = static_cast<int>(std::abs(arc.back().x - arc.front().x) / 12) + 1;
    for (int i = 1; i < slices; ++i) {
      const double x = std::lerp(slip.entry.x, slip.exit.x, 1.0 * i / slices);
      const double drop = std::sqrt(std::pow(slip.circle.radius, 2) - std::pow(x - slip.circle.xc, 2));
      document_.line(on_ground(x), frame_.at(x, slip.circle.yc - drop),
                     {.stroke = slip_colour, .width = 0.6, .opacity = 0.6});
    }
    document_.polyline(arc, slip_style());
    const svg::Point centre = frame_.at(slip.circle.xc, slip.circle.yc);
    document_.polyline(std::array{arc.front(), centre, arc.back()},
                       {.stroke = slip_colour, .width = 0.8, .dash = "3 4"});
    document_.circle(centre, 3, {.fill = slip_colour});
    const bool too_small_to_see = std::hypot(arc.front().x - arc.back().x, arc.front().y - arc.back().y) < 12;
    if (too_small_to_see) document_.circle(arc[arc.size() / 2], 11, slip_style());
  }

 private:
  // The middle of a load, or a place that the taller band of a heavier one leaves clear.
  [[nodiscard]] double label_x(const slope::StripLoad& load, double from, double to) const {
    for (const double share : {0.5, 0.15, 0.85}) {
      const double x = std::lerp(from, to, share);
      const auto hides = [&](const slope::StripLoad& other) {
        return other.pressure > load.pressure && other.x_from <= x && x <= other.x_to;
      };
      if (std::ranges::none_of(section_.strip_loads, hides)) return x;
    }
    return (from + to) / 2;
  }

  [[nodiscard]] svg::Point on_ground(double x) const {
    return frame_.at(x, slope::height_at(section_.ground, x));
  }

  [[nodiscard]] std::vector<svg::Point> along(const std::function<double(double)>& height, double from,
                                              double to) const {
    std::vector<svg::Point> points{frame_.at(from, height(from))};
    for (const double x : breaks_) {
      if (from < x && x < to) points.push_back(frame_.at(x, height(x)));
    }
    points.push_back(frame_.at(to, height(to)));
    return points;
  }

  [[nodiscard]] std::vector<svg::Point> ground_between(double from, double to) const {
    return along([&](double x) { return slope::height_at(section_.ground, x); }, from, to);
  }

  [[nodiscard]] std::vector<svg::Point> down_from(const std::function<double(double)>& height) const {
    std::vector<svg::Point> points = along(height, frame_.x.from, frame_.x.to);
    const double bottom = frame_.area.y + frame_.area.height + 1;
    points.insert(points.end(), {{points.back().x, bottom}, {points.front().x, bottom}});
    return points;
  }

  svg::Document& document_;
  const svg::Frame& frame_;
  const slope::Section& section_;
  std::vector<double> breaks_;
};

std::vector<svg::LegendEntry> section_legend(const slope::Section& section, const slope::Slip& slip) {
  std::vector<svg::LegendEntry> entries;
  for (std::size_t i = 0; const slope::Layer& layer : section.layers) {
    entries.push_back({concat(layer.name.empty() ? concat("layers[", i, "]") : layer.name, ": unit weight ",
                              layer.unit_weight, ", cohesion ", layer.cohesion, ", friction angle ",
                              layer.friction_angle_deg, "°"),
                       soil_style(i)});
    ++i;
  }
  if (!section.piezometric_line.empty()) entries.push_back({"piezometric line", water_line_style()});
  if (!section.strip_loads.empty())
    entries.push_back({"strip load, with its pressure", {.fill = load_colour, .opacity = 0.25}});
  entries.push_back({concat("slip circle: centre (", fixed_text(slip.circle.xc, 2), ", ",
                            fixed_text(slip.circle.yc, 2), "), radius ", fixed_text(slip.circle.radius, 2)),
                     slip_style()});
  return entries;
}

}  // namespace

std::string section_svg(const slope::Section& section, const slope::Slip& slip, slope::Method method) {
  require(slip.status == slope::Status::ok, "a slip without a factor of safety cannot be drawn");
  const svg::Frame frame = section_frame(section, slip);
  const std::vector<svg::LegendEntry> legend = section_legend(section, slip);
  const double legend_top = frame.area.y + frame.area.height + 48;
  std::string verdict =
      concat("Factor of safety ", fixed_text(slip.factor_of_safety, 3), " (", name_of(method));
  if (section.ru > 0) verdict += concat(", ru = ", section.ru);
  if (section.seismic_kh > 0) verdict += concat(", kh = ", section.seismic_kh);
  verdict += ")";

  svg::Document document(960, legend_top + 18 * static_cast<double>(legend.size()) + 12, verdict);
  const SectionPainter painter(document, frame, section);
  document.clipped(frame.area, [&] {
    painter.draw_soil_and_water();
    for (const slope::StripLoad& load : section.strip_loads) {
      const double heaviest = std::ranges::max(section.strip_loads, {}, &slope::StripLoad::pressure).pressure;
      painter.draw_load(load, 12 + 22 * load.pressure / std::max(heaviest, 1e-300));
    }
    painter.draw_slip(slip);
  });
  svg::draw_axes(document, frame);
  document.text({frame.area.x, 22}, section.title, {.size = 14});
  document.text({frame.area.x, 45}, verdict, {.size = 16, .bold = true});
  svg::draw_legend(document, {frame.area.x, legend_top}, legend);
  return document.str();
}

}  // namespace hotloop::io
