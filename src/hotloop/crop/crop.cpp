#include "hotloop/crop/crop.hpp"

#include <cmath>
#include <cstring>

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/array/map.hpp"
#include "hotloop/array/scan.hpp"
#include "hotloop/crop/detail/development.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"

namespace hotloop::crop {
namespace {

void check_outputs(const Array& temperature, const Shape& cells, const Outputs& outputs, bool resume) {
  const auto check = [](const char* name, const Array& output, const Shape& shape, DType dtype) {
    if (!output) return;
    require(output.shape() == shape, name, " has shape ", output.shape(), "; expected ", shape);
    if (output.dtype() != dtype)
      fail(ErrorKind::wrong_type, name, " holds ", output.dtype(), "; expected ", dtype);
  };
  check("index", outputs.index, temperature.shape(), precision_of(temperature.dtype()));
  check("final", outputs.final, cells, precision_of(temperature.dtype()));
  check("first_day", outputs.first_day, cells, DType::int32);
  require(!resume || static_cast<bool>(outputs.final),
          "to resume, the outputs must hold the final index so far");
}

// Development::Cells. Plain numbers are gathered in one array, so that a GPU gets them in one copy.
template <class T>
Arrays cell_values(Memory memory, const Outputs& outputs, const Options& options) {
  constexpr Index most_values = 11;
  const Array numbers = Array::zeros(dtype_of<T>, Shape{most_values});
  Arrays arrays;
  arrays.reserve(most_values);
  const auto add = [&](const Array& given, double otherwise) {
    const bool is_number = !given || (given.rank() == 0 && given.memory() == Memory::host);
    if (is_number)
      numbers.data<T>()[arrays.size()] = static_cast<T>(given ? PerCell(given).first() : otherwise);
    arrays.push_back(is_number ? Array() : given);
  };
  const Cultivar& cultivar = options.cultivar;
  add(options.resume ? outputs.final : Array(), 0);
  arrays.push_back(options.resume ? outputs.first_day : Array());
  std::memcpy(numbers.data<T>() + 1, &never_reached, sizeof(std::int32_t));
  add(options.start.values(), static_cast<double>(options.day));
  add(options.threshold.values(), 1);
  if (options.model == Model::degree_days) {
    add(options.base.values(), 10);
  } else {
    add(options.g.values(), cultivar.g);
    add(options.a.values(), cultivar.a);
    add(options.th.values(), cultivar.th);
  }
  if (options.model == Model::staged) {
    add(options.b.values(), cultivar.b);
    add(options.lc.values(), cultivar.lc);
    add(options.dvi_star.values(), cultivar.dvi_star);
    add(options.latitude.values(), 0);
  }
  const Array sent = numbers.to(memory);
  for (Index i = 0; i < std::ssize(arrays); ++i) {
    if (!arrays[i])
      arrays[i] = {sent.data<T>() + i, i == 1 ? DType::int32 : dtype_of<T>, Shape(), Shape(), memory,
                   sent.owner()};
  }
  return arrays;
}

// Returns false if a value was out of range.
template <class T, class Exec, class Rate>
bool run_scan(const Exec& exec, const Rate& rate, const Array& temperature, int axis, const Outputs& outputs,
              const Options& options) {
  hotloop::detail::Flag refused;
  const detail::Thermometer<T> thermometer(options);
  ScanArrays arrays{cell_values<T>(memory_of<Exec>, outputs, options),
                    {temperature},
                    {outputs.index},
                    {outputs.final, outputs.first_day}};
  const detail::Development<T, Rate> development{
      rate, thermometer, options.day, options.resume ? 0 : options.day, refused.address_in(memory_of<Exec>)};
  const ScanOptions scan_options{.axis = axis, .label = "hotloop::crop::scan"};
  if constexpr (std::is_empty_v<Rate>) {
    // A scan is parallel only over cells. If they are too few to fill the lanes of a CPU or the threads of a
    // GPU, a map finds the rates of all days first, and leaves the scan just the additions.
    const Index few_cells = tuned<Exec>(4, exec.concurrency() / 4);
    if (temperature.size() <= std::min(few_cells * temperature.extent(axis), Index{1} << 26)) {
      Shape cells = temperature.shape();
      cells.erase(axis);
      Arrays inputs{temperature};
      for (const Array& values : std::span(arrays.cells).last(Rate::Parameters::size))
        inputs.push_back(values.rank() == 0 ? values : values.broadcast_to(cells).with_new_axis(axis));
      arrays.inputs = {Array::empty_like(temperature, dtype_of<T>, memory_of<Exec>)};
      map(exec, detail::DailyRates<T, Rate>{thermometer}, inputs, arrays.inputs, "hotloop::crop::rates");
      scan(exec, detail::DevelopmentFromRates<T, Rate>{development}, arrays, scan_options);
      return !refused.is_set();
    }
  }
  scan(exec, development, arrays, scan_options);
  return !refused.is_set();
}

template <class T, class Exec>
bool run_model(const Exec& exec, const Array& temperature, int axis, const Outputs& outputs,
               const Options& options) {
  const auto run = [&](const auto& rate) {
    return run_scan<T>(exec, rate, temperature, axis, outputs, options);
  };
  if (options.model == Model::logistic) return run(detail::Logistic<T>{});
  if (options.model == Model::degree_days) return run(detail::DegreeDays<T>{});
  std::vector<Sun<T>> suns;
  suns.reserve(temperature.extent(axis));
  for (Index step = 0; step < temperature.extent(axis); ++step)
    suns.push_back(Sun<T>::on(options.day + step));
  Workspace<Exec> memory(exec);
  return run(detail::Staged<T, Exec>{memory.send(suns)});
}

// The kernel reports only that something was out of range. This finds what it was, slowly.
[[noreturn]] void explain_refusal(const Array& temperature, int axis, const Options& options) {
  const auto values_of = [&](const PerCell& parameter) {
    return parameter ? parameter.values().as(precision_of(temperature.dtype())).to_vector<double>()
                     : std::vector<double>();
  };
  for (const double g : values_of(options.g ? options.g : options.cultivar.g)) {
    require(g != 0, "g is 0; expected the fewest days to heading");
  }
  for (const double latitude : values_of(options.latitude)) {
    require(!(std::abs(latitude) > 90), "latitude is ", latitude, "; expected degrees from -90 to 90");
  }
  for (const double start : values_of(options.start)) {
    require(!(start < 0 || start > std::floor(start)), "start is ", start,
            "; expected a whole number of days from 0");
  }

  constexpr double rounding = 1e-4;  // The kernel converts to Celsius in its own precision.
  const double fill_value = values_of(options.fill_value)[0];
  std::vector<double> starts;
  for (Index step = 0; step < temperature.extent(axis); ++step) {
    const Array of_day = temperature.at(axis, step);
    if (step == 0 && options.start)
      starts = options.start.values().broadcast_to(of_day.shape()).to_vector<double>();
    const auto values = of_day.to_vector<double>();
    for (std::size_t cell = 0; cell < values.size(); ++cell) {
      const double celsius = to_celsius(options.unit)(values[cell]);
      if (!starts.empty() && starts[cell] > static_cast<double>(options.day + step)) continue;
      if ((celsius < coldest_air(options.unit) - rounding ||
           celsius > hottest_air(options.unit) + rounding) &&
          values[cell] != fill_value) {
        fail(ErrorKind::invalid_argument, "on day ", options.day + step, ", ",
             explain_implausible(values[cell], options.unit));
      }
    }
  }
  fail(ErrorKind::invalid_argument, "a temperature is outside ", coldest_air(options.unit), " to ",
       hottest_air(options.unit), " Celsius; check its units");
}

}  // namespace

void develop(const Executor& executor, const Array& temperature, const Outputs& outputs,
             const Options& options) {
  const CallScope call(executor, "hotloop::crop::develop");
  require(temperature.rank() > 0, "the temperatures need an axis of days");
  if (temperature.dtype() == DType::boolean)
    fail(ErrorKind::wrong_type, "the temperatures are bool; expected numbers");
  const int axis = normalize_axis(options.axis, temperature.rank());
  Shape cells = temperature.shape();
  cells.erase(axis);
  check_options(options, cells);
  check_outputs(temperature, cells, outputs, options.resume);
  require(options.day >= 0 && options.day <= most_days - temperature.extent(axis), "the days begin at ",
          options.day, " and are ", temperature.extent(axis), "; expected them to lie from 0 to ", most_days);

  require(std::isnan(options.fill_value) || is_implausible(options.fill_value, options.unit),
          "the fill value ", options.fill_value, " could be a temperature");

  const bool accepted = visit(executor, [&](const auto& exec) {
    return visit_precision(temperature.dtype(), [&]<class T>(T) {
      return run_model<T>(exec, temperature, axis, outputs, options);
    });
  });
  if (!accepted) explain_refusal(temperature, axis, options);
  refuse_likely_fahrenheit(temperature, options.unit);
}

}  // namespace hotloop::crop
