#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <map>

#include "hotloop/core/text.hpp"
#include "hotloop/plot/svg.hpp"

namespace hotloop::io::svg {
namespace {

constexpr int colour_levels = 128;
constexpr int missing_level = -1;
constexpr int blank_level = -2;
constexpr double tick_length = 4;

Style outline() { return {.stroke = "#444"}; }

int level_of(const Axis& scale, double value) {
  const double fraction = scale.fraction(value);
  if (value == blank) return blank_level;
  if (std::isnan(value) || std::isnan(fraction)) return missing_level;
  return static_cast<int>(std::lround(std::clamp(fraction, 0.0, 1.0) * (colour_levels - 1)));
}

std::string colour_of_level(int level) {
  if (level < 0) return level == blank_level ? "#fff" : "#dddddd";
  // Evenly spaced samples of viridis.
  static constexpr std::array<std::array<double, 3>, 9> stops = {{{68, 1, 84},
                                                                  {71, 45, 123},
                                                                  {59, 82, 139},
                                                                  {44, 114, 142},
                                                                  {33, 145, 140},
                                                                  {40, 174, 128},
                                                                  {94, 201, 98},
                                                                  {173, 220, 48},
                                                                  {253, 231, 37}}};
  const double place = static_cast<double>(level) / (colour_levels - 1) * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  const auto channel = [&](std::size_t i) {
    return static_cast<unsigned char>(
        std::lerp(stops[below][i], stops[below + 1][i], place - static_cast<double>(below)));
  };
  std::array<char, 8> text{};
  std::snprintf(text.data(), text.size(), "#%02x%02x%02x", channel(0), channel(1), channel(2));
  return text.data();
}

std::vector<Tick> visible_ticks(const Axis& axis, double length_in_ticks) {
  std::vector<Tick> ticks =
      axis.ticks.empty() ? round_ticks(axis.from, axis.to, std::max(3, static_cast<int>(length_in_ticks)))
                         : axis.ticks;
  std::erase_if(ticks,
                [&](const Tick& tick) { return !(std::abs(axis.fraction(tick.value) - 0.5) < 0.5001); });
  return ticks;
}

double widest_label(const std::vector<Tick>& ticks) {
  constexpr double character_width = 7;
  std::size_t characters = 0;
  for (const Tick& tick : ticks) characters = std::max(characters, tick.label.size());
  return character_width * static_cast<double>(characters);
}

}  // namespace

Axis Axis::covering(std::span<const double> values, std::string label) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  return least <= greatest ? Axis{least, greatest, std::move(label)} : Axis{0, 1, std::move(label)};
}

std::vector<Tick> round_ticks(double from, double to, int count) {
  const auto [low, high] = std::minmax(from, to);
  const double rough = (high - low) / std::max(count, 1);
  if (!std::isnormal(rough)) return {{low, concat(low)}};
  const double exponent = std::floor(std::log10(rough));
  const double power = std::pow(10.0, std::abs(exponent));
  // Dividing by a power of ten, which is exact, gives 0.3 where multiplying gives 0.30000000000000004.
  const auto scaled = [&](double digits) { return exponent < 0 ? digits / power : digits * power; };
  double step = 1;
  for (const double larger : {2, 5, 10}) {
    if (scaled(step) * 1.4 < rough) step = larger;
  }
  std::vector<Tick> ticks;
  const double first = std::ceil(low / scaled(step) - 1e-9);
  for (int i = 0; i <= 2 * count + 1; ++i) {
    const double value = scaled((first + i) * step);
    if (value > high + 1e-9 * scaled(step)) break;
    ticks.push_back({value, number_text(value)});
  }
  return ticks;
}

void draw_axes(Document& document, const Frame& frame, std::string_view title, bool grid) {
  const Rect& area = frame.area;
  const double bottom = area.y + area.height;
  const double middle = area.x + area.width / 2;
  const Style faint{.stroke = "#000", .opacity = 0.1};
  for (const Tick& tick : visible_ticks(frame.x, area.width / 85)) {
    const double x = frame.at(tick.value, 0).x;
    if (grid) document.line({x, area.y}, {x, bottom}, faint);
    document.line({x, bottom}, {x, bottom + tick_length}, outline());
    document.text({x, bottom + 18}, tick.label, {.anchor = "middle"});
  }
  const std::vector<Tick> y_ticks = visible_ticks(frame.y, area.height / 60);
  for (const Tick& tick : y_ticks) {
    const double y = frame.at(0, tick.value).y;
    if (grid) document.line({area.x, y}, {area.x + area.width, y}, faint);
    document.line({area.x - tick_length, y}, {area.x, y}, outline());
    document.text({area.x - 7, y + 4}, tick.label, {.anchor = "end"});
  }
  document.rect(area, outline());
  document.text({middle, bottom + 38}, frame.x.label, {.anchor = "middle", .size = 13});
  document.text({std::max(13.0, area.x - 18 - widest_label(y_ticks)), area.y + area.height / 2},
                frame.y.label, {.anchor = "middle", .size = 13, .degrees = -90});
  document.text({middle, area.y - 11}, title, {.anchor = "middle", .size = 15, .bold = true});
}

std::string colour_of(const Axis& scale, double value) { return colour_of_level(level_of(scale, value)); }

void draw_colour_bar(Document& document, const Rect& area, const Axis& scale) {
  // Each band reaches the top and the next covers most of it, so that no seams show.
  for (int level = 0; level < colour_levels; ++level) {
    document.rect({area.x, area.y, area.width, area.height * (colour_levels - level) / colour_levels},
                  {.fill = colour_of_level(level)});
  }
  document.rect(area, outline());
  const double right = area.x + area.width;
  const std::vector<Tick> ticks = visible_ticks(scale, area.height / 60);
  for (const Tick& tick : ticks) {
    const double y = area.y + (1 - scale.fraction(tick.value)) * area.height;
    document.line({right, y}, {right + tick_length, y}, outline());
    document.text({right + 7, y + 4}, tick.label);
  }
  document.text({right + 26 + widest_label(ticks), area.y + area.height / 2}, scale.label,
                {.anchor = "middle", .size = 13, .degrees = -90});
}

void draw_heat_map(Document& document, const Rect& area, const Array& values, const Axis& scale) {
  require(values.rank() == 2, "a heat map needs a matrix, got shape ", values.shape());
  if (values.size() == 0) return;
  const Index rows = std::clamp<Index>(std::lround(area.height), 1, values.extent(0));
  const Index columns = std::clamp<Index>(std::lround(area.width), 1, values.extent(1));
  // To keep the file small, edges fall on whole pixels, equal neighbours share a rectangle, and each colour a
  // path.
  const auto edge = [](double start, double length, Index index, Index count) {
    return std::lround(start + length * static_cast<double>(index) / static_cast<double>(count));
  };
  std::map<int, std::string> paths;
  for (Index row = 0; row < rows; ++row) {
    const auto line = values.at(0, (2 * row + 1) * values.extent(0) / (2 * rows)).to_vector<double>();
    const auto level_at = [&](Index column) {
      return level_of(scale, line[(2 * column + 1) * values.extent(1) / (2 * columns)]);
    };
    const auto top = edge(area.y, area.height, rows - row - 1, rows);
    const auto bottom = edge(area.y, area.height, rows - row, rows);
    for (Index column = 0, end = 0; column < columns; column = end) {
      const int level = level_at(column);
      while (end < columns && level_at(end) == level) ++end;
      const auto left = edge(area.x, area.width, column, columns);
      const auto width = edge(area.x, area.width, end, columns) - left;
      paths[level] += concat("M", left, " ", top, "h", width, "v", bottom - top, "h", -width, "z");
    }
  }
  document.crisp([&] {
    for (const auto& [level, data] : paths) document.path(data, {.fill = colour_of_level(level)});
  });
}

void draw_legend(Document& document, Point top_left, std::span<const LegendEntry> entries) {
  auto [x, y] = top_left;
  for (const LegendEntry& entry : entries) {
    if (entry.style.fill == "none") {
      document.line({x, y + 7}, {x + 20, y + 7}, entry.style);
    } else {
      document.rect({x, y + 1, 20, 12}, entry.style);
    }
    document.text({x + 26, y + 11}, entry.label);
    y += 18;
  }
}

}  // namespace hotloop::io::svg
