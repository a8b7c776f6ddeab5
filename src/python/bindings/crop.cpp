#include "hotloop/crop/crop.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "hotloop/weather/seasons.hpp"
#include "hotloop/weather/temperature_names.hpp"

namespace hotloop::python {
namespace {

// Whether the index, the final index and the first day are wanted.
using Wanted = std::array<bool, 3>;

// `values` are those of crop::parameters(), in order. The earlier results to go on from stay as they are.
auto develop_crop(const Executor& executor, const Array& tmean, const std::vector<Array>& values,
                  const Wanted& wanted, std::string_view model, std::string_view cultivar, int axis,
                  std::string_view units, Index day, const Array& out, const Array& earlier_final,
                  const Array& earlier_first_day) {
  const CallScope call(executor);
  crop::Options options{.model = crop::parse_model(model),
                        .cultivar = crop::find_cultivar(cultivar),
                        .axis = axis,
                        .unit = crop::parse_unit(units),
                        .day = day,
                        .resume = static_cast<bool>(earlier_final)};
  for (std::size_t i = 0; i < values.size(); ++i) options.*crop::parameters()[i].member = values[i];
  const DType precision = crop::precision_of(tmean.dtype());
  Shape cells = tmean.shape();
  cells.erase(normalize_axis(axis, tmean.rank()));
  const auto by_cell = [&](DType dtype, const Array& earlier) {
    Array result = Array::empty(dtype, cells, tmean.memory());
    if (!options.resume) return result;
    require(earlier.shape() == cells, "after has cells of shape ", earlier.shape(), "; expected ", cells);
    result.assign(earlier);
    return result;
  };
  const crop::Outputs outputs{out || !wanted[0] ? out : Array::empty_like(tmean, precision, tmean.memory()),
                              wanted[1] || options.resume ? by_cell(precision, earlier_final) : Array(),
                              wanted[2] ? by_cell(DType::int32, earlier_first_day) : Array()};
  crop::develop(executor, tmean, outputs, options);
  return std::tuple(outputs.index, outputs.final, outputs.first_day);
}

// The day number of each date, given as rows of year, month and day, and the seasons.
std::pair<Array, std::vector<io::Season>> seasons_of_dates(std::string_view calendar, const Array& dates,
                                                           const std::optional<std::string>& start_date,
                                                           std::optional<Index> start_day,
                                                           const std::string& end) {
  io::TimeAxis time{io::parse_calendar(calendar), {}};
  const auto parts = dates.to_vector<int>();
  for (std::size_t i = 0; i + 2 < parts.size(); i += 3) {
    time.days.push_back(day_number(time.calendar, {parts[i], parts[i + 1], parts[i + 2]}));
  }
  io::SeasonRule rule{.start_day = start_day, .end = io::parse_month_day(end)};
  if (start_date) rule.start_date = io::parse_month_day(*start_date);
  auto seasons = split_seasons(time, rule);
  return {std::move(time.days), std::move(seasons)};
}

using Attributes = std::map<std::string, std::string>;

std::vector<std::size_t> choose_variables(std::vector<std::pair<std::string, Attributes>> variables) {
  std::vector<io::Candidate> candidates;
  candidates.reserve(variables.size());
  for (auto& variable : variables) {
    const auto attribute = [&](const char* key) { return variable.second[key]; };
    candidates.push_back({variable.first, io::statistic_described(variable.first, attribute)});
  }
  return choose_temperatures(candidates, "the dataset", "pass the daily mean as a DataArray");
}

void bind_crop(nb::module_& module) {
  nb::list names;
  for (const auto& parameter : crop::parameters()) names.append(parameter.name);
  module.attr("parameters") = nb::tuple(names);
  nb::dict cultivars;
  for (const auto& [name, g, a, th, b, lc, dvi_star] : crop::cultivars) {
    cultivars[nb::cast(name)] = nb::make_tuple(g, a, th, b, lc, dvi_star);
  }
  module.attr("cultivars") = cultivars;

  nb::class_<io::Season>(module, "Season")
      .def_ro("year", &io::Season::year)
      .def_ro("new_year", &io::Season::new_year)
      .def_ro("start", &io::Season::start)
      .def_ro("last", &io::Season::last)
      .def_ro("begin_step", &io::Season::begin_step)
      .def_ro("end_step", &io::Season::end_step);
  module.def("develop", develop_crop, Work());
  module.def("seasons", seasons_of_dates);
  module.def("choose_variables", choose_variables);
  module.attr("plain_unit") = unit_name(crop::Unit::plain);
  module.attr("unstated_unit") = unit_name(crop::Unit::unstated);
  // The unit, and how many of it one step of the numbers is.
  module.def("units_of", [](std::string_view name, Attributes attributes) {
    const auto attribute = [&](const char* key) { return attributes[key]; };
    const auto [unit, step] = io::parse_stated_unit(io::units_described(name, attribute));
    return std::pair(unit_name(unit), step);
  });
  // The scale and offset to Celsius, and the range that air has there.
  module.def("unit_facts", [](std::string_view text) {
    const crop::Unit unit = crop::parse_unit(text);
    return nb::make_tuple(to_celsius(unit).scale, to_celsius(unit).offset, coldest_air(unit),
                          crop::hottest_air(unit));
  });
}

const Bindings crop_bindings("crop", bind_crop);

}  // namespace
}  // namespace hotloop::python
