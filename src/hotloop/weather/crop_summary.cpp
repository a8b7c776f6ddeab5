#include <cmath>
#include <iomanip>

#include "hotloop/core/text.hpp"
#include "hotloop/io/json.hpp"
#include "hotloop/weather/crop_outputs.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

std::size_t characters_in(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string aligned_columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters_in(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      if (i + 1 < row.size()) text.append(widths[i] - characters_in(row[i]) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

// Control characters in a name from a file could be commands to the terminal.
std::string printable(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char byte) { return byte < ' ' || byte == 127; }, ' ');
  return name;
}

std::string index_text(double index) {
  return std::isnan(index) ? "-" : concat(std::fixed, std::setprecision(index < 100 ? 3 : 1), index);
}

std::vector<std::string> field_names(const Weather& weather) {
  std::vector<std::string> names;
  names.reserve(weather.fields.size());
  for (const auto& field : weather.fields) names.push_back(field.name);
  return names;
}

}  // namespace

CropSummary::CropSummary(const CropJob& job) : job_(job), counts_(job.seasons.size() * job.stages()) {
  if (job.weather.has_stations()) stations_.emplace(job, false, "a list of stations");
}

void CropSummary::take_season(const SeasonResults& results) {
  if (stations_) stations_->take_season(results);
  SeasonCounts& counts = counts_[results.season * job_.stages() + results.stage];
  const Array& final = results.final;
  const bool* not_yet = results.not_yet.data<const bool>();
  for (const std::int32_t day : results.first_day.span<const std::int32_t>()) {
    const bool is_cut_short = *not_yet++;
    if (day < 0) {
      ++(is_cut_short ? counts.not_yet : day == crop::never_reached ? counts.never : counts.missing);
      continue;
    }
    if (day >= std::ssize(counts.reached_on)) counts.reached_on.resize(day + 1);
    ++counts.reached_on[day];
    ++counts.reached;
  }
  visit_precision(final.dtype(), [&]<class T>(T) {
    for (const T value : final.span<const T>()) {
      if (std::isnan(value)) continue;
      if (!(value >= counts.least_final)) counts.least_final = value;
      if (!(value <= counts.greatest_final)) counts.greatest_final = value;
    }
  });
}

Index CropSummary::SeasonCounts::day_at(double fraction) const {
  auto ahead = static_cast<Index>(fraction * static_cast<double>(reached - 1));
  Index day = 0;
  while ((ahead -= reached_on[day]) >= 0) ++day;
  return day;
}

CropSummary::Rows CropSummary::station_rows(const CropCollector& stations) const {
  const Weather& weather = job_.weather;
  Rows rows{
      {weather.cell_axes.empty() ? "" : printable(weather.cell_axes[0].name), "from", "to", "final index"}};
  for (Index stage = 0; stage < job_.stages(); ++stage)
    rows[0].push_back(job_.has_stages() ? printable(job_.options.stage_names[stage]) : "threshold reached");
  for (Index cell = 0; cell < stations.cells(); ++cell) {
    for (Index season = 0; season < std::ssize(job_.seasons); ++season) {
      const Season own = stations.season_of(cell, season);
      rows.push_back({weather.cell_axes.empty() ? "" : printable(weather.label(0, cell)),
                      job_.day_text(season, own.start), job_.day_text(season, own.last),
                      index_text(stations.final(cell, season))});
      for (Index stage = 0; stage < job_.stages(); ++stage) {
        const int day = stations.first_day(cell, season, stage);
        std::string reached = stations.not_yet(cell, season, stage) ? "not yet"
                              : day == crop::never_reached          ? "never"
                                                                    : "unknown: a day is missing";
        if (day >= 0)
          reached =
              weather.time ? concat(job_.day_text(season, day), " (day ", day, ")") : concat("day ", day);
        rows.back().push_back(reached);
      }
    }
  }
  for (auto& row : rows) row.erase(row.begin(), row.begin() + (weather.cell_axes.empty() ? 1 : 0));
  return rows;
}

CropSummary::Rows CropSummary::season_rows() const {
  Rows rows{{"from", "to", "reached", "not yet", "never", "missing", "earliest", "median", "latest",
             "final index"}};
  if (job_.has_stages()) rows[0].insert(rows[0].begin(), "stage");
  for (Index row = 0; row < std::ssize(counts_); ++row) {
    const Index season = row / job_.stages();
    const SeasonCounts& counts = counts_[row];
    const auto day = [&](double at) {
      return counts.reached == 0 ? "-" : job_.day_text(season, counts.day_at(at));
    };
    rows.push_back({job_.day_text(season, job_.seasons[season].start),
                    job_.day_text(season, job_.seasons[season].last), number_text(counts.reached),
                    number_text(counts.not_yet), number_text(counts.never), number_text(counts.missing),
                    day(0), day(0.5), day(1),
                    std::isnan(counts.least_final)
                        ? "-"
                        : index_text(counts.least_final) + " to " + index_text(counts.greatest_final)});
    if (job_.has_stages())
      rows.back().insert(rows.back().begin(), printable(job_.options.stage_names[row % job_.stages()]));
  }
  return rows;
}

std::string CropSummary::text() const {
  const Weather& weather = job_.weather;
  std::vector<std::string> names = field_names(weather);
  if (names.size() == 2 && names[0] == names[1]) names = {"the least", "the greatest " + names[0]};
  return concat(job_.describe(), ", on ",
                names.size() == 2 && !needs_extremes(job_.model.model) ? "the mean of " : "",
                printable(listed(names)), " in ", unit_name(weather.unit()),
                stations_ ? "" : concat(", ", weather.cells().product(), " cells"), "\n\n",
                aligned_columns(stations_ ? station_rows(*stations_) : season_rows()));
}

std::string CropSummary::json() const {
  const Weather& weather = job_.weather;
  const auto year = [&](Index season) {
    return weather.time ? OrderedJson(job_.seasons[season].year) : OrderedJson();
  };
  const auto date = [&](Index season, Index day) {
    return weather.time && day >= 0 ? OrderedJson(job_.day_text(season, day)) : OrderedJson();
  };
  const auto index = [&](double value) { return json_of(Array::scalar(value).as(weather.precision)); };
  const auto name_stage = [&](OrderedJson& list, Index row) {
    if (job_.has_stages()) list.back()["stage"] = job_.options.stage_names[row % job_.stages()];
  };
  OrderedJson seasons = OrderedJson::array();
  for (Index row = 0; row < std::ssize(counts_); ++row) {
    const Index season = row / job_.stages();
    const SeasonCounts& counts = counts_[row];
    const auto day = [&](double at) {
      return counts.reached == 0 ? OrderedJson() : OrderedJson(counts.day_at(at));
    };
    seasons.push_back({{"season", year(season)},
                       {"start_day", job_.seasons[season].start},
                       {"last_day", job_.seasons[season].last},
                       {"reached", counts.reached},
                       {"not_yet", counts.not_yet},
                       {"never", counts.never},
                       {"missing", counts.missing},
                       {"earliest_day", day(0)},
                       {"median_day", day(0.5)},
                       {"latest_day", day(1)},
                       {"least_final", index(counts.least_final)},
                       {"greatest_final", index(counts.greatest_final)}});
    name_stage(seasons, row);
  }
  OrderedJson json{{"model", model_name(job_.model.model)},
                   {"threshold", job_.has_stages() ? OrderedJson() : json_of(job_.threshold(0))},
                   {"variables", field_names(weather)},
                   {"units", unit_name(is_assumed(weather.unit()) ? crop::Unit::celsius : weather.unit())},
                   {"units_assumed", is_assumed(weather.unit())},
                   {"cells", weather.cells().product()},
                   {"seasons", seasons}};
  if (!stations_) return json_text(json);

  OrderedJson stations = OrderedJson::array();
  for (Index cell = 0; cell < stations_->cells(); ++cell) {
    for (Index row = 0; row < std::ssize(counts_); ++row) {
      const Index season = row / job_.stages(), stage = row % job_.stages();
      const int day = stations_->first_day(cell, season, stage);
      stations.push_back(
          {{"station", weather.cell_axes.empty() ? OrderedJson() : OrderedJson(weather.label(0, cell))},
           {"season", year(season)},
           {"final", index(stations_->final(cell, season))},
           {"first_day", day},
           {"first_date", date(season, day)},
           {"not_yet", stations_->not_yet(cell, season, stage)}});
      name_stage(stations, row);
    }
  }
  json["stations"] = std::move(stations);
  return json_text(json);
}

}  // namespace hotloop::io
