#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/array.hpp"

namespace hotloop::io::svg {

// Positions are in pixels from the top left, unless a Frame maps them.
struct Point {
  double x = 0, y = 0;
};

struct Rect {
  double x = 0, y = 0, width = 0, height = 0;
};

struct Style {
  std::string stroke = "none";
  std::string fill = "none";
  double width = 1;
  std::string dash{};  // such as "4 3"
  double opacity = 1;
};

struct TextStyle {
  std::string anchor = "start";  // or "middle", "end"
  double size = 12;
  std::string colour = "#222";
  bool bold = false;
  double degrees = 0;
};

// Text that stays text in XML, whatever bytes it has.
std::string escaped(std::string_view text);

// One of ten colours that colour-blind readers can tell apart, in a cycle.
std::string series_colour(std::size_t index);

// A drawing on white. All strings are escaped, and shapes that are not finite are left out.
class Document {
 public:
  Document(double width, double height, std::string_view title = {});

  void line(Point from, Point to, const Style& style);
  // A point that is not finite leaves a gap.
  void polyline(std::span<const Point> points, const Style& style);
  void polygon(std::span<const Point> points, const Style& style);
  void rect(const Rect& area, const Style& style);
  void circle(Point centre, double radius, const Style& style);
  // `data` is in SVG's path language.
  void path(std::string_view data, const Style& style);
  // `at` is on the baseline.
  void text(Point at, std::string_view text, const TextStyle& style = {});
  // What `draw` adds shows only inside `area`.
  void clipped(const Rect& area, const std::function<void()>& draw);
  // What `draw` adds is not anti-aliased, so that touching shapes show no seams at any zoom.
  void crisp(const std::function<void()>& draw);

  [[nodiscard]] std::string str() const { return body_ + "</svg>\n"; }

 private:
  std::string body_;
  int clips_ = 0;
};

struct Tick {
  double value = 0;
  std::string label;
};

// A range of data. `from` is at the left or bottom, and may be the greater.
struct Axis {
  double from = 0, to = 1;
  std::string label{};
  std::vector<Tick> ticks{};  // Round numbers, if empty.

  // 0 at `from` and 1 at `to`; a half if they are equal.
  [[nodiscard]] double fraction(double value) const {
    return from == to ? 0.5 : (value - from) / (to - from);
  }
  // From the least to the greatest finite value.
  static Axis covering(std::span<const double> values, std::string label = {});
};

// About `count` multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> round_ticks(double from, double to, int count = 6);

// A part of the page that shows data.
struct Frame {
  Rect area;
  Axis x, y;

  [[nodiscard]] Point at(double data_x, double data_y) const {
    return {area.x + x.fraction(data_x) * area.width, area.y + (1 - y.fraction(data_y)) * area.height};
  }
};

// Leave 70 pixels to the left of the frame, 45 below, and 30 above for a title.
void draw_axes(Document& document, const Frame& frame, std::string_view title = {}, bool grid = false);

// Dark violet at `scale.from` to yellow at `scale.to`, with even steps of lightness. NaN is light grey.
std::string colour_of(const Axis& scale, double value);

// An upright bar, with ticks and label in the 80 pixels to its right.
void draw_colour_bar(Document& document, const Rect& area, const Axis& scale);

// In a heat map, a cell of this value is left white.
inline constexpr double blank = -std::numeric_limits<double>::infinity();

// Fills `area` with a matrix, row 0 at the bottom and column 0 at the left. A matrix with more cells than
// the area has pixels is thinned.
void draw_heat_map(Document& document, const Rect& area, const Array& values, const Axis& scale);

struct LegendEntry {
  std::string label;
  Style style;  // With a fill it shows as a patch, else as a line.
};

// One entry every 18 pixels, downwards.
void draw_legend(Document& document, Point top_left, std::span<const LegendEntry> entries);

}  // namespace hotloop::io::svg
