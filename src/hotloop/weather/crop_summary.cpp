#include <cmath>
#include <iomanip>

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

// A name from a file must not steer the terminal.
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

CropSummary::CropSummary(const CropJob& job) : job_(job), tallies_(job.seasons.size()) {
  if (job.weather.has_stations()) stations_.emplace(job, false, "a list of stations");
}

void CropSummary::take_season(Index season, const Box& cells, const Array& final, const Array& first_day) {
  if (stations_) stations_->take_season(season, cells, final, first_day);
  Tally& tally = tallies_[season];
  for (const std::int32_t day : first_day.span<const std::int32_t>()) {
    if (day < 0) {
      ++(day == crop::never_reached ? tally.never : tally.missing);
      continue;
    }
    if (day >= std::ssize(tally.reached_on)) tally.reached_on.resize(day + 1);
    ++tally.reached_on[day];
    ++tally.reached;
  }
  visit_precision(final.dtype(), [&]<class T>(T) {
    for (const T value : final.span<const T>()) {
      if (std::isnan(value)) continue;
      if (!(value >= tally.least_final)) tally.least_final = value;
      if (!(value <= tally.greatest_final)) tally.greatest_final = value;
    }
  });
}

Index CropSummary::Tally::day_at(double fraction) const {
  auto ahead = static_cast<Index>(fraction * static_cast<double>(reached - 1));
  Index day = 0;
  while ((ahead -= reached_on[day]) >= 0) ++day;
  return day;
}

CropSummary::Rows CropSummary::station_rows(const CropCollector& stations) const {
  const Weather& weather = job_.weather;
  Rows rows{{weather.cell_axes.empty() ? "" : printable(weather.cell_axes[0].name), "from", "to",
             "final index", "threshold reached"}};
  for (Index cell = 0; cell < stations.cells(); ++cell) {
    for (Index season = 0; season < std::ssize(job_.seasons); ++season) {
      const int day = stations.first_day(cell, season);
      std::string reached = day == crop::never_reached ? "never" : "unknown: a day is missing";
      if (day >= 0)
        reached = weather.time ? concat(job_.day_text(season, day), " (day ", day, ")") : concat("day ", day);
      rows.push_back({weather.cell_axes.empty() ? "" : printable(weather.label(0, cell)),
                      job_.day_text(season, job_.seasons[season].start),
                      job_.day_text(season, job_.seasons[season].last),
                      index_text(stations.final(cell, season)), reached});
    }
  }
  for (auto& row : rows) row.erase(row.begin(), row.begin() + (weather.cell_axes.empty() ? 1 : 0));
  return rows;
}

CropSummary::Rows CropSummary::season_rows() const {
  Rows rows{{"from", "to", "reached", "never", "missing", "earliest", "median", "latest", "final index"}};
  for (Index season = 0; season < std::ssize(tallies_); ++season) {
    const Tally& tally = tallies_[season];
    const auto day = [&](double at) {
      return tally.reached == 0 ? "-" : job_.day_text(season, tally.day_at(at));
    };
    rows.push_back({job_.day_text(season, job_.seasons[season].start),
                    job_.day_text(season, job_.seasons[season].last), number_text(tally.reached),
                    number_text(tally.never), number_text(tally.missing), day(0), day(0.5), day(1),
                    std::isnan(tally.least_final)
                        ? "-"
                        : index_text(tally.least_final) + " to " + index_text(tally.greatest_final)});
  }
  return rows;
}

std::string CropSummary::text() const {
  const Weather& weather = job_.weather;
  std::vector<std::string> names = field_names(weather);
  if (names.size() == 2 && names[0] == names[1]) names = {"the least", "the greatest " + names[0]};
  return concat(job_.describe(), ", on ", names.size() == 2 ? "the mean of " : "", printable(listed(names)),
                " in ", unit_name(weather.unit()),
                stations_ ? "" : concat(", ", weather.cells().product(), " cells"), "\n\n",
                aligned_columns(stations_ ? station_rows(*stations_) : season_rows()));
}

JsonValue CropSummary::json() const {
  const Weather& weather = job_.weather;
  const auto year = [&](Index season) {
    return weather.time ? JsonValue(job_.seasons[season].year) : JsonValue();
  };
  const auto date = [&](Index season, Index day) {
    return weather.time && day >= 0 ? JsonValue(job_.day_text(season, day)) : JsonValue();
  };
  const auto index = [&](double value) {
    return visit_precision(weather.precision, [&]<class T>(T) { return JsonValue(static_cast<T>(value)); });
  };
  JsonValue seasons = JsonValue::list();
  for (Index season = 0; season < std::ssize(tallies_); ++season) {
    const Tally& tally = tallies_[season];
    const auto day = [&](double at) {
      return tally.reached == 0 ? JsonValue() : JsonValue(tally.day_at(at));
    };
    seasons.append(JsonValue::object({{"season", year(season)},
                                      {"start_day", job_.seasons[season].start},
                                      {"last_day", job_.seasons[season].last},
                                      {"reached", tally.reached},
                                      {"never", tally.never},
                                      {"missing", tally.missing},
                                      {"earliest_day", day(0)},
                                      {"median_day", day(0.5)},
                                      {"latest_day", day(1)},
                                      {"least_final", index(tally.least_final)},
                                      {"greatest_final", index(tally.greatest_final)}}));
  }
  JsonValue json = JsonValue::object(
      {{"model", model_name(job_.model.model)},
       {"threshold", job_.threshold()},
       {"variables", field_names(weather)},
       {"units", unit_name(is_assumed(weather.unit()) ? crop::Unit::celsius : weather.unit())},
       {"units_assumed", is_assumed(weather.unit())},
       {"cells", weather.cells().product()},
       {"seasons", seasons}});
  if (!stations_) return json;

  JsonValue stations = JsonValue::list();
  for (Index cell = 0; cell < stations_->cells(); ++cell) {
    for (Index season = 0; season < std::ssize(tallies_); ++season) {
      const int day = stations_->first_day(cell, season);
      stations.append(
          JsonValue::object({{"station", weather.cell_axes.empty() ? JsonValue() : weather.label(0, cell)},
                             {"season", year(season)},
                             {"final", index(stations_->final(cell, season))},
                             {"first_day", day},
                             {"first_date", date(season, day)}}));
    }
  }
  return json.set("stations", stations);
}

}  // namespace hotloop::io
