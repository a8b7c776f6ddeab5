#pragma once

// The files of weather services and crop models, as they are downloaded.
#include "hotloop/weather/weather.hpp"

namespace hotloop::io {

// What a reader must know of a layout, beyond the names of its columns.
struct Service {
  enum class Rows : std::uint8_t {
    separated,
    aligned,      // each value ends where its name does, and may be left out
    by_position,  // values between spaces, below a line that holds the longitude and the latitude
    by_element,   // station, date, element, value, and the flags of measurement and quality
    fixed_month,  // the same, with a month of values on each line
  };

  std::string_view name = {};
  // How the header starts, whatever its spaces and separators. A first # or @ is no part of the first name.
  std::string_view header = {};
  std::string_view header_has = {};  // further on
  // Or how the first line starts: 9 stands for a digit, and A for a digit or a capital.
  std::string_view first_row = {};
  Rows rows = Rows::separated;
  std::string_view names = {};  // of rows by position, whose `header` is only a comment
  StatedUnit unit = {};
  double missing = std::numeric_limits<double>::quiet_NaN();
  bool has_ordinal_dates = false;  // 2021060 or 21060 for 1 March 2021
  // Above the header, the latitude follows one of these words.
  std::string_view latitude_after = {};
};

struct StationFile {
  Table table;
  Service service;  // without a name for any other table
  std::optional<double> latitude;
};

StationFile open_station_file(InputFile file, TableOptions options);

}  // namespace hotloop::io
