// The rules by which the command reads weather, for xarray and pandas objects.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>

#include "bindings.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/crop/crop.hpp"
#include "hotloop/weather/cf.hpp"
#include "hotloop/weather/daily.hpp"
#include "hotloop/weather/seasons.hpp"

namespace hotloop::python {
namespace {

using Variables = std::vector<io::CfVariable>;

// Variables pass by their positions.
std::optional<Index> position_of(const Variables& all, const io::CfVariable* found) {
  return found == nullptr ? std::nullopt : std::optional(found - all.data());
}

// Stamps pass as rows of a day number and a second.
std::vector<io::Stamp> stamps_from(const Array& rows) {
  const auto numbers = rows.to_vector<double>();
  std::vector<io::Stamp> stamps;
  for (std::size_t i = 0; i + 1 < numbers.size(); i += 2)
    stamps.push_back({static_cast<Index>(numbers[i]), numbers[i + 1]});
  return stamps;
}

Array rows_of(const std::vector<io::Stamp>& stamps) {
  std::vector<double> numbers;
  for (const auto& [day, second] : stamps) numbers.insert(numbers.end(), {static_cast<double>(day), second});
  return Array(std::move(numbers)).reshape({std::ssize(stamps), 2});
}

void bind_variables(nb::module_& module) {
  nb::class_<io::CfAttribute>(module, "Attribute").def(nb::init<std::string, std::vector<double>, bool>());
  nb::class_<io::CfVariable>(module, "Variable")
      .def(
          "__init__",
          [](io::CfVariable* self, std::string name, std::vector<std::string> dimensions, const Shape& shape,
             std::optional<DType> dtype, const std::map<std::string, io::CfAttribute>& attributes) {
            new (self) io::CfVariable{
                std::move(name), std::move(dimensions), shape, dtype, {attributes.begin(), attributes.end()}};
          },
          "name"_a, "dimensions"_a, "shape"_a, "dtype"_a.none(), "attributes"_a);
  module.def("time_of",
             [](const Variables& all, Index of) { return position_of(all, time_of(all, all[of])); });
  module.def("bounds_of",
             [](const Variables& all, Index of) { return position_of(all, bounds_of(all, all[of])); });
  module.def("latitude_of", [](const Variables& all, Index of, const std::string& time) {
    return position_of(all, latitude_of(all, all[of], time));
  });
  module.def("choose_among_first", [](const Variables& all, Index count, bool extremes_first) {
    std::vector<io::Candidate> candidates;
    const auto has_time = [&](const io::CfVariable& variable) { return time_of(all, variable) != nullptr; };
    const bool are_dated = std::ranges::any_of(all, has_time);
    for (const auto& variable : std::span(all).first(count)) {
      const bool is_series = are_dated ? has_time(variable) : !variable.dimensions.empty();
      candidates.push_back({variable.name, is_series ? statistic_of(all, variable) : io::Statistic::none});
    }
    return choose_temperatures(candidates, extremes_first, "the dataset",
                               "pass the daily mean alone, or tmin= and tmax=");
  });
  module.def("has_extremes", [](const std::vector<std::string>& names) {
    return std::ranges::count(names, io::Statistic::minimum, io::statistic_named) > 0 &&
           std::ranges::count(names, io::Statistic::maximum, io::statistic_named) > 0;
  });
  module.def("choose_columns", [](const std::vector<std::string>& names, const std::vector<Index>& counts,
                                  bool extremes_first) {
    const auto counts_of = [&](std::size_t column) { return std::vector{counts[column]}; };
    return choose_by_station(io::candidates_named(names), counts_of, extremes_first, "the frame",
                             "pass the daily mean alone, or tmin= and tmax=")[0]
        .positions;
  });

  nb::class_<io::Encoding>(module, "Encoding")
      .def(
          "__init__",
          [](io::Encoding* self, const io::CfVariable& variable, std::optional<std::string> units,
             bool is_unpacked) {
            new (self) io::Encoding(encoding_of(
                variable, units ? std::optional(io::parse_stated_unit(*units)) : std::nullopt, is_unpacked));
          },
          "variable"_a, "units"_a.none(), "is_unpacked"_a)
      .def_prop_ro("is_packed", &io::Encoding::is_packed)
      .def("fill_value_if_plain",
           [](io::Encoding self, std::string_view unit) {
             const double fill_value = self.take_fill_value();
             return self.is_plain(crop::parse_unit(unit)) ? fill_value : std::nan("");
           })
      .def("unit_beside",
           [](const io::Encoding& self, const io::Encoding& other) {
             return unit_name(io::common_unit(self.unit, other.unit));
           })
      .def("is_plain", [](const io::Encoding& self,
                          std::string_view unit) { return self.is_plain(crop::parse_unit(unit)); })
      .def("__getstate__",
           [](const io::Encoding& self) {
             return nb::make_tuple(self.scale, self.offset, self.missing, self.valid_min, self.valid_max,
                                   unit_name(self.unit));
           })
      .def("__setstate__", [](io::Encoding& self, const nb::tuple& state) {
        const auto number = [&](int i) { return nb::cast<double>(state[i]); };
        new (&self) io::Encoding{number(0), number(1), nb::cast<std::vector<double>>(state[2]),
                                 number(3), number(4), crop::parse_unit(nb::cast<std::string>(state[5]))};
      });
  module.def("stored_dtype", io::stored_dtype);
  module.def(
      "unpacked",
      [](const Array& stored, const io::Encoding& encoding, std::string_view unit, DType precision) {
        return unpacked(stored, encoding, crop::parse_unit(unit), Array::empty(precision, {stored.size()}));
      },
      Work());
}

void bind_times(nb::module_& module) {
  module.attr("gregorian_reform") = io::gregorian_reform;
  module.def("calendar_name", [](std::string_view name) { return calendar_name(io::parse_calendar(name)); });
  module.def("is_time_units", io::is_time_units);
  module.def("decode_times", [](const Array& times, const std::string& units, std::string_view calendar) {
    return rows_of(io::decode_times(times.to_vector<double>(), units, io::parse_calendar(calendar)));
  });
  module.def("middles_of", [](const Array& bounds) { return rows_of(io::middles_of(stamps_from(bounds))); });
  nb::class_<io::Timeline>(module, "Timeline")
      .def("__init__",
           [](io::Timeline* self, std::string_view calendar, const Array& stamps) {
             new (self) io::Timeline(timeline_of(io::parse_calendar(calendar), stamps_from(stamps)));
           })
      .def_prop_ro("calendar", [](const io::Timeline& self) { return calendar_name(self.calendar); })
      .def_prop_ro("days", [](const io::Timeline& self) { return Array(std::vector(self.days)); })
      .def_prop_ro("readings",
                   [](const io::Timeline& self) {
                     std::vector<Index> steps;
                     for (const auto& [begin, end] : self.readings) steps.insert(steps.end(), {begin, end});
                     return Array(std::move(steps)).reshape({std::ssize(self.readings), 2});
                   })
      .def_ro("fewest_readings", &io::Timeline::fewest_readings)
      .def("paired_with", io::paired_timeline)
      .def("skipped_days_note", [](const io::Timeline& self,
                                   const std::string& source) { return skipped_days_note(source, self); })
      .def("missing_days_notes",
           [](const io::Timeline& self, const std::vector<std::string>& stations, const Array& low,
              const Array& high) {
             return missing_days_notes(stations, self, low.to_vector<double>(), high.to_vector<double>());
           })
      .def("seasons",
           [](const io::Timeline& self, const io::SeasonDay& start, const io::SeasonDay& end) {
             return split_seasons(self, {start, end});
           })
      .def("cell_days",
           [](const io::Timeline& self, const io::SeasonDay& start, const io::SeasonDay& end, int year) {
             const auto [starts, ends] = cell_days(self, {start, end}, year);
             return std::pair(starts, ends);
           });
}

void bind_weather(nb::module_& module) {
  bind_variables(module);
  bind_times(module);
  nb::enum_<io::SeasonDay::Form>(module, "Form")
      .value("day_of_year", io::SeasonDay::Form::day_of_year)
      .value("month_day", io::SeasonDay::Form::month_day)
      .value("date", io::SeasonDay::Form::date);
  nb::class_<io::SeasonDay>(module, "SeasonDay")
      .def(nb::init<>())
      .def(nb::init<io::SeasonDay::Form, Array, std::vector<int>>())
      .def_ro("form", &io::SeasonDay::form)
      .def_prop_ro("values", [](const io::SeasonDay& self) { return self.values; });
  module.def("parse_season_day", io::parse_season_day);
  nb::class_<io::Season>(module, "Season")
      .def_ro("year", &io::Season::year)
      .def_ro("new_year", &io::Season::new_year)
      .def_ro("start", &io::Season::start)
      .def_ro("last", &io::Season::last);

  module.def(
      "daily_values",
      [](const Executor& executor, const Array& readings, int axis, const Array& steps, Index fewest,
         std::string_view statistic, std::string_view unit) {
        const auto ends = steps.to_vector<Index>();
        std::vector<io::Readings> days;
        for (std::size_t i = 0; i + 1 < ends.size(); i += 2) days.push_back({ends[i], ends[i + 1]});
        return daily_values(executor, readings, axis, days, fewest, io::statistic_named(statistic),
                            crop::parse_unit(unit));
      },
      Work());
  module.def(
      "fill_gaps",
      [](const Executor& executor, const Array& temperature, int axis, Index most_days,
         std::string_view unit) {
        return io::fill_gaps(executor, temperature, axis, most_days, crop::parse_unit(unit));
      },
      Work());
}

const Bindings weather_bindings("weather", bind_weather);

}  // namespace
}  // namespace hotloop::python
