#include "hotloop/plot/svg.hpp"

#include <array>
#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/io/utf8.hpp"

namespace hotloop::io::svg {
namespace {

std::string pixels(double value) { return number_text(std::round(value * 100) / 100); }
bool is_finite(Point point) { return std::isfinite(point.x) && std::isfinite(point.y); }

std::string attribute(std::string_view name, std::string_view value) {
  return concat(" ", name, "=\"", escaped(value), "\"");
}
std::string attribute(std::string_view name, double value) { return attribute(name, pixels(value)); }

std::string attributes(const Rect& area) {
  return attribute("x", std::min(area.x, area.x + area.width)) +
         attribute("y", std::min(area.y, area.y + area.height)) + attribute("width", std::abs(area.width)) +
         attribute("height", std::abs(area.height));
}

std::string attributes(const Style& style) {
  std::string text = attribute("fill", style.fill);
  if (style.stroke != "none")
    text += attribute("stroke", style.stroke) + attribute("stroke-width", style.width);
  if (!style.dash.empty()) text += attribute("stroke-dasharray", style.dash);
  if (style.opacity != 1) text += attribute("opacity", style.opacity);
  return text;
}

std::string path_through(std::span<const Point> points) {
  std::string data;
  bool drawing = false;
  for (const Point point : points) {
    if (is_finite(point)) data += (drawing ? "L" : "M") + pixels(point.x) + " " + pixels(point.y);
    drawing = is_finite(point);
  }
  return data;
}

}  // namespace

std::string escaped(std::string_view text) {
  const bool ascii = std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; });
  std::string result;
  for (const char c : ascii ? std::string(text) : valid_utf8(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
    // XML forbids U+FFFE and U+FFFF, so they become U+FFFD.
    if (result.ends_with("\xEF\xBF\xBE") || result.ends_with("\xEF\xBF\xBF")) result.back() = '\xBD';
  }
  return result;
}

std::string series_colour(std::size_t index) {
  static constexpr std::array colours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                         "#56b4e9", "#332288", "#882255", "#999933", "#555555"};
  return colours[index % colours.size()];
}

Document::Document(double width, double height, std::string_view title)
    : body_(R"(<svg xmlns="http://www.w3.org/2000/svg")" + attribute("width", width) +
            attribute("height", height) +
            attribute("viewBox", "0 0 " + pixels(width) + " " + pixels(height)) +
            R"( font-family="sans-serif" stroke-linejoin="round">)" + "\n") {
  if (!title.empty()) body_ += "<title>" + escaped(title) + "</title>\n";
  rect({0, 0, width, height}, {.fill = "white"});
}

void Document::path(std::string_view data, const Style& style) {
  if (!data.empty()) body_ += "<path" + attribute("d", data) + attributes(style) + "/>\n";
}

void Document::line(Point from, Point to, const Style& style) { polyline(std::array{from, to}, style); }
void Document::polyline(std::span<const Point> points, const Style& style) {
  path(path_through(points), style);
}

void Document::polygon(std::span<const Point> points, const Style& style) {
  if (const std::string data = path_through(points); !data.empty()) path(data + "Z", style);
}

void Document::rect(const Rect& area, const Style& style) {
  if (is_finite({area.x + area.width, area.y + area.height}))
    body_ += "<rect" + attributes(area) + attributes(style) + "/>\n";
}

void Document::circle(Point centre, double radius, const Style& style) {
  if (!is_finite(centre) || !std::isfinite(radius)) return;
  body_ += "<circle" + attribute("cx", centre.x) + attribute("cy", centre.y) + attribute("r", radius) +
           attributes(style) + "/>\n";
}

void Document::text(Point at, std::string_view text, const TextStyle& style) {
  if (!is_finite(at) || text.empty()) return;
  body_ += "<text" + attribute("x", at.x) + attribute("y", at.y) + attribute("font-size", style.size) +
           attribute("fill", style.colour) + attribute("text-anchor", style.anchor);
  if (style.bold) body_ += attribute("font-weight", "bold");
  if (style.degrees != 0) {
    body_ += attribute("transform",
                       "rotate(" + pixels(style.degrees) + " " + pixels(at.x) + " " + pixels(at.y) + ")");
  }
  body_ += ">" + escaped(text) + "</text>\n";
}

void Document::clipped(const Rect& area, const std::function<void()>& draw) {
  const std::string id = "clip" + std::to_string(++clips_);
  body_ += "<clipPath" + attribute("id", id) + "><rect" + attributes(area) + "/></clipPath>\n<g" +
           attribute("clip-path", "url(#" + id + ")") + ">\n";
  draw();
  body_ += "</g>\n";
}

void Document::crisp(const std::function<void()>& draw) {
  body_ += "<g shape-rendering=\"crispEdges\">\n";
  draw();
  body_ += "</g>\n";
}

}  // namespace hotloop::io::svg
