#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/core/output_file.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/plot/svg.hpp"
#include "hotloop/weather/crop_outputs.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_drawn_stations = 24;
constexpr std::size_t most_named_seasons = 10;

// Panels in rows under a heading, with room for their axes and for a key on the right.
struct Panels {
  static constexpr double left = 75, top = 35, bottom = 50, right = 15, heading = 40, key = 150;
  Index count;
  double width, height;

  [[nodiscard]] Index columns() const {
    return count <= 3 ? count : static_cast<Index>(std::ceil(std::sqrt(count)));
  }
  [[nodiscard]] double key_x() const { return static_cast<double>(columns()) * (left + width + right) + 10; }
  [[nodiscard]] svg::Rect area(Index panel) const {
    const Index row = panel / columns();
    return {static_cast<double>(panel % columns()) * (left + width + right) + left,
            heading + static_cast<double>(row) * (top + height + bottom) + top, width, height};
  }
  [[nodiscard]] svg::Document page(const std::string& title) const {
    const double page_width = std::max(key_x() + key, 8.5 * static_cast<double>(title.size()));
    svg::Document document(page_width, area(count - 1).y + height + bottom, title);
    document.text({15, 26}, title, {.size = 15});
    return document;
  }
};

// Days of a season, labelled with dates if there are any: the first of months, or of half months.
svg::Axis day_axis(const CropJob& job, double from, double to, double most_ticks) {
  if (!job.weather.time) return {from, to, "day"};
  constexpr std::array months{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                              "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  const double days_a_tick = (to - from) / most_ticks;
  const int day_step = days_a_tick <= 1 ? 1 : days_a_tick <= 5 ? 5 : days_a_tick <= 15 ? 15 : 31;
  const int month_step = static_cast<int>(std::ceil(std::max(days_a_tick, 1.0) / 31));
  svg::Axis axis{from, to};
  for (auto day = static_cast<Index>(std::ceil(from)); static_cast<double>(day) <= to; ++day) {
    const Date date = date_of(job.weather.time->calendar, job.seasons[0].new_year + day);
    if ((date.day - 1) % day_step != 0 || (date.month - 1) % month_step != 0 ||
        (day_step > 1 && date.day == 31))
      continue;
    axis.ticks.push_back({static_cast<double>(day), concat(date.day, " ", months.at(date.month - 1))});
  }
  return axis;
}

// Moves a day of any season to the same date in the first, which labels the axes, whatever the leap days.
double on_day_axis(const CropJob& job, Index season, Index day) {
  if (!job.weather.time) return static_cast<double>(day);
  const Calendar calendar = job.weather.time->calendar;
  Date date = date_of(calendar, job.seasons[season].new_year + day);
  date.year -= job.seasons[season].year - job.seasons[0].year;
  return static_cast<double>(day_number(calendar, date) - job.seasons[0].new_year);
}

class CurveSink : public CropCollector {
 public:
  CurveSink(const CropJob& job, const std::string& path)
      : CropCollector(job, true, "a drawing"), file_(path) {}

  void finish() override {
    const Panels panels{cells(), cells() == 1 ? 560.0 : 320.0, cells() == 1 ? 340.0 : 240.0};
    svg::Document document = panels.page("Development index: " + job_.describe());
    svg::Frame frame = common_frame(panels.width);
    for (Index cell = 0; cell < cells(); ++cell) {
      frame.area = panels.area(cell);
      draw_axes(document, frame, job_.weather.cell_axes.empty() ? "" : job_.weather.label(0, cell), true);
      for (Index stage = 0; stage < job_.stages(); ++stage) {
        const auto level = job_.threshold(stage);
        if (!level || !(*level >= 0 && *level <= frame.y.to)) continue;
        document.line(frame.at(frame.x.from, *level), frame.at(frame.x.to, *level),
                      {.stroke = "#555", .dash = "4 3"});
      }
      for (Index season = 0; season < std::ssize(job_.seasons); ++season)
        draw_season(document, frame, cell, season);
    }
    draw_key(document, {panels.key_x(), panels.area(0).y, 16, panels.height});
    file_.write(document.str());
  }
  void commit() override { file_.commit(); }

 private:
  [[nodiscard]] svg::Frame common_frame(double width) const {
    std::vector<double> days;
    double highest = 0;
    for (Index stage = 0; stage < job_.stages(); ++stage)
      highest = std::fmax(highest, job_.threshold(stage).value_or(0));
    for (Index season = 0; season < std::ssize(job_.seasons); ++season) {
      const Season& span = job_.seasons[season];
      days.push_back(on_day_axis(job_, season, std::min(span.start, span.last)));
      days.push_back(on_day_axis(job_, season, span.last));
      for (Index cell = 0; cell < cells(); ++cell) {
        for (Index step = span.begin_step; step < span.end_step; ++step)
          highest = std::fmax(highest, index(cell, step));
      }
    }
    const svg::Axis range = svg::Axis::covering(days);
    return {{},
            day_axis(job_, range.from, range.to, width / 55),
            {0, 1.05 * highest, counts_degree_days(job_.model.model) ? "degree days" : "index"}};
  }

  [[nodiscard]] svg::Axis years() const {
    return {static_cast<double>(job_.seasons.front().year), static_cast<double>(job_.seasons.back().year),
            "season"};
  }

  [[nodiscard]] svg::Style style_of(Index season) const {
    if (job_.seasons.size() <= most_named_seasons)
      return {.stroke = svg::series_colour(season), .width = 1.8};
    return {.stroke = colour_of(years(), job_.seasons[season].year), .opacity = 0.8};
  }

  void draw_season(svg::Document& document, const svg::Frame& frame, Index cell, Index season) const {
    const Season span = season_of(cell, season);
    const Index every = std::max<Index>((span.end_step - span.begin_step) / 150, 1);
    const svg::Style style = style_of(season);
    std::vector<svg::Point> points;
    for (Index step = span.begin_step; step < span.end_step; ++step) {
      const Index day = job_.day_of(season, step);
      bool reaches = false;
      for (Index stage = 0; stage < job_.stages(); ++stage)
        reaches = reaches || day == first_day(cell, season, stage);
      if (day < span.start || !(reaches || step % every == 0 || step + 1 == span.end_step)) continue;
      points.push_back(frame.at(on_day_axis(job_, season, day), index(cell, step)));
      if (reaches) document.circle(points.back(), 2 * style.width, {.fill = style.stroke});
    }
    document.polyline(points, style);
  }

  void draw_key(svg::Document& document, const svg::Rect& area) const {
    if (job_.seasons.size() > most_named_seasons) return draw_colour_bar(document, area, years());
    std::vector<svg::LegendEntry> entries;
    for (Index season = 0; job_.weather.time && season < std::ssize(job_.seasons); ++season) {
      entries.push_back({number_text(job_.seasons[season].year), style_of(season)});
    }
    if (job_.threshold(0)) entries.push_back({"threshold", {.stroke = "#555", .dash = "4 3"}});
    draw_legend(document, {area.x, area.y}, entries);
  }

  OutputFile file_;
};

// One side of a map. It keeps every `every`th cell, so that a grid of any size takes little memory.
struct MapSide {
  int axis = 0;
  Index every = 1;
  Index size = 1;
  bool descends = false;
  svg::Axis scale;

  MapSide() = default;
  MapSide(const Weather& weather, int cell_axis, Index most) : axis(cell_axis) {
    const Index length = weather.cells()[axis];
    const CellAxis& along = weather.cell_axes[axis];
    const double first = along.coordinate.empty() ? 0 : along.coordinate.front();
    const double last = along.coordinate.empty() ? static_cast<double>(length - 1) : along.coordinate.back();
    const double half_cell = length == 1 ? 0.5 : std::abs(last - first) / static_cast<double>(length - 1) / 2;
    every = divide_up(length, most);
    size = divide_up(length, every);
    descends = last < first;
    scale = {std::min(first, last) - half_cell, std::max(first, last) + half_cell, along.name};
  }
  [[nodiscard]] Index place_of(Index position) const {
    return descends ? size - 1 - position / every : position / every;
  }
};

std::vector<int> long_axes(const Weather& weather) {
  std::vector<int> axes;
  for (int axis = 0; axis < weather.cells().size(); ++axis) {
    if (weather.cells()[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

// A grid of one row or one cell is a map too.
std::vector<int> map_axes(const Weather& weather) {
  return weather.cells().size() == 2 ? std::vector{0, 1} : long_axes(weather);
}

class MapSink : public CropSink {
 public:
  MapSink(const CropJob& job, const std::string& path) : job_(job), file_(path) {
    std::vector<int> axes = map_axes(job.weather);
    require(axes.size() == 2, "a drawing needs a grid of two dimensions or at most ", most_drawn_stations,
            " stations; the cells of ", job.weather.source, " have shape ", job.weather.cells());
    if (job.weather.cell_axes[axes[0]].runs_east) std::swap(axes[0], axes[1]);
    const auto most = static_cast<Index>(std::max(400 / std::sqrt(maps()), 20.0));
    y_ = MapSide(job.weather, axes[0], most);
    x_ = MapSide(job.weather, axes[1], most);
    days_ = Array::empty(DType::int32, {maps(), y_.size, x_.size});
  }

  void take_season(const SeasonResults& results) override {
    const Box& cells = results.cells;
    const Array& first_day = results.first_day;
    const auto kept = [&](const MapSide& side, const auto& body) {
      for (Index i = 0; i < cells.extents[side.axis]; ++i) {
        const Index position = cells.start[side.axis] + i;
        if (position % side.every == 0) body(i * first_day.stride(side.axis), side.place_of(position));
      }
    };
    const auto map = days_.at(0, results.season * job_.stages() + results.stage).span<std::int32_t>();
    kept(y_, [&](Index row_offset, Index row) {
      kept(x_, [&](Index offset, Index column) {
        map[row * x_.size + column] = first_day.data<const std::int32_t>()[row_offset + offset];
      });
    });
  }

  void finish() override {
    std::vector<double> days = days_.to_vector<double>();
    for (Index i = 0; i < std::ssize(days); ++i) {
      days[i] = days[i] == crop::missing_day_first ? svg::blank
                : days[i] < 0
                    ? std::nan("")
                    : on_day_axis(job_, i / (y_.size * x_.size * job_.stages()), static_cast<Index>(days[i]));
    }
    const svg::Axis range = svg::Axis::covering(days);
    const double side = maps() == 1 ? 540 : 280;
    const double shape = std::clamp(height_over_width(), 0.4, 2.5);
    const Panels panels{maps(), std::round(side * std::min(1.0, 1 / shape)),
                        std::round(side * std::min(1.0, shape))};
    const svg::Axis scale = day_axis(job_, range.from, range.to, panels.height / 45);

    svg::Document document = panels.page("First day at the threshold: " + job_.describe());
    for (Index map = 0; map < maps(); ++map) {
      const svg::Frame frame{panels.area(map), x_.scale, y_.scale};
      draw_heat_map(document, frame.area, Array(days).reshape(days_.shape()).at(0, map), scale);
      std::string title = job_.weather.time ? number_text(job_.seasons[map / job_.stages()].year) : "";
      if (job_.has_stages()) title += " " + job_.options.stage_names[map % job_.stages()];
      draw_axes(document, frame, title);
    }
    const svg::Rect bar{panels.key_x(), panels.area(0).y, 16, panels.height - 50};
    if (std::any_of(days.begin(), days.end(), [](double day) { return std::isfinite(day); }))
      draw_colour_bar(document, bar, scale);
    const std::array<svg::LegendEntry, 2> entries{
        {{"not reached", {.stroke = "#555", .fill = colour_of(scale, std::nan(""))}},
         {"missing", {.stroke = "#555", .fill = "#fff"}}}};
    draw_legend(document, {bar.x, bar.y + bar.height + 16}, entries);
    file_.write(document.str());
  }
  void commit() override { file_.commit(); }

 private:
  [[nodiscard]] Index maps() const { return std::ssize(job_.seasons) * job_.stages(); }

  // Degrees of longitude shrink towards the poles.
  [[nodiscard]] double height_over_width() const {
    const double ratio = (y_.scale.to - y_.scale.from) / (x_.scale.to - x_.scale.from);
    if (!std::isnormal(ratio)) return 1;
    const bool in_degrees = ascii_lower(y_.scale.label).starts_with("lat") && std::abs(y_.scale.to) <= 91;
    return in_degrees ? ratio / std::cos((y_.scale.from + y_.scale.to) / 2 * std::numbers::pi / 180) : ratio;
  }

  const CropJob& job_;
  OutputFile file_;
  MapSide y_, x_;
  Array days_;  // (season, y, x), with north and east last
};

}  // namespace

bool draws_curves(const Weather& weather) {
  return weather.cell_axes.size() <= 1 && weather.cells().product() <= most_drawn_stations;
}

std::unique_ptr<CropSink> crop_svg(const CropJob& job, const std::string& path) {
  if (draws_curves(job.weather)) return std::make_unique<CurveSink>(job, path);
  return std::make_unique<MapSink>(job, path);
}

}  // namespace hotloop::io
