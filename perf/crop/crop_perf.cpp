#include <random>

#include "../../tests/crop/reference.hpp"
#include "scalar_exp.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

constexpr Index season_days = 365;

Array uniform_array(const Shape& shape, float low, float high, DType dtype) {
  std::vector<float> values(shape.product());
  std::minstd_rand random(static_cast<unsigned>(100 * high));
  for (float& value : values) value = low + (high - low) * static_cast<float>(random()) * 0x1p-31F;
  return Array(std::move(values)).reshape(shape).as(dtype).to(executor().memory());
}

// A year on a number of cells, each with its own g, a and th.
struct CropWorkload {
  Array temperature;
  crop::Options options;
  crop::Outputs outputs;

  CropWorkload(crop::Model model, DType dtype, Index cells, int axis, bool daily)
      : options{.model = model, .axis = axis} {
    const Memory memory = executor().memory();
    temperature =
        uniform_array(axis == 0 ? Shape{season_days, cells} : Shape{cells, season_days}, 5, 30, dtype);
    if (model != crop::Model::degree_days) {
      options.g = uniform_array({cells}, 50, 80, dtype);
      options.a = uniform_array({cells}, 0.1F, 0.3F, dtype);
      options.th = uniform_array({cells}, 15, 20, dtype);
    }
    if (model == crop::Model::staged) options.latitude = 36.0;
    outputs = {daily ? Array::empty(dtype, temperature.shape(), memory) : Array(),
               Array::empty(dtype, {cells}, memory), Array::empty(DType::int32, {cells}, memory)};
  }

  [[nodiscard]] Work work() const {
    return {.items = temperature.size(),
            .bytes = temperature.bytes() + outputs.index.bytes(),
            .limit = outputs.index ? Limit::copy : Limit::read};
  }

  [[nodiscard]] bool last_cell_is_right() const {
    const Index last = outputs.final.size() - 1;
    const auto of_cell = [&](const Array& values) { return values.at(0, last).to_vector<double>()[0]; };
    crop::reference::Cell cell{.model = options.model, .latitude = 36};
    if (options.g) {
      cell.cultivar.g = of_cell(options.g.values());
      cell.cultivar.a = of_cell(options.a.values());
      cell.cultivar.th = of_cell(options.th.values());
    }
    const auto expected =
        crop::reference::develop(cell, temperature.at(1 - options.axis, last).to_vector<double>());
    const double final =
        of_cell(outputs.index ? outputs.index.at(options.axis, season_days - 1) : outputs.final);
    return std::abs(final / expected.index.back() - 1) < 1e-5 &&
           of_cell(outputs.first_day) == expected.first_day;
  }
};

void crop_develop(benchmark::State& state, crop::Model model, DType dtype, int axis = 0, bool daily = true) {
  const CropWorkload load(model, dtype, state.range(0), axis, daily);
  measure(state, load.work(),
          [&] { crop::develop(executor(), load.temperature, load.outputs, load.options); });
  check(state, load.last_cell_is_right(), "the result differs from the reference");
}

void crop_logistic(benchmark::State& state) { crop_develop(state, crop::Model::logistic, DType::float32); }
void crop_logistic_double(benchmark::State& state) {
  crop_develop(state, crop::Model::logistic, DType::float64);
}
void crop_logistic_time_last(benchmark::State& state) {
  crop_develop(state, crop::Model::logistic, DType::float32, 1);
}
void crop_logistic_double_time_last(benchmark::State& state) {
  crop_develop(state, crop::Model::logistic, DType::float64, 1);
}
void crop_logistic_dates_only(benchmark::State& state) {
  crop_develop(state, crop::Model::logistic, DType::float32, 0, false);
}
void crop_staged(benchmark::State& state) { crop_develop(state, crop::Model::staged, DType::float32); }
void crop_degree_days(benchmark::State& state) {
  crop_develop(state, crop::Model::degree_days, DType::float32);
}

void crop_logistic_scalar_exp(benchmark::State& state) {
  const CropWorkload load(crop::Model::logistic, DType::float32, state.range(0), 0, true);
  measure(state, load.work(),
          [&] { develop_with_scalar_exp(executor(), load.temperature, load.outputs, load.options); });
  check(state, load.last_cell_is_right(), "the result differs from the reference");
}

HOTLOOP_BENCHMARK(crop_logistic)->Arg(1)->Arg(10'000)->Arg(250'000)->Arg(250'001);
HOTLOOP_BENCHMARK(crop_logistic_scalar_exp)->Arg(10'000);
HOTLOOP_BENCHMARK(crop_logistic_double)->Arg(10'000);
HOTLOOP_BENCHMARK(crop_logistic_time_last)->Arg(10'000)->Arg(250'000);
HOTLOOP_BENCHMARK(crop_logistic_double_time_last)->Arg(10'000);
HOTLOOP_BENCHMARK(crop_logistic_dates_only)->Arg(250'000);
HOTLOOP_BENCHMARK(crop_staged)->Arg(10'000);
HOTLOOP_BENCHMARK(crop_degree_days)->Arg(10'000);

}  // namespace
}  // namespace hotloop::perf
