#include <algorithm>
#include <cmath>
#include <iomanip>

#include "hotloop/core/error.hpp"
#include "hotloop/plot/slope_pictures.hpp"
#include "hotloop/plot/svg.hpp"

namespace hotloop::io {
namespace {

constexpr svg::Rect study_area{80, 45, 560, 420};

std::string study_title(std::string_view method) { return concat("Factor of safety (", method, ")"); }

// All cells of a heat map have one size, so values that are not evenly spaced each get a tick.
svg::Axis cell_axis(const slope::Axis& axis) {
  const std::vector<double>& values = axis.values;
  const auto count = static_cast<double>(values.size());
  const double step = (values.back() - values.front()) / std::max(count - 1, 1.0);
  bool even = step != 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    even = even && std::abs(values[i] - values[i - 1] - step) < 1e-6 * std::abs(step);
  if (even && count > 8) return {values.front() - step / 2, values.back() + step / 2, axis.parameter};
  svg::Axis cells{-0.5, count - 0.5, axis.parameter};
  for (std::size_t i = 0; i < values.size(); i += (values.size() + 7) / 8) {
    cells.ticks.push_back({static_cast<double>(i), concat(std::setprecision(4), values[i])});
  }
  return cells;
}

// Marching squares over the cell centres, in SVG's path language.
std::string failure_boundary(std::span<const double> factors, std::size_t columns, std::size_t rows) {
  const svg::Frame cells{
      study_area, {-0.5, static_cast<double>(columns) - 0.5}, {-0.5, static_cast<double>(rows) - 0.5}};
  std::string path;
  for (std::size_t i = 0; i + 1 < columns; ++i) {
    for (std::size_t j = 0; j + 1 < rows; ++j) {
      const std::pair<std::size_t, std::size_t> corners[] = {
          {i, j}, {i + 1, j}, {i + 1, j + 1}, {i, j + 1}, {i, j}};
      for (int side = 0, crossings = 0; side < 4; ++side) {
        const auto [x0, y0] = corners[side];
        const auto [x1, y1] = corners[side + 1];
        const double a = factors[x0 * rows + y0];
        const double b = factors[x1 * rows + y1];
        if (!(a < 1 && b >= 1) && !(a >= 1 && b < 1)) continue;
        const double share = (1 - a) / (b - a);
        const svg::Point at = cells.at(std::lerp(x0, x1, share), std::lerp(y0, y1, share));
        path += concat(crossings++ % 2 == 0 ? "M" : "L", at.x, " ", at.y);
      }
    }
  }
  return path;
}

void draw_factor_map(svg::Document& document, std::span<const slope::Axis> axes,
                     std::span<const double> factors, std::string_view method) {
  const svg::Axis scale = svg::Axis::covering(factors, "factor of safety");
  const Array grid(factors.data(), {std::ssize(axes[0].values), std::ssize(axes[1].values)});
  svg::draw_heat_map(document, study_area, grid.transposed(), scale);
  if (const std::string path = failure_boundary(factors, axes[0].values.size(), axes[1].values.size());
      !path.empty()) {
    const svg::LegendEntry boundary{"factor of 1", {.stroke = "#ff5252", .width = 2.5}};
    document.path(path, boundary.style);
    svg::draw_legend(document, {study_area.x + study_area.width + 20, study_area.y + study_area.height + 24},
                     {&boundary, 1});
  }
  svg::draw_axes(document, {study_area, cell_axis(axes[0]), cell_axis(axes[1])}, study_title(method));
  svg::draw_colour_bar(document, {study_area.x + study_area.width + 20, study_area.y, 18, study_area.height},
                       scale);
}

void draw_factor_curve(svg::Document& document, const slope::Axis& axis, std::span<const double> factors,
                       std::string_view method) {
  svg::Frame frame{study_area, svg::Axis::covering(axis.values, axis.parameter),
                   svg::Axis::covering(factors, "factor of safety")};
  const double margin = 0.05 * (frame.y.to - frame.y.from);
  frame.y.from -= margin;
  frame.y.to += margin;
  std::vector<svg::Point> points(factors.size());
  for (std::size_t i = 0; i < factors.size(); ++i) points[i] = frame.at(axis.values[i], factors[i]);
  std::ranges::sort(points, {}, &svg::Point::x);
  svg::draw_axes(document, frame, study_title(method), true);
  if (frame.y.from < 1 && 1 < frame.y.to) {
    document.line(frame.at(frame.x.from, 1), frame.at(frame.x.to, 1), {.stroke = "#c62828", .dash = "6 4"});
  }
  document.polyline(points, {.stroke = svg::series_colour(0), .width = 2});
  if (points.size() > 60) return;
  for (const svg::Point& point : points) document.circle(point, 3, {.fill = svg::series_colour(0)});
}

}  // namespace

void check_drawable(std::span<const slope::Axis> axes) {
  require(axes.size() == 1 || axes.size() == 2, "a picture shows a sweep of one or two parameters, not ",
          axes.size());
  for (const slope::Axis& axis : axes)
    require(!axis.values.empty(), axis.parameter, " has no values to draw");
}

std::string sweep_svg(std::span<const slope::Axis> axes, std::span<const double> factors,
                      std::string_view method) {
  check_drawable(axes);
  const std::size_t points = axes[0].values.size() * (axes.size() == 2 ? axes[1].values.size() : 1);
  require(factors.size() == points, "the sweep has ", points, " points but ", factors.size(), " factors");
  svg::Document document(axes.size() == 2 ? 770 : 670, 520, study_title(method));
  if (axes.size() == 2) {
    draw_factor_map(document, axes, factors, method);
  } else {
    draw_factor_curve(document, axes[0], factors, method);
  }
  return document.str();
}

std::string samples_svg(std::span<const double> factors, std::string_view method) {
  // One edge of the bins is at 1, so that no bar holds both failures and survivals.
  const svg::Axis range = svg::Axis::covering(factors);
  const double width = std::max(range.to - range.from, 1e-3 * std::max(range.to, 1.0)) / 40;
  const double first = std::floor((range.from - 1) / width);
  std::vector<double> counts(42);
  for (const double factor : factors) {
    if (std::isfinite(factor))
      ++counts.at(static_cast<std::size_t>(std::floor((factor - 1) / width) - first));
  }
  const auto edge = [&](std::size_t bin) { return 1 + (first + static_cast<double>(bin)) * width; };
  const svg::Frame frame{study_area,
                         {edge(0), edge(counts.size()), "factor of safety"},
                         {0, 1.05 * std::max(std::ranges::max(counts), 1.0), "samples"}};
  const auto failures = std::ranges::count_if(factors, [](double factor) { return factor < 1; });
  const std::string title = concat(failures, " of ", factors.size(), " samples are under 1 (", method, ")");
  svg::Document document(670, 520, title);
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    const svg::Point top = frame.at(edge(bin), counts[bin]);
    const svg::Point bottom = frame.at(edge(bin + 1), 0);
    document.rect(
        {top.x, top.y, bottom.x - top.x, bottom.y - top.y},
        {.stroke = "#fff", .fill = edge(bin) < 1 ? "#c62828" : svg::series_colour(0), .width = 0.5});
  }
  svg::draw_axes(document, frame, title);
  return document.str();
}

}  // namespace hotloop::io
