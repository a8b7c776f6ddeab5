// The input is read as a station table, and its first lines as the attributes of a NetCDF file.
#include <cmath>
#include <sstream>

#include "fuzz.hpp"
#include "hotloop/weather/cf.hpp"
#include "hotloop/weather/daily.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/seasons.hpp"

namespace hotloop {

// Stand-ins for what needs Kokkos.
Executor::Executor(Memory memory) : memory_(memory) {}
Executor Executor::host(int /*threads*/) { return Executor(); }

Array io::daily_values(const Executor& /*executor*/, const Array& readings, int /*axis*/,
                       std::span<const Readings> days, Index /*fewest*/, Statistic /*statistic*/,
                       crop::Unit /*unit*/) {
  std::vector<double> firsts;
  for (const auto [begin, end] : days) {
    fuzz::expect(0 <= begin && begin < end && end <= readings.size());
    firsts.push_back(readings.span<const double>()[begin]);
  }
  return firsts;
}

io::Weather io::with_gaps_filled(Weather weather, Index /*most_days*/) { return weather; }

namespace {

void try_seasons(const io::TimeAxis& time, const io::SeasonRule& rule) {
  for (const io::Season& season : io::split_seasons(time, rule))
    fuzz::expect(0 <= season.begin_step && season.begin_step < season.end_step &&
                 season.end_step <= std::ssize(time.days));
}

void try_table(const std::string& bytes) {
  io::WeatherOptions options;
  options.needs_latitude = true;
  options.needs_extremes = bytes.size() % 2 == 0;
  options.is_wide = bytes.size() % 7 == 0;
  io::Weather weather =
      io::join_tables(io::open_station_table(io::InputFile::from_bytes(bytes, "fuzz"), options, false));
  io::warn_of_station_gaps(weather);
  fuzz::expect(std::ssize(io::time_axis_of(weather).days) == weather.steps());
  for (const io::TemperatureField& field : weather.fields) {
    for (const double degrees : io::table_values(weather, field))
      fuzz::expect(std::isnan(degrees) || !crop::is_implausible(degrees, field.encoding.unit));
  }
}

// The units and the calendar of time, its values, a start, and then lines of an attribute's name and text.
void try_attributes(const std::string& bytes) {
  std::istringstream lines(bytes);
  std::string units, calendar, numbers, start;
  for (std::string* line : {&units, &calendar, &numbers, &start}) std::getline(lines, *line);
  std::vector<io::CfVariable> all{{"daily/tas", {"time", "y"}, {3, 1}, DType::int16},
                                  {"time", {"time"}, {3}, DType::float64, {{"units", {units}}}},
                                  {"grid/lat", {"y"}, {1}, DType::float64}};
  for (std::string name, text; lines >> name && std::getline(lines, text);) all[0].attributes[name] = {text};
  io::statistic_of(all, all[0]);
  fuzz::accepts([&] { io::latitude_of(all, all[0], "time"); });
  fuzz::accepts([&] { io::encoding_of(all[0], {}, bytes.size() % 2 == 0); });

  std::vector<double> times;
  std::istringstream words(numbers);
  for (std::string word; words >> word;) times.push_back(std::strtod(word.c_str(), nullptr));
  const io::Calendar kind = io::parse_calendar(calendar);
  const io::Timeline time = io::timeline_of(kind, io::decode_times(times, units, kind));
  if (time.absent_days() < 9999) try_seasons(time, {io::parse_season_day(start)});
}

}  // namespace

void fuzz::try_input(const std::string& bytes) {
  accepts([&] { try_table(bytes); });
  accepts([&] { try_attributes(bytes); });
}

}  // namespace hotloop
