#include "hotloop/plot/evolution_picture.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "hotloop/plot/svg.hpp"

namespace hotloop::io {
namespace {

constexpr double evolution_width = 960;
constexpr svg::Rect fitness_area{80, 40, 370, 220};
constexpr svg::Rect species_area{560, 40, 370, 220};
constexpr double network_top = 360;
constexpr double node_radius = 7;

/// The generations to draw: at most one for each pixel, with the first and the last.
std::vector<Index> drawn_generations(const neat::Run& run) {
  const Index last = std::ssize(run.history) - 1;
  const Index gaps = std::clamp<Index>(last, 1, std::lround(fitness_area.width));
  std::vector<Index> numbers;
  for (Index i = 0; i <= gaps; ++i) numbers.push_back(i * last / gaps);
  return numbers;
}

svg::Axis generation_axis(const neat::Run& run) {
  svg::Axis axis{0, static_cast<double>(run.history.size() - 1), "generation"};
  axis.ticks = svg::round_ticks(axis.from, axis.to, 5);
  std::erase_if(axis.ticks, [](const svg::Tick& tick) { return tick.value != std::round(tick.value); });
  return axis;
}

/// Where the nth drawn generation is. A single generation is drawn twice, and so fills the frame.
svg::Point point_at(const svg::Frame& frame, const std::vector<Index>& numbers, std::size_t n, double y) {
  const double fraction =
      numbers.back() == 0 ? static_cast<double>(n) : frame.x.fraction(static_cast<double>(numbers[n]));
  return {frame.area.x + fraction * frame.area.width, frame.at(0, y).y};
}

void draw_fitness(svg::Document& document, const neat::Run& run) {
  const std::vector<Index> numbers = drawn_generations(run);
  std::vector<double> best, median;
  for (const Index number : numbers) {
    best.push_back(run.history[number].best);
    median.push_back(run.history[number].median);
  }
  // The first medians can be so far behind that they would flatten all else.
  std::vector<double> sorted = median;
  std::ranges::sort(sorted);
  const double low = std::min(std::ranges::min(best), sorted[sorted.size() / 10]);
  const double high = std::ranges::max(best);
  const double margin = high > low ? (high - low) / 20 : std::max(std::abs(high), 1.0) / 20;
  const svg::Frame frame{
      fitness_area,
      generation_axis(run),
      {low - margin, high + margin, "fitness", svg::round_ticks(low - margin, high + margin, 5)}};
  svg::draw_axes(document, frame, "Fitness", true);

  const std::array<svg::LegendEntry, 2> curves{{{"best", {.stroke = svg::series_colour(0), .width = 2}},
                                                {"median", {.stroke = svg::series_colour(1), .width = 1.5}}}};
  const auto draw = [&](const std::vector<double>& values, const svg::Style& style) {
    std::vector<svg::Point> points(values.size());
    for (std::size_t n = 0; n < values.size(); ++n)
      points[n] = point_at(frame, numbers, n, std::max(values[n], low - 100 * margin));
    document.polyline(points, style);
  };
  document.clipped(fitness_area, [&] {
    draw(median, curves[1].style);
    draw(best, curves[0].style);
  });
  const svg::Point corner{fitness_area.x + fitness_area.width - 84,
                          fitness_area.y + fitness_area.height - 44};
  document.rect({corner.x - 5, corner.y - 3, 84, 41}, {.fill = "white", .opacity = 0.85});
  svg::draw_legend(document, corner, curves);
}

/// A band for each species, the oldest at the bottom, that tapers to nothing before and after its life.
void draw_species(svg::Document& document, const neat::Run& run) {
  const std::vector<Index> numbers = drawn_generations(run);
  const auto genomes_before = [&](std::size_t n, Index key) {
    double count = 0;
    for (const auto& [other, size] : run.history[numbers[n]].species)
      count += other < key ? static_cast<double>(size) : 0;
    return count;
  };
  std::map<Index, std::pair<std::size_t, std::size_t>> lives;
  double most = 0;
  for (std::size_t n = 0; n < numbers.size(); ++n) {
    for (const auto& entry : run.history[numbers[n]].species)
      lives.try_emplace(entry.first, n > 0 ? n - 1 : 0, n).first->second.second =
          std::min(n + 1, numbers.size() - 1);
    most = std::max(most, genomes_before(n, run.last.next.species));
  }
  const svg::Frame frame{species_area, generation_axis(run), {0, most, "genomes"}};
  for (const auto& [key, life] : lives) {
    std::vector<svg::Point> outline;
    for (std::size_t n = life.first; n <= life.second; ++n)
      outline.push_back(point_at(frame, numbers, n, genomes_before(n, key)));
    for (std::size_t n = life.second + 1; n-- > life.first;)
      outline.push_back(point_at(frame, numbers, n, genomes_before(n, key + 1)));
    document.polygon(outline, {.fill = svg::series_colour(key - 1), .opacity = 0.85});
  }
  svg::draw_axes(document, frame, "Species");
}

/// A network in columns, from the inputs in use to the outputs.
class NetworkDrawing {
 public:
  explicit NetworkDrawing(neat::Network network) : network_(std::move(network)) {
    std::map<Index, std::size_t> depths = depths_from_outputs();
    for (const auto& [key, depth] : depths) {
      if (key >= 0) columns_.resize(std::max(columns_.size(), depth + 1));
      if (key >= 0) columns_[depth].push_back(key);
    }
    columns_.emplace_back();
    for (const Index key : network_.input_keys) {
      if (depths.contains(key)) columns_.back().push_back(key);
    }
    for (const auto& column : columns_) height_ = std::max(height_, 26 * static_cast<double>(column.size()));
    for (std::size_t depth = 0; depth < columns_.size(); ++depth) place_column(depth);
  }

  [[nodiscard]] double height() const { return height_; }

  void draw(svg::Document& document, const neat::Config& config, std::span<const std::string> input_names,
            std::span<const std::string> output_names) const {
    std::vector<svg::LegendEntry> legend{{"weight > 0", {.stroke = svg::series_colour(0), .width = 2}},
                                         {"weight < 0", {.stroke = svg::series_colour(1), .width = 2}}};
    double heaviest = 1e-300;
    for (const neat::Connection& link : network_.connections)
      heaviest = std::max(heaviest, std::abs(link.weight));
    for (const neat::Connection& link : network_.connections) {
      draw_link(document, link,
                {.stroke = legend[link.weight < 0 ? 1 : 0].style.stroke,
                 .width = 0.5 + 3.5 * std::abs(link.weight) / heaviest,
                 .opacity = 0.6});
    }
    const auto label = [](std::span<const std::string> names, Index position, Index key) {
      return position < std::ssize(names) ? names[position] : std::to_string(key);
    };
    for (const Index key : columns_.back()) {
      const svg::Point at = places_.at(key);
      document.rect({at.x - 6, at.y - 6, 12, 12}, {.stroke = "#222", .fill = "#ddd"});
      document.text({at.x - 12, at.y + 4}, label(input_names, -1 - key, key), {.anchor = "end"});
    }
    for (const neat::Node& node : network_.nodes) {
      std::string kind(config.name_of(node.activation));
      if (node.aggregation != neat::Aggregation::sum)
        kind.append(" of ").append(neat::aggregation_names.at(static_cast<std::size_t>(node.aggregation)));
      const std::size_t entry = std::ranges::find(legend, kind, &svg::LegendEntry::label) - legend.begin();
      if (entry == legend.size())
        legend.push_back({kind, {.stroke = "#222", .fill = svg::series_colour(entry)}});
      const svg::Point at = places_.at(node.key);
      document.circle(at, node_radius, legend[entry].style);
      if (node.key < config.num_outputs)
        document.text({at.x + 13, at.y + 4}, label(output_names, node.key, node.key));
    }
    legend.resize(std::min(legend.size(), static_cast<std::size_t>(height_ / 18)));
    svg::draw_legend(document, {evolution_width - 160, network_top}, legend);
  }

 private:
  /// By the longest path, so that links run forwards; in a recurrent network, by the first path found.
  [[nodiscard]] std::map<Index, std::size_t> depths_from_outputs() const {
    std::map<Index, std::size_t> depths;
    for (const Index key : network_.output_keys) depths[key] = 0;
    for (bool changed = true; std::exchange(changed, false);) {
      for (auto link = network_.connections.rbegin(); link != network_.connections.rend(); ++link) {
        if (!depths.contains(link->to)) continue;
        const std::size_t depth = depths[link->to] + 1;
        const auto [entry, is_new] = depths.try_emplace(link->from, depth);
        if (!is_new && (network_.recurrent || entry->second >= depth)) continue;
        entry->second = depth;
        changed = true;
      }
    }
    return depths;
  }

  /// Hidden nodes are in the order of the nodes that they feed, which spares crossings.
  void place_column(std::size_t depth) {
    std::vector<Index>& column = columns_[depth];
    const bool is_hidden = depth > 0 && depth + 1 < columns_.size();
    const auto mean_height_of_targets = [&](Index key) {
      double sum = 0, count = 0;
      for (const neat::Connection& link : network_.connections) {
        if (link.from != key || !places_.contains(link.to)) continue;
        sum += places_.at(link.to).y;
        ++count;
      }
      return sum / std::max(count, 1.0);
    };
    if (is_hidden) std::ranges::stable_sort(column, {}, mean_height_of_targets);
    const double x = std::lerp(evolution_width - 250, 130.0,
                               static_cast<double>(depth) / static_cast<double>(columns_.size() - 1));
    // Hidden columns are shifted in turn, or a link that skips one would run through its nodes.
    const double shift = is_hidden ? std::array{0.25, 0.75, 0.4, 0.6}[depth % 4] : 0.5;
    for (std::size_t i = 0; i < column.size(); ++i) {
      places_[column[i]] = {
          x, network_top + height_ * (static_cast<double>(i) + shift) / static_cast<double>(column.size())};
    }
  }

  /// A link that does not run forwards is dashed, and one from a node to itself is a ring.
  void draw_link(svg::Document& document, const neat::Connection& link, svg::Style style) const {
    const svg::Point from = places_.at(link.from);
    const svg::Point to = places_.at(link.to);
    if (link.from == link.to)
      return document.circle({from.x, from.y - 1.5 * node_radius}, node_radius, style);
    if (to.x <= from.x) style.dash = "5 3";
    const double reach = to.x > from.x ? (to.x - from.x) / 3 : 70;
    const auto pair = [](double x, double y) { return concat(std::lround(x), " ", std::lround(y), " "); };
    document.path("M" + pair(from.x, from.y) + "C" + pair(from.x + reach, from.y) + pair(to.x - reach, to.y) +
                      pair(to.x, to.y),
                  style);
  }

  neat::Network network_;
  std::vector<std::vector<Index>> columns_;  ///< From the outputs back.
  std::map<Index, svg::Point> places_;
  double height_ = 260;
};

}  // namespace

std::string evolution_svg(const neat::Config& config, const neat::Run& run,
                          std::span<const std::string> input_names,
                          std::span<const std::string> output_names) {
  require(!run.history.empty(), "a run that has not started has no picture");
  const neat::Network winner = neat::pruned(neat::network_of(config, run.best));
  const NetworkDrawing network(winner);
  svg::Document document(evolution_width, network_top + network.height() + 20, "NEAT evolution");
  draw_fitness(document, run);
  draw_species(document, run);
  document.text({evolution_width / 2, network_top - 18},
                concat("Best network (fitness: ", run.best.fitness, ", nodes: ", winner.nodes.size(),
                       ", links: ", winner.connections.size(), ")"),
                {.anchor = "middle", .size = 15, .bold = true});
  network.draw(document, config, input_names, output_names);
  return document.str();
}

}  // namespace hotloop::io
