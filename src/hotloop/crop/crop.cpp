#include "hotloop/crop/crop.hpp"

#include <cmath>

#include "hotloop/crop/detail/kernels.hpp"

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

// What the kernel reads once for each cell. Plain numbers travel to a GPU together, in one copy.
std::vector<Array> cell_values(const Executor& executor, DType precision, const Outputs& outputs,
                               const Options& options) {
  constexpr Index most_values = 11;
  static constexpr std::int32_t no_first_day = never_reached;
  const Array numbers = Array::zeros(precision, {most_values});
  std::vector<Array> arrays;
  arrays.reserve(most_values);
  const auto add = [&](const Array& given, double otherwise) {
    if (given && (given.rank() > 0 || given.memory() != Memory::host)) return arrays.push_back(given);
    const double number = !given ? otherwise : visit_dtype(given.dtype(), [&]<class T>(T) {
      return static_cast<double>(*given.data<const T>());
    });
    visit_precision(precision,
                    [&]<class T>(T) { numbers.data<T>()[arrays.size()] = static_cast<T>(number); });
    arrays.emplace_back();
  };
  const Cultivar& cultivar = options.cultivar;
  add(options.resume ? outputs.final : Array(), 0);
  arrays.push_back(options.resume && outputs.first_day ? outputs.first_day : Array(&no_first_day, Shape()));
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
  const Array together = numbers.to(executor.memory());
  for (Index i = 0; i < std::ssize(arrays); ++i) {
    if (!arrays[i]) arrays[i] = together.at(0, i);
  }
  return arrays;
}

// The kernel says only that something was out of range. This finds it, slowly.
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

  auto values = cell_values(executor, precision_of(temperature.dtype()), outputs, options);
  if (!detail::run_model(executor, temperature, std::move(values), outputs, options))
    explain_refusal(temperature, axis, options);
  refuse_likely_fahrenheit(temperature, options.unit);
}

}  // namespace hotloop::crop
