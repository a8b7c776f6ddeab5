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

// `values` are those of crop::parameters(), in order.
crop::Options crop_options(std::string_view model, std::string_view cultivar, std::span<const Array> values,
                           int axis, std::string_view units, Index day) {
  crop::Options options{.model = crop::parse_model(model),
                        .cultivar = crop::find_cultivar(cultivar),
                        .axis = axis,
                        .unit = crop::parse_unit(units),
                        .day = day};
  for (std::size_t i = 0; i < values.size(); ++i) options.*crop::parameters()[i].member = values[i];
  return options;
}

// `given` may have an index to fill, and the final index and first day to go on from, which stay as they are.
crop::Outputs develop_crop(const Executor& executor, const Array& tmean, const Wanted& wanted,
                           const crop::Options& options, const crop::Outputs& given = {}) {
  const DType precision = crop::precision_of(tmean.dtype());
  const Memory memory = tmean.memory();
  Shape cells = tmean.shape();
  cells.erase(normalize_axis(options.axis, tmean.rank()));
  const auto by_cell = [&](DType dtype, const Array& earlier) {
    Array values = Array::empty(dtype, cells, memory);
    if (!options.resume) return values;
    require(earlier.shape() == cells, "after has cells of shape ", earlier.shape(), "; expected ", cells);
    values.assign(earlier);
    return values;
  };
  crop::Outputs outputs{given.index || !wanted[0] ? given.index : Array::empty_like(tmean, precision, memory),
                        wanted[1] || options.resume ? by_cell(precision, given.final) : Array(),
                        wanted[2] ? by_cell(DType::int32, given.first_day) : Array()};
  crop::develop(executor, tmean, outputs, options);
  return outputs;
}

auto develop_any(const Executor& executor, const Array& tmean, const std::vector<Array>& values,
                 const Wanted& wanted, std::string_view model, std::string_view cultivar, int axis,
                 std::string_view units, Index day, const Array& out, const Array& earlier_final,
                 const Array& earlier_first_day) {
  crop::Options options = crop_options(model, cultivar, values, axis, units, day);
  options.resume = static_cast<bool>(earlier_final);
  const auto [index, final, first_day] =
      develop_crop(executor, tmean, wanted, options, {out, earlier_final, earlier_first_day});
  return std::tuple(index, final, first_day);
}

// The fields of a Development, or None if an argument needs the general path.
nb::object develop_plain(nb::handle temperatures, const nb::tuple& parameters, const Wanted& wanted,
                         std::string_view model, std::string_view cultivar, nb::handle time_axis,
                         std::string_view units, Index day) {
  Array tmean;
  int axis = 0;
  if (!borrow_plain(temperatures, tmean) || !nb::try_cast(time_axis, axis) || axis < -tmean.rank() ||
      axis >= tmean.rank())
    return nb::none();
  std::vector<Array> values(parameters.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const nb::handle value = parameters[i];
    if (!value.is_none() && !borrow_plain(value, values[i])) return nb::none();
  }
  const auto [index, final, first_day] = on_host(tmean.size() <= 1024, [&](const Executor& executor) {
    return develop_crop(executor, tmean, wanted, crop_options(model, cultivar, values, axis, units, day));
  });
  return nb::make_tuple(index, to_array_or_scalar(final), to_array_or_scalar(first_day), nb::none(),
                        day + tmean.extent(normalize_axis(axis, tmean.rank())));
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
  module.def("develop", develop_any, Work());
  module.def("develop_plain", develop_plain, "tmean"_a.none(), "parameters"_a, "wanted"_a, "model"_a,
             "cultivar"_a, "axis"_a, "units"_a, "day"_a);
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
