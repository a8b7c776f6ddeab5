#pragma once

// What the readers of the formats share.
#include "hotloop/io/temperature_names.hpp"
#include "hotloop/io/weather/weather.hpp"

namespace hotloop::io {

Weather open_netcdf_weather(const std::vector<std::filesystem::path>& files, const WeatherOptions& options);
Weather open_station_table(InputFile file, const WeatherOptions& options);

inline constexpr Index most_dated_steps = 1 << 25;

inline std::string days_text(Index days) { return concat(days, days == 1 ? " day" : " days"); }

inline constexpr std::string_view variable_advice =
    "name the mean with --variable, or the minimum and the maximum with --variable MIN,MAX";

}  // namespace hotloop::io
