#include "hotloop/slope/detail/survey.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "hotloop/core/error.hpp"

namespace hotloop::slope::detail {
namespace {

// Windows come in levels, each half as long as the one before. Their ends lie on a grid, and a window is from
// this many steps long to twice as many. Only a fine grid separates minima that lie close together, so a
// level gets that if the coarse one gives it few windows.
constexpr int coarse_steps = 5;
constexpr int fine_steps = 11;
constexpr std::size_t few_windows = 200;
constexpr std::size_t stops_per_step = 3;
constexpr int steps_per_range = 8;
// Ground with more corners is taken for a measured curve. Most of its points are then no real features, and
// get no windows of their own.
constexpr std::size_t most_drawn_corners = 32;

// A place where something changes, on the ground or under it.
struct Feature {
  double station = 0;
  double size = 0;       // Shorter windows than this would find nothing new here.
  bool corner = false;   // Of the ground.
  bool change = false;   // An outcrop, the edge of a load or a shore.
  double bluntness = 1;  // A slight bend matters only to windows this many times the gap to its neighbour.

  [[nodiscard]] bool is_stop() const { return corner || change; }
};

bool is_surveyed(const Geometry& geometry) { return geometry.ground().size() > most_drawn_corners; }

// The distance down to the next change of soil or to the water.
double cover_at(const Geometry& geometry, const Panel& panel, double x) {
  const auto under = [&](const Line& line) {
    return panel.ground.y - line.y + (panel.ground.slope - line.slope) * (x - panel.left);
  };
  double cover = under({geometry.base, 0});
  const auto consider = [&](const Line& line) {
    if (under(line) > 1e-6 * geometry.scale) cover = std::min(cover, under(line));
  };
  consider(panel.water);
  for (int i = panel.first_stratum + 1; i < panel.end_stratum; ++i) consider(geometry.strata[i].top);
  return cover > 0 ? cover : geometry.scale;
}

bool surface_changes(const Geometry& geometry, const Panel& a, const Panel& b) {
  const auto loads = [&](const Panel& panel) {
    return std::span(geometry.loads).subspan(panel.first_load, panel.end_load - panel.first_load);
  };
  return geometry.strata[a.first_stratum].layer != geometry.strata[b.first_stratum].layer ||
         a.ponded != b.ponded ||
         !std::ranges::equal(loads(a), loads(b), {}, &PanelLoad::index, &PanelLoad::index) ||
         (&a != &b && std::ranges::count(geometry.line_loads, b.left, &Point::x) > 0);
}

std::vector<Feature> find_features(const Geometry& geometry) {
  const std::vector<Panel>& panels = geometry.panels;
  std::vector<Feature> features;
  for (std::size_t i = 0; i <= panels.size(); ++i) {
    const Panel& before = panels[i == 0 ? 0 : i - 1];
    const Panel& after = panels[std::min(i, panels.size() - 1)];
    const double x = i < panels.size() ? after.left : after.right;
    const bool corner = std::ranges::binary_search(geometry.ground(), x, {}, &Corner::x);
    const bool level_end = &before == &after && after.ground.slope == 0;
    const double cover = std::min(cover_at(geometry, before, x), cover_at(geometry, after, x));
    const bool change = surface_changes(geometry, before, after);
    const double turn = std::abs(std::atan(after.ground.slope) - std::atan(before.ground.slope));
    features.push_back({geometry.station_at(x), level_end ? HUGE_VAL : 2 * cover, corner, change,
                        is_surveyed(geometry) && !change ? std::clamp(1.5 / turn, 1.0, 8.0) : 1});
  }
  Feature* previous = nullptr;
  for (Feature& feature : features) {
    if (!feature.is_stop()) continue;
    if (previous != nullptr) {
      for (Feature* end : {previous, &feature}) {
        const double gap = feature.station - previous->station;
        if (std::isfinite(end->size)) end->size = std::min(end->size, end->bluntness * gap);
      }
    }
    previous = &feature;
  }
  return features;
}

std::span<const Feature> features_within(std::span<const Feature> features, double from, double to) {
  return {std::ranges::lower_bound(features, from, {}, &Feature::station),
          std::ranges::upper_bound(features, to, {}, &Feature::station)};
}

// The ends of windows within one step of the grid: its most prominent stops, and its middle if none is near.
void add_nodes(const Geometry& geometry, std::span<const Feature> features, double middle, double step,
               std::vector<double>& nodes) {
  std::vector<std::pair<double, const Feature*>> marked;
  for (const Feature& feature : features_within(features, middle - step / 2, middle + step / 2)) {
    if (!feature.is_stop()) continue;
    const Point a = geometry.ground_at(feature.station - step);
    const Point b = geometry.ground_at(feature.station);
    const Point c = geometry.ground_at(feature.station + step);
    const double bend = std::hypot(a.x - 2 * b.x + c.x, a.y - 2 * b.y + c.y) / step;
    marked.emplace_back(feature.change ? bend + 0.2 : bend, &feature);
  }
  std::ranges::sort(marked, std::greater{});
  marked.resize(std::min(marked.size(), stops_per_step));
  bool has_middle = false;
  for (const auto& [mark, stop] : marked) {
    if (is_surveyed(geometry) && !stop->change && stop != marked.front().second) continue;
    nodes.push_back(stop->station);
    has_middle = has_middle || is_surveyed(geometry) || std::abs(stop->station - middle) < step / 3;
  }
  if (!has_middle) nodes.push_back(middle);
}

template <class Values>
void keep_distinct(Values& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// One level of windows. The longest is the length of the ground over `spans`, and the shortest half of that.
std::vector<Window> windows_of_level(const Geometry& geometry, std::span<const Feature> features,
                                     std::int64_t spans, int steps_per_window) {
  const double length = features.back().station;
  const double longest = length / static_cast<double>(spans);
  const std::int64_t steps = 2 * spans * steps_per_window;
  const double step = length / static_cast<double>(steps);
  std::vector<Window> windows;
  std::vector<double> wanted;
  std::vector<double> nodes;
  std::int64_t next = 0;
  const auto station_of = [&](std::int64_t node) {
    return node == steps ? length : static_cast<double>(node) * step;
  };
  for (const Feature& feature : features) {
    if (feature.size > 1.5 * longest && longest < length) continue;
    wanted.push_back(feature.station);
    next = std::max(next, static_cast<std::int64_t>((feature.station - longest) / step));
    for (; next <= steps && station_of(next) <= feature.station + longest; ++next) {
      add_nodes(geometry, features, station_of(next), step, nodes);
    }
  }
  keep_distinct(nodes);
  for (auto left = nodes.begin(); left != nodes.end(); ++left) {
    const auto inside = std::ranges::lower_bound(wanted, *left);
    if (inside == wanted.end()) break;
    for (auto right = left + 1; right != nodes.end() && *right - *left < 1.001 * longest; ++right) {
      if (*right - *left > 0.501 * longest && *inside <= *right)
        windows.push_back({*left, *right, 0, 1.05 / steps_per_window});
    }
  }
  return windows;
}

// Without cohesion, or at the edge of a load, the factor falls towards a limit as the slide shrinks.
void add_smallest(const Geometry& geometry, std::span<const Feature> features, double shortest,
                  std::vector<Window>& windows) {
  for (std::size_t i = 0; i < features.size(); ++i) {
    const Feature& feature = features[i];
    if (i > 0 && geometry.panels[i - 1].ground.slope != 0) {
      windows.push_back({std::lerp(features[i - 1].station, feature.station, 0.25),
                         std::lerp(features[i - 1].station, feature.station, 0.75)});
    }
    if (!feature.is_stop() || feature.bluntness > 2 || !std::isfinite(feature.size)) continue;
    const double small = std::max(feature.size / 16, 2 * shortest);
    for (const double size : {small, feature.change ? 2 * shortest : small}) {
      for (const double share : {0.0, 0.1, 0.5, 0.9, 1.0}) {
        windows.push_back({feature.station - share * size, feature.station + (1 - share) * size});
      }
    }
  }
}

Range stations_of(const Geometry& geometry, const std::optional<Range>& range, const char* name) {
  const Range x = geometry.x_within(range);
  if (range) {
    require(range->from <= range->to, name, " runs from ", range->from, " to ", range->to,
            "; expected the lower x first");
    require(x.from <= x.to, name, " from ", range->from, " to ", range->to, " lies off the ground");
  }
  return {geometry.station_at(x.from), geometry.station_at(x.to)};
}

// Moves the windows into the ranges of a slide in one direction, and adds a plain grid over those ranges.
void add_confined(std::span<const Window> windows, Range left, Range right, int direction, double shortest,
                  std::vector<Window>& confined) {
  const auto add = [&](Window window) {
    window = {std::clamp(window.left, left.from, left.to), std::clamp(window.right, right.from, right.to),
              direction, window.reach};
    if (window.right - window.left >= shortest) confined.push_back(window);
  };
  for (const Window& window : windows) add(window);
  for (int i = 0; direction != 0 && i <= steps_per_range; ++i) {
    for (int j = 0; j <= steps_per_range; ++j) {
      add({std::lerp(left.from, left.to, 1.0 * i / steps_per_range),
           std::lerp(right.from, right.to, 1.0 * j / steps_per_range)});
    }
  }
}

}  // namespace

Survey plan_survey(const Geometry& geometry, const Options& options) {
  if (!geometry.local.is_searched()) return {};
  Survey survey{
      {}, {}, stations_of(geometry, options.entry, "entry"), stations_of(geometry, options.exit, "exit")};
  const double shortest = std::max(shortest_slide * geometry.scale, options.min_depth);
  std::vector<Feature> features = find_features(geometry);
  double smallest = HUGE_VAL;
  for (Feature& feature : features) {
    feature.size = std::max(feature.size, 8 * shortest_slide * geometry.scale);
    feature.size = std::max(feature.size, 2 * options.min_depth);
    smallest = std::min(smallest, feature.size);
    if (feature.is_stop()) survey.stops.push_back(feature.station);
  }

  std::vector<Window> windows;
  for (std::int64_t spans = 1; spans < std::int64_t{1} << 36; spans *= 2) {
    if (spans > 1 && 1.5 * features.back().station / static_cast<double>(spans) < smallest) break;
    std::vector<Window> level = windows_of_level(geometry, features, spans, coarse_steps);
    if (level.size() <= few_windows && !is_surveyed(geometry))
      level = windows_of_level(geometry, features, spans, fine_steps);
    windows.insert(windows.end(), level.begin(), level.end());
  }
  add_smallest(geometry, features, shortest, windows);

  if (options.entry || options.exit) {
    add_confined(windows, survey.exit, survey.entry, 1, shortest, survey.windows);
    add_confined(windows, survey.entry, survey.exit, -1, shortest, survey.windows);
  } else {
    add_confined(windows, survey.entry, survey.exit, 0, shortest, survey.windows);
  }
  keep_distinct(survey.windows);
  return survey;
}

}  // namespace hotloop::slope::detail
