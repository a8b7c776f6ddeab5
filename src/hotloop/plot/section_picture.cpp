#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>

#include "hotloop/core/error.hpp"
#include "hotloop/io/slope_results.hpp"
#include "hotloop/plot/slope_pictures.hpp"
#include "hotloop/plot/svg.hpp"

namespace hotloop::io {
namespace {

constexpr const char* water_colour = "#1565c0";
constexpr const char* slip_colour = "#c62828";
constexpr const char* load_colour = "#6a1b9a";
constexpr const char* warning_colour = "#b34700";
constexpr double page_width = 960;
constexpr double line_height = 18;

svg::Style soil_style(std::size_t layer) {
  constexpr std::array colours{"#ead9a8", "#c4a47c", "#a9bd92", "#d9a08a",
                               "#b3aec4", "#94816b", "#d8cfc0", "#8fb0aa"};
  return {.stroke = "#6b5d48", .fill = colours.at(layer % colours.size()), .width = 0.7};
}

svg::Style pond_style() { return {.fill = "#c5e1f7"}; }
svg::Style water_line_style() { return {.stroke = water_colour, .width = 1.5, .dash = "7 4"}; }
svg::Style slip_style() { return {.stroke = slip_colour, .width = 2.2}; }
svg::Style other_slip_style() { return {.stroke = "#37474f", .width = 1.4, .dash = "6 3"}; }
svg::Style crack_style() { return {.stroke = "#111", .width = 1.6}; }
svg::Style crack_water_style() { return {.stroke = "#29b6f6", .width = 5}; }
svg::Style tie_style(bool active) { return {.stroke = "#00695c", .width = 2, .dash = active ? "" : "8 2"}; }

bool is_polyline(const slope::Slip& slip) { return slip.shape == slope::SlipShape::polyline; }

// The slopes, the loads and the slide with some ground around them, at one scale in x and y.
svg::Frame section_frame(const slope::Section& section, const slope::Result& slip) {
  const slope::Polyline& ground = section.ground;
  std::vector<double> xs{slip.entry.x, slip.exit.x};
  std::vector<double> ys;
  const auto cover = [&](const slope::Point& point) {
    xs.push_back(point.x);
    ys.push_back(point.y);
  };
  std::ranges::for_each(slip.surface, cover);
  std::ranges::for_each(slip.other_surface, cover);
  for (const slope::Reinforcement& tie : section.reinforcement)
    std::ranges::for_each(std::array{tie.from, tie.to}, cover);
  for (const slope::LineLoad& load : section.line_loads) xs.push_back(load.x);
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
  const bool centre_is_near = !is_polyline(slip) && slip.circle.yc < y.to + 0.3 * width &&
                              x.from < slip.circle.xc && slip.circle.xc < x.to;
  y.to = std::max(y.to + (section.strip_loads.size() + section.line_loads.size() > 0 ? 0.11 : 0.08) * width,
                  centre_is_near ? slip.circle.yc + 0.03 * width : y.to);
  const double pixels = std::min(860 / width, 640 / (y.to - y.from));
  return {{70, 58, pixels * width, pixels * (y.to - y.from)}, x, y};
}

// Puts each label at the first free place above the one that it is given, with a line back down to that.
class Labels {
 public:
  Labels(svg::Document& document, const svg::Rect& area) : document_(document), area_(area) {}

  void keep_clear(const svg::Rect& box) { taken_.push_back(box); }

  void draw(const svg::Point& anchor, const std::string& text) {
    const double width = 7.5 * static_cast<double>(text.size()) + 4;
    for (int step = 0; step < 60; ++step) {
      const int row = step / 5;
      const double x = anchor.x + std::array{0.0, 1.0, -1.0, 2.0, -2.0}.at(step % 5) * (row > 0 ? width : 0);
      const svg::Rect box{std::max(area_.x, std::min(x - width / 2, area_.x + area_.width - width)),
                          anchor.y - 16 - 7 * row, width, 14};
      if (box.y < area_.y ||
          std::ranges::any_of(taken_, [&](const svg::Rect& other) { return overlap(box, other); }))
        continue;
      const svg::Point at{box.x + width / 2, box.y + 11};
      if (row > 0) document_.line(anchor, {at.x, at.y + 2}, {.stroke = load_colour, .width = 0.5});
      document_.text(at, text, {.anchor = "middle", .colour = load_colour});
      taken_.push_back(box);
      return;
    }
  }

 private:
  static bool overlap(const svg::Rect& a, const svg::Rect& b) {
    return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  }

  svg::Document& document_;
  svg::Rect area_;
  std::vector<svg::Rect> taken_;
};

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

  void draw_loads() const {
    Labels labels(document_, frame_.area);
    std::vector<std::pair<svg::Point, std::string>> texts;
    texts.reserve(section_.strip_loads.size() + section_.line_loads.size());
    double heaviest = 1e-300;
    for (const slope::StripLoad& load : section_.strip_loads)
      heaviest = std::max({heaviest, load.pressure, load.pressure_to.value_or(0)});
    for (const slope::StripLoad& load : section_.strip_loads) {
      texts.emplace_back(
          draw_strip_load(load, heaviest, labels),
          load.pressure_to ? concat(load.pressure, " to ", *load.pressure_to) : concat(load.pressure));
    }
    for (const slope::LineLoad& load : section_.line_loads) {
      const double force = std::hypot(load.vertical, load.horizontal);
      if (force == 0) continue;
      const svg::Point at = on_ground(load.x);
      // An arrow that lifts starts at the ground, so that it too is drawn in the air.
      const double way = load.vertical < 0 ? 44 : -44;
      const svg::Point far{at.x + way * load.horizontal / force, at.y + way * load.vertical / force};
      load.vertical < 0 ? draw_arrow(at, far, 2) : draw_arrow(far, at, 2);
      labels.keep_clear({std::min(at.x, far.x) - 3, far.y, std::abs(at.x - far.x) + 6, at.y - far.y});
      texts.emplace_back(far, concat(std::setprecision(4), force));
    }
    for (const auto& [anchor, text] : texts) labels.draw(anchor, text);
  }

  void draw_reinforcement() const {
    for (const slope::Reinforcement& tie : section_.reinforcement)
      document_.line(frame_.at(tie.from.x, tie.from.y), frame_.at(tie.to.x, tie.to.y), tie_style(tie.active));
  }

  void draw_slip(const slope::Result& slip) const {
    document_.polyline(in_pixels(slip.other_surface), other_slip_style());
    const std::vector<svg::Point> base = in_pixels(slip.surface);
    // Hatched, since a tint would make one soil look like another.
    const int slices = static_cast<int>(std::abs(base.back().x - base.front().x) / 12) + 1;
    for (int i = 1; i < slices; ++i) {
      const double x = std::lerp(slip.entry.x, slip.exit.x, 1.0 * i / slices);
      document_.line(on_ground(x), frame_.at(x, slope::height_at(slip.surface, x)),
                     {.stroke = slip_colour, .width = 0.6, .opacity = 0.6});
    }
    document_.polyline(base, slip_style());
    if (slip.crack_depth > 0) {
      const auto [x, top] = slip.entry;
      const double foot = top - slip.crack_depth;
      const double water = std::min(section_.tension_crack.water_depth, slip.crack_depth);
      if (water > 0) document_.line(frame_.at(x, foot), frame_.at(x, foot + water), crack_water_style());
      document_.line(frame_.at(x, foot), frame_.at(x, top), crack_style());
    }
    if (!is_polyline(slip)) {
      const svg::Point centre = frame_.at(slip.circle.xc, slip.circle.yc);
      document_.polyline(std::array{base.front(), centre, base.back()},
                         {.stroke = slip_colour, .width = 0.8, .dash = "3 4"});
      document_.circle(centre, 3, {.fill = slip_colour});
    }
    const bool too_small_to_see =
        std::hypot(base.front().x - base.back().x, base.front().y - base.back().y) < 12;
    if (too_small_to_see) document_.circle(base[base.size() / 2], 11, slip_style());
  }

 private:
  void draw_arrow(const svg::Point& tail, const svg::Point& tip, double width) const {
    const double size = (4 + 2 * width) / std::hypot(tip.x - tail.x, tip.y - tail.y);
    const svg::Point back{size * (tail.x - tip.x), size * (tail.y - tip.y)};
    document_.line(tail, {tip.x + back.x, tip.y + back.y}, {.stroke = load_colour, .width = width});
    document_.polygon(
        std::array{tip, svg::Point{tip.x + back.x - 0.4 * back.y, tip.y + back.y + 0.4 * back.x},
                   svg::Point{tip.x + back.x + 0.4 * back.y, tip.y + back.y - 0.4 * back.x}},
        {.fill = load_colour});
  }

  // Returns the middle of the top of its band.
  svg::Point draw_strip_load(const slope::StripLoad& load, double heaviest, Labels& labels) const {
    const auto top = [&](double x) {
      const double share = (x - load.x_from) / (load.x_to - load.x_from);
      const double pressure = std::lerp(load.pressure, load.pressure_to.value_or(load.pressure), share);
      return svg::Point{on_ground(x).x, on_ground(x).y - 8 - 26 * pressure / heaviest};
    };
    const double from = std::max(load.x_from, frame_.x.from);
    const double to = std::min(load.x_to, frame_.x.to);
    const int gaps = std::max(1, static_cast<int>((on_ground(to).x - on_ground(from).x) / 13));
    std::vector<svg::Point> band = ground_between(from, to);
    for (int i = gaps; i >= 0; --i) {
      const double x = std::lerp(from, to, 1.0 * i / gaps);
      band.push_back(top(x));
      draw_arrow(top(x), on_ground(x), 1);
      labels.keep_clear({top(x).x - 4, top(x).y, 8, on_ground(x).y - top(x).y});
    }
    document_.polygon(band, {.stroke = load_colour, .fill = load_colour, .opacity = 0.25});
    return top((from + to) / 2);
  }

  [[nodiscard]] std::vector<svg::Point> in_pixels(const slope::Polyline& line) const {
    std::vector<svg::Point> points;
    for (const slope::Point& point : line) points.push_back(frame_.at(point.x, point.y));
    return points;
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

std::vector<svg::LegendEntry> section_legend(const slope::Section& section, const slope::Result& slip) {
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
  if (!section.line_loads.empty())
    entries.push_back({"line load, with its force", {.stroke = load_colour, .width = 2}});
  for (const bool active : {true, false}) {
    std::vector<double> capacities;
    for (const slope::Reinforcement& tie : section.reinforcement) {
      if (tie.active == active) capacities.push_back(tie.capacity);
    }
    if (capacities.empty()) continue;
    const auto [least, most] = std::ranges::minmax(capacities);
    entries.push_back({concat(active ? "active" : "passive", " reinforcement, capacity ", least,
                              least < most ? concat(" to ", most) : ""),
                       tie_style(active)});
  }
  if (slip.crack_depth > 0) {
    entries.push_back({concat("tension crack, ", slip.crack_depth, " deep"), crack_style()});
    const double water = section.tension_crack.water_depth;
    if (water > 0) entries.push_back({concat("water in it, ", water, " deep"), crack_water_style()});
  }
  const auto with_factor = [](const std::string& name, double factor) {
    return std::isnan(factor) ? name : concat(name, ", factor ", fixed_text(factor, 3));
  };
  const std::string polyline = with_factor("slip polyline", slip.polyline_factor);
  const std::string circle =
      with_factor(concat("slip circle: centre (", fixed_text(slip.circle.xc, 2), ", ",
                         fixed_text(slip.circle.yc, 2), "), radius ", fixed_text(slip.circle.radius, 2)),
                  slip.circle_factor);
  entries.push_back({is_polyline(slip) ? polyline : circle, slip_style()});
  if (!slip.other_surface.empty())
    entries.push_back({is_polyline(slip) ? circle : polyline, other_slip_style()});
  return entries;
}

// Lines that fit the page.
std::vector<std::string> warning_lines(const std::vector<std::string>& warnings) {
  constexpr std::size_t letters = 120;
  std::vector<std::string> lines;
  for (const std::string& warning : warnings) {
    for (std::string rest = "Warning: " + warning; !rest.empty(); rest.erase(0, lines.back().size() + 1))
      lines.push_back(rest.substr(0, rest.size() > letters ? rest.rfind(' ', letters) : letters));
  }
  return lines;
}

}  // namespace

std::string section_svg(const slope::Section& drawn, const slope::Result& slip) {
  require(slip.status == slope::Status::ok && slip.surface.size() >= 2,
          "a slip without a factor of safety cannot be drawn");
  const slope::Section section = slope::leaned(drawn);
  const svg::Frame frame = section_frame(section, slip);
  const std::vector<svg::LegendEntry> legend = section_legend(section, slip);
  const double legend_top = frame.area.y + frame.area.height + 48;
  std::string verdict =
      concat("Factor of safety ", fixed_text(slip.factor_of_safety, 3), " (", name_of(slip.method));
  if (section.ru > 0) verdict += concat(", ru = ", section.ru);
  if (section.seismic_kh > 0) verdict += concat(", kh = ", section.seismic_kh);
  verdict += ")";

  const std::vector<std::string> warnings = warning_lines(slip.warnings);
  double y = legend_top + line_height * static_cast<double>(legend.size());
  svg::Document document(page_width, y + line_height * static_cast<double>(warnings.size()) + 12, verdict);
  const SectionPainter painter(document, frame, section);
  document.clipped(frame.area, [&] {
    painter.draw_soil_and_water();
    painter.draw_reinforcement();
    painter.draw_slip(slip);
    painter.draw_loads();
  });
  svg::draw_axes(document, frame);
  document.text({frame.area.x, 22}, section.title, {.size = 14});
  document.text({frame.area.x, 45}, verdict, {.size = 16, .bold = true});
  svg::draw_legend(document, {frame.area.x, legend_top}, legend);
  for (const std::string& line : warnings)
    document.text({frame.area.x, y += line_height}, line, {.colour = warning_colour});
  return document.str();
}

}  // namespace hotloop::io
