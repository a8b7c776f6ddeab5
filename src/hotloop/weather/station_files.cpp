// Several tables, each with some stations and some dates, become one matrix of days by stations.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

const std::vector<Index>& days_of(const Weather& table) { return time_axis_of(table).days; }

// The minimum (0) or the maximum (1), if the table has it. Daily means serve as both.
const TemperatureField* extreme_of(const Weather& table, std::size_t number) {
  const TemperatureField& field = number == 0 ? table.fields.front() : table.fields.back();
  return field.read ? &field : nullptr;
}

// Tables that share most of their days are different stations. A small overlap is an error, which is found
// later.
bool any_share_most_days(const std::vector<Weather>& tables) {
  for (auto a = tables.begin(); a != tables.end(); ++a) {
    for (auto b = tables.begin(); b != a; ++b) {
      if (!(extreme_of(*a, 0) && extreme_of(*b, 0)) && !(extreme_of(*a, 1) && extreme_of(*b, 1))) continue;
      const auto [ours, theirs] = std::tie(days_of(*a), days_of(*b));
      const Index shared = std::min(ours.back(), theirs.back()) - std::max(ours.front(), theirs.front()) + 1;
      if (2 * shared > std::min(std::ssize(ours), std::ssize(theirs))) return true;
    }
  }
  return false;
}

// A table without a column of stations takes its file's name, with the folder if others have that name too.
void name_after_files(std::vector<Weather>& tables) {
  const auto stem_of = [](const Weather& table) { return std::filesystem::path(table.source).stem(); };
  std::multiset<std::filesystem::path> stems;
  for (const Weather& table : tables) stems.insert(stem_of(table));
  for (Weather& table : tables) {
    if (!table.cell_axes.empty()) continue;
    require(extreme_of(table, 0) && extreme_of(table, 1), table.source,
            " has one of the daily extremes, and no column of stations by which to find the other");
    const std::string stem = stem_of(table);
    table.cell_axes.push_back({"station", {stems.count(stem) == 1 ? stem : table.source}});
  }
}

// Sorts as a single table sorts its stations, so that the order of the files does not matter.
void sort_as_labels(std::vector<std::string>& names) {
  const auto is_plain_integer = [](const std::string& name) {
    return std::to_string(detail::parse_integer(name).value_or(0)) == name;
  };
  std::ranges::sort(names);
  if (std::ranges::all_of(names, is_plain_integer)) std::ranges::sort(names, {}, detail::parse_integer);
}

// Where the days and stations of each table lie in the joint matrix.
class JointLayout {
 public:
  explicit JointLayout(const std::vector<Weather>& tables) {
    std::set<Index> days;
    for (const Weather& table : tables) {
      days.insert(days_of(table).begin(), days_of(table).end());
      for (const std::string& name : names_of(table)) {
        if (positions_.try_emplace(name).second) names.push_back(name);
      }
    }
    sort_as_labels(names);
    for (Index i = 0; i < stations(); ++i) positions_[names[i]] = i;
    time.days.assign(days.begin(), days.end());
    require(size() <= most_station_days, "the tables have ", stations(), " stations and ", days.size(),
            " dates; the limit is ", most_station_days, " station-days");
  }

  [[nodiscard]] Index stations() const { return std::ssize(names); }
  [[nodiscard]] Index size() const { return stations() * std::ssize(time.days); }
  [[nodiscard]] Index step_of(Index day) const {
    return std::ranges::lower_bound(time.days, day) - time.days.begin();
  }
  [[nodiscard]] std::vector<Index> stations_of(const Weather& table) const {
    std::vector<Index> stations;
    for (const std::string& name : names_of(table)) stations.push_back(positions_.at(name));
    return stations;
  }

  TimeAxis time{Calendar::proleptic_gregorian, {}};
  std::vector<std::string> names;

 private:
  static std::vector<std::string> names_of(const Weather& table) {
    return table.cell_axes.empty() ? std::vector<std::string>(1) : table.cell_axes[0].names;
  }

  std::map<std::string, Index> positions_;
};

[[noreturn]] void refuse_repeat(const std::vector<Weather>& tables, const Weather& later,
                                const JointLayout& layout, std::size_t number, Index day, Index station) {
  const Weather& earlier = *std::ranges::find_if(tables, [&](const Weather& table) {
    return extreme_of(table, number) && std::ranges::binary_search(days_of(table), day) &&
           std::ranges::count(layout.stations_of(table), station) > 0;
  });
  fail(ErrorKind::invalid_argument, earlier.source, " and ", later.source, " both cover ",
       layout.time.date_text(day), later.cell_axes.empty() ? "" : " at " + quoted_text(layout.names[station]),
       "; expected each day in one file");
}

TemperatureField joint_field(const std::vector<Weather>& tables, const JointLayout& layout,
                             const Shape& shape, std::size_t number) {
  const TemperatureField* named = nullptr;
  crop::Unit unit{};
  for (const Weather& table : tables) {
    const TemperatureField* field = extreme_of(table, number);
    if (field == nullptr) continue;
    unit = named == nullptr ? field->encoding.unit : common_unit(unit, field->encoding.unit);
    if (named == nullptr || table.fields.size() > 1) named = field;
  }
  require(named != nullptr, "none of the tables has a daily ", number == 0 ? "minimum" : "maximum");

  std::vector<double> matrix(layout.size(), std::nan(""));
  for (const Weather& table : tables) {
    if (extreme_of(table, number) == nullptr) continue;
    const TemperatureField& field = *extreme_of(table, number);
    const crop::ToCelsius convert =
        to_celsius(field.encoding.unit == unit ? crop::Unit::celsius : field.encoding.unit);
    const std::vector<Index> stations = layout.stations_of(table);
    const double* next = table_values(table, field).data();
    for (const Index day : days_of(table)) {
      double* const row = &matrix[layout.step_of(day) * layout.stations()];
      for (const Index station : stations) {
        const double value = *next++;
        if (std::isnan(value)) continue;
        if (!std::isnan(row[station])) refuse_repeat(tables, table, layout, number, day, station);
        row[station] = convert(value);
      }
    }
  }
  return table_field(named->name, Array(std::move(matrix)).reshape(shape), unit);
}

// A station may have moved, so the latest table counts.
Array joint_latitudes(const std::vector<Weather>& tables, const JointLayout& layout, const Shape& cells) {
  if (std::ranges::none_of(tables, [](const Weather& table) { return bool(table.latitude); })) return {};
  std::vector<double> latitudes(layout.stations(), std::nan(""));
  std::vector<Index> latest(layout.stations(), INT64_MIN);
  for (const Weather& table : tables) {
    require(bool(table.latitude), table.source, " has no column of latitudes, which other tables have");
    const double* next = table.latitude.data<const double>();
    for (const Index station : layout.stations_of(table)) {
      const double latitude = *next++;
      if (std::isnan(latitude) || days_of(table).back() < latest[station]) continue;
      latitudes[station] = latitude;
      latest[station] = days_of(table).back();
    }
  }
  return Array(std::move(latitudes)).reshape(cells);
}

}  // namespace

Weather join_tables(std::vector<Weather> tables) {
  if (tables.size() == 1) return tables.front();
  const auto has_names = [](const Weather& table) { return !table.cell_axes.empty(); };
  if (std::ranges::any_of(tables, has_names) || any_share_most_days(tables)) name_after_files(tables);
  const JointLayout layout(tables);

  Weather joint = *std::ranges::max_element(tables, {}, [](const Weather& t) { return t.fields.size(); });
  if (tables.front().source != tables.back().source)
    joint.source = tables.front().source + " to " + tables.back().source;
  joint.time = layout.time;
  joint.shape = {std::ssize(layout.time.days)};
  if (has_names(joint)) {
    joint.shape.push_back(layout.stations());
    joint.cell_axes[0].names = layout.names;
  }
  joint.latitude = joint_latitudes(tables, layout, joint.cells());
  for (std::size_t i = 0; i < joint.fields.size(); ++i)
    joint.fields[i] = joint_field(tables, layout, joint.shape, i);
  for (const Weather& table : tables) {
    if (table.fields.size() < joint.fields.size())
      joint.warnings.push_back(
          concat(table.source, " gives the daily mean, ", quoted_text(table.fields[0].name)));
  }
  return joint;
}

}  // namespace hotloop::io
