// Several tables, each with some stations and some dates, become one matrix of days by stations.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "hotloop/io/detail/numbers.hpp"
#include "hotloop/io/text.hpp"
#include "hotloop/io/weather/formats.hpp"

namespace hotloop::io {
namespace {

const std::vector<Index>& days_of(const Weather& table) { return time_axis_of(table).days; }

// Tables that only touch are periods of one station with a day too many, which is refused later.
bool any_share_most_days(const std::vector<Weather>& tables) {
  for (auto a = tables.begin(); a != tables.end(); ++a) {
    for (auto b = tables.begin(); b != a; ++b) {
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
    const std::string stem = stem_of(table);
    table.cell_axes.push_back({"station", {stems.count(stem) == 1 ? stem : table.source}});
  }
}

// As one table has them, so that the order of the files does not matter.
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
                                const JointLayout& layout, Index day, Index station) {
  const Weather& earlier = *std::ranges::find_if(tables, [&](const Weather& table) {
    return std::ranges::binary_search(days_of(table), day) &&
           std::ranges::count(layout.stations_of(table), station) > 0;
  });
  fail(ErrorKind::invalid_argument, earlier.source, " and ", later.source, " both cover ",
       layout.time.date_text(day), later.cell_axes.empty() ? "" : " at " + quoted_text(layout.names[station]),
       "; expected each day in one file");
}

// A table of daily means serves as both the minimum and the maximum.
TemperatureField joint_field(const std::vector<Weather>& tables, const JointLayout& layout,
                             const Weather& joint, std::size_t number) {
  const auto field_of = [&](const Weather& table) -> const TemperatureField& {
    return number == 0 ? table.fields.front() : table.fields.back();
  };
  crop::Unit unit = field_of(joint).encoding.unit;
  for (const Weather& table : tables) unit = common_unit(unit, field_of(table).encoding.unit);

  std::vector<double> matrix(layout.size(), std::nan(""));
  for (const Weather& table : tables) {
    const TemperatureField& field = field_of(table);
    const crop::ToCelsius convert =
        to_celsius(field.encoding.unit == unit ? crop::Unit::celsius : field.encoding.unit);
    const std::vector<Index> stations = layout.stations_of(table);
    const double* next = table_values(table, field).data();
    for (const Index day : days_of(table)) {
      double* const row = &matrix[layout.step_of(day) * layout.stations()];
      for (const Index station : stations) {
        const double value = *next++;
        if (std::isnan(value)) continue;
        if (!std::isnan(row[station])) refuse_repeat(tables, table, layout, day, station);
        row[station] = convert(value);
      }
    }
  }
  return table_field(field_of(joint).name, Array(std::move(matrix)).reshape(joint.shape), unit);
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
  joint.source = tables.front().source + " to " + tables.back().source;
  joint.time = layout.time;
  joint.shape = {std::ssize(layout.time.days)};
  if (has_names(joint)) {
    joint.shape.push_back(layout.stations());
    joint.cell_axes[0].names = layout.names;
  }
  joint.latitude = joint_latitudes(tables, layout, joint.cells());
  for (std::size_t i = 0; i < joint.fields.size(); ++i)
    joint.fields[i] = joint_field(tables, layout, joint, i);
  for (const Weather& table : tables) {
    if (table.fields.size() < joint.fields.size())
      joint.warnings.push_back(
          concat(table.source, " gives the daily mean, ", quoted_text(table.fields[0].name)));
  }
  return joint;
}

}  // namespace hotloop::io
