#pragma once

// From the time stamps of a file to its days.
#include <span>

#include "hotloop/weather/calendar.hpp"

namespace hotloop::io {

struct Stamp {
  Index day;      // a day number
  double second;  // of that day

  auto operator<=>(const Stamp&) const = default;
};

// Whether `units` has the form "hours since 1900-01-01", or is CDO's "day as %Y%m%d.%f".
bool is_time_units(std::string_view units);

// The times of a CF coordinate. They are those of the time zone that the units name, because crops follow the
// local day.
std::vector<Stamp> decode_times(std::span<const double> times, const std::string& units, Calendar calendar);

// Some files stamp a day with its end, which is the next day. The middle of its bounds is safe.
std::vector<Stamp> middles_of(std::span<const Stamp> bounds);

// The steps of a series that make one day.
struct Readings {
  Index begin, end;
};

struct Timeline : TimeAxis {
  // For a series of several readings a day. A day may lack one in 24, as when the clocks change.
  std::vector<Readings> readings = {};
  Index fewest_readings = 1;
  // Whether its days are centred on the evening, as are those from 09:00 to 09:00.
  bool runs_overnight = false;
};

// Refuses stamps that are neither daily nor at least four a day. Days with too few readings are left out.
Timeline timeline_of(Calendar calendar, std::vector<Stamp> stamps);

// The days of a minimum and a maximum whose steps pair up, or else an error that names the first difference.
// Services that read their thermometers at 09:00 give the minimum the date on which its period ends.
Timeline paired_timeline(const Timeline& minimum, const Timeline& maximum);

// The line that tells a user of absent dates; empty if there are none.
std::string skipped_days_note(const std::string& source, const TimeAxis& time);
// Those for stations without a temperature on some days. The matrices hold days by stations.
std::vector<std::string> missing_days_notes(const std::vector<std::string>& stations, const TimeAxis& time,
                                            std::span<const double> low, std::span<const double> high);

}  // namespace hotloop::io
