#include "hotloop/crop/detail/arguments.hpp"

#include <cmath>
#include <cstring>

namespace hotloop::crop::detail {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();
constexpr double usual_base = 10;

double usual_cutoff(Model model) { return model == Model::maize ? 30 : unlimited; }

// A call that resumes must not take its own first day for the start, since the end may have passed.
double usual_start(const Options& options) { return options.resume ? 0 : static_cast<double>(options.day); }

void check_output(const char* name, const Array& output, const Shape& shape, DType dtype) {
  if (!output) return;
  require(output.shape() == shape, name, " has shape ", output.shape(), "; expected ", shape);
  if (output.dtype() != dtype)
    fail(ErrorKind::wrong_type, name, " holds ", output.dtype(), "; expected ", dtype);
}

}  // namespace

Call::Call(std::span<const Array> mean_or_extremes, const Outputs& wanted, const Options& given)
    : temperatures(mean_or_extremes),
      outputs(wanted),
      options(given),
      precision(temperatures.front().dtype() == DType::float32 ? precision_of(temperatures.back().dtype())
                                                               : DType::float64),
      cells(temperatures.front().shape()) {
  for (const Array& temperature : temperatures) {
    require(temperature.rank() > 0, "the temperatures need an axis of days");
    if (temperature.dtype() == DType::boolean)
      fail(ErrorKind::wrong_type, "the temperatures are bool; expected numbers");
    require(temperature.shape() == cells, "the minimum has shape ", cells, " and the maximum ",
            temperature.shape());
  }
  require(temperatures.size() == 2 || !needs_extremes(options.model), "the ", model_name(options.model),
          " model needs the daily minimum and maximum");
  check_output("index", outputs.index, cells, precision);
  axis = normalize_axis(options.axis, cells.size());
  steps = cells[axis];
  cells.erase(axis);
  check_options(options, cells);
  check_output("final", outputs.final, cells, precision);
  Shape first_days = cells;
  if (!options.stages.empty()) first_days.insert(0, std::ssize(options.stages));
  check_output("first_day", outputs.first_day, first_days, DType::int32);
  require(!options.resume || static_cast<bool>(outputs.final),
          "to resume, the outputs must hold the final index so far");
  require(options.day >= 0 && options.day <= most_days - steps, "the days begin at ", options.day,
          " and are ", steps, "; expected them to lie from 0 to ", most_days);
  require(std::isnan(options.fill_value) || is_implausible(options.fill_value, options.unit),
          "the fill value ", options.fill_value, " could be a temperature");
}

std::vector<Array> Call::cell_values(Memory memory, Array& numbers) const {
  constexpr Index most_values = 12;
  constexpr std::size_t first_day = 1;
  const Index bytes = size_of(precision);
  const auto place_of = [&](std::size_t i) { return static_cast<std::byte*>(numbers.raw()) + i * bytes; };
  numbers = Array::zeros(precision, {most_values});
  std::vector<Array> arrays;
  arrays.reserve(most_values);
  const auto add = [&](const Array& given, double otherwise) {
    if (given && (given.rank() > 0 || given.memory() != Memory::host)) return arrays.push_back(given);
    const double number = given ? PerCell(given).first() : otherwise;
    visit_precision(precision,
                    [&]<class T>(T) { numbers.data<T>()[arrays.size()] = static_cast<T>(number); });
    arrays.emplace_back();
  };

  const Cultivar& cultivar = options.cultivar;
  const bool has_stages = !options.stages.empty();
  add(options.resume ? outputs.final : Array(), 0);
  arrays.push_back(options.resume && !has_stages ? outputs.first_day : Array());
  std::memcpy(place_of(first_day), &never_reached, sizeof(std::int32_t));
  add(options.start.values(), usual_start(options));
  add(options.end.values(), unlimited);
  // A cell looks up its first stage on its first day.
  add(options.threshold.values(), has_stages ? -unlimited : 1);
  if (counts_degree_days(options.model)) {
    add(options.base.values(), usual_base);
    add(options.cutoff.values(), usual_cutoff(options.model));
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
  numbers = numbers.to(memory);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i]) arrays[i] = Array(place_of(i), i == first_day ? DType::int32 : precision, {}, {}, memory);
  }
  return arrays;
}

void Call::explain_refusal() const {
  const auto by_cell = [&](const PerCell& parameter, double otherwise) {
    return (parameter ? parameter : otherwise).values().as(precision).broadcast_to(cells).to_vector<double>();
  };
  const auto g = by_cell(options.g, options.cultivar.g), latitudes = by_cell(options.latitude, 0);
  const auto bases = by_cell(options.base, usual_base);
  const auto cutoffs = by_cell(options.cutoff, usual_cutoff(options.model));
  const auto starts = by_cell(options.start, usual_start(options));
  const auto ends = by_cell(options.end, unlimited);
  for (std::size_t cell = 0; cell < g.size(); ++cell) {
    const double start = starts[cell], end = ends[cell];
    require(g[cell] != 0, "g is 0; expected the fewest days to heading");
    require(!(std::abs(latitudes[cell]) > 90), "latitude is ", latitudes[cell],
            "; expected degrees from -90 to 90");
    require(!(cutoffs[cell] <= bases[cell]), "cutoff is ", cutoffs[cell], "; expected more than the base, ",
            bases[cell]);
    require(!(start < 0 || start > std::floor(start)), "start is ", start,
            "; expected a whole number of days from 0");
    require(!(end > std::floor(end) || end < start), "end is ", end,
            "; expected a whole number of days from the start, ", start);
  }

  constexpr double rounding = 1e-4;  // The kernel converts to Celsius in its own precision.
  const double fill_value = Array::scalar(options.fill_value).as(precision).to_vector<double>()[0];
  for (Index step = 0; step < steps; ++step) {
    const auto day = static_cast<double>(options.day + step);
    for (const Array& temperature : temperatures) {
      const auto values = temperature.at(axis, step).to_vector<double>();
      for (std::size_t cell = 0; cell < values.size(); ++cell) {
        const double celsius = to_celsius(options.unit)(values[cell]);
        if (starts[cell] > day || ends[cell] < day || values[cell] == fill_value) continue;
        if (celsius < coldest_air(options.unit) - rounding ||
            celsius > hottest_air(options.unit) + rounding) {
          fail(ErrorKind::invalid_argument, "on day ", options.day + step, ", ",
               explain_implausible(values[cell], options.unit));
        }
      }
    }
  }
  fail(ErrorKind::invalid_argument, "a temperature is outside ", coldest_air(options.unit), " to ",
       hottest_air(options.unit), " Celsius; check its units");
}

}  // namespace hotloop::crop::detail
