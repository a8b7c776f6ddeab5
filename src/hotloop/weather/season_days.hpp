#pragma once

#include "hotloop/weather/seasons.hpp"
#include "hotloop/weather/weather.hpp"

namespace hotloop::io {

// Reads the `name` ("start" or "end") of the seasons from a number, from dates between commas, from a .npy
// file over the cells, or from a table of stations and dates.
SeasonDay read_season_day(const std::string& name, const std::string& text, const Weather& weather,
                          const TableOptions& options = {});

}  // namespace hotloop::io
