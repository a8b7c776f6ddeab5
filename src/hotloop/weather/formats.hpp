#pragma once

// What the readers of the formats share.
#include "hotloop/weather/timeline.hpp"
#include "hotloop/weather/weather.hpp"

namespace hotloop::io {

using WeatherOpener = std::function<Weather()>;

// One for each period: a file, or the two that hold its minimum and its maximum.
std::vector<WeatherOpener> netcdf_periods(const std::vector<std::filesystem::path>& files,
                                          const WeatherOptions& options);
// Calls an opener again whenever it needs a file that it has closed.
Weather join_periods(const std::vector<WeatherOpener>& openers);

// The weather in a table; for a wide table, one for each station. If the table is `among_others`, it may hold
// only the minimum or only the maximum, and the other field then has no `read`.
std::vector<Weather> open_station_table(InputFile file, const WeatherOptions& options, bool among_others);
Weather join_tables(std::vector<Weather> tables);
void warn_of_station_gaps(Weather& table);
// A table's field is a matrix of days by stations in memory.
TemperatureField table_field(std::string name, const Array& matrix, crop::Unit unit);
std::span<const double> table_values(const Weather& table, const TemperatureField& field);

const TimeAxis& time_axis_of(const Weather& weather);

// The name of a latitude or longitude that two files have with different values, if there is one.
std::string differing_place(const NetcdfFile& first, const NetcdfFile& other);
bool same_place(double a, double b);

// Adds the options' missing values.
Encoding with_missing(Encoding encoding, DType dtype, const WeatherOptions& options);

// Weather that is computed from other weather as it is read.
Weather daily_weather(Weather readings, const Timeline& time, bool as_extremes);
Weather with_gaps_filled(Weather weather, Index most_days);

// Puts `context` in front of an error.
template <class Body>
decltype(auto) in_context(const std::string& context, const Body& body) try {
  return body();
} catch (const Error& error) {
  fail(error.kind(), context, ": ", error.what());
}

inline constexpr Index most_dated_steps = 1 << 25;
inline constexpr Index most_station_days = 1 << 27;

inline constexpr std::string_view variable_advice =
    "name the mean with --variable, or the minimum and the maximum with --variable MIN,MAX";

}  // namespace hotloop::io
