#pragma once

// What the readers of the formats share.
#include "hotloop/weather/temperature_names.hpp"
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

// Completes `stored`, which has any packing and fill values, with the unit and the options' missing values.
Encoding complete_encoding(Encoding stored, DType dtype, StatedUnit unit, const WeatherOptions& options);
// The unit in which series in these two are brought together.
crop::Unit common_unit(crop::Unit a, crop::Unit b);
// Temperatures in `unit`, with NaN on missing days, in the floating-point `buffer`.
Array unpacked(const Array& stored, const Encoding& encoding, crop::Unit unit, const Array& buffer);

inline constexpr Index most_dated_steps = 1 << 25;
inline constexpr Index most_station_days = 1 << 27;

inline std::string days_text(Index days) { return concat(days, days == 1 ? " day" : " days"); }

inline constexpr std::string_view variable_advice =
    "name the mean with --variable, or the minimum and the maximum with --variable MIN,MAX";

}  // namespace hotloop::io
