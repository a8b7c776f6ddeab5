#include <cmath>
#include <cstring>
#include <random>

#include "hotloop/weather/crop_outputs.hpp"
#include "support/executors.hpp"

namespace hotloop::io {
namespace {

// Two and a half years of (y, time, x) with some days absent, which counts how often each value is read.
struct CountedWeather {
  Array temperature;
  Array reads;
  Weather weather;

  explicit CountedWeather(const Shape& chunk) {
    TimeAxis time{Calendar::no_leap, {}};
    for (Index day = 40; day < 950; ++day) {
      if (day != 60 && (day < 600 || day > 603)) time.days.push_back(day);
    }
    weather.shape = {7, std::ssize(time.days), 11};
    std::vector<float> values(weather.shape.product());
    std::mt19937 random(values.size());
    for (float& value : values) value = std::uniform_real_distribution<float>(5, 30)(random);
    temperature = Array(std::move(values)).reshape(weather.shape);
    reads = Array::zeros(DType::int64, {});
    weather.chunk = chunk;
    weather.time_axis = 1;
    weather.time = time;
    weather.precision = DType::float32;
    weather.fields.resize(1);
    weather.fields[0].dtype = DType::float32;
    weather.fields[0].read = [this](const Box& box, const Array& /*buffer*/) {
      for (int axis = 0; axis < weather.chunk.size(); ++axis)
        EXPECT_EQ(box.start[axis] % weather.chunk[axis], 0);
      *reads.data<Index>() += box.size();
      return box.of(temperature);
    };
  }
};

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST(CropJob, AnyBlocksGiveTheResultsOfOne) {
  std::vector<double> starts(77);
  for (int cell = 0; cell < 77; ++cell) starts[cell] = 30 + 3 * cell;
  const crop::Options model{
      .model = crop::Model::staged, .latitude = 38.0, .start = Array(starts).reshape({7, 11})};
  const CountedWeather source({});
  const CropJob whole_job(source.weather, model);
  ASSERT_EQ(whole_job.block, source.weather.shape);
  CropCollector whole(whole_job, true, "");
  whole_job.run(Executor::host(), std::array<CropSink*, 1>{&whole}, true);
  EXPECT_EQ(whole.first_day(0, 0), crop::missing_day_first);   // It starts before the weather does.
  EXPECT_EQ(whole.first_day(10, 0), crop::missing_day_first);  // It starts on an absent day.
  EXPECT_GT(whole.first_day(11, 0), 63);
  EXPECT_TRUE(std::isnan(whole.final(11, 1)));
  EXPECT_GT(whole.final(76, 1), 0);  // It starts after that year's gap.

  for (const Executor& executor : testing::all_executors()) {
    for (const Shape& chunk : {Shape{}, Shape{7, 1, 11}, Shape{2, 1000, 3}, Shape{3, 100, 4}}) {
      const CountedWeather chunked(chunk);
      const CropJob job(chunked.weather, model, {.block_bytes = 3000});
      CropCollector pieces(job, true, "");
      job.run(executor, std::array<CropSink*, 1>{&pieces}, true);
      EXPECT_LE(*chunked.reads.data<Index>(), chunked.temperature.size());
      const auto agree = [&](double a, double b) {
        return same_number(a, b) || (executor.is_device() && std::abs(a - b) < 1e-4);
      };
      for (Index cell = 0; cell < 77; ++cell) {
        for (Index step = 0; step < job.weather.steps(); ++step)
          ASSERT_TRUE(agree(pieces.index(cell, step), whole.index(cell, step)));
        for (Index season = 0; season < 3; ++season) {
          ASSERT_TRUE(agree(pieces.final(cell, season), whole.final(cell, season)));
          ASSERT_EQ(pieces.first_day(cell, season), whole.first_day(cell, season));
        }
      }
    }
  }
}

TEST(CropJob, BlocksOfAHugeGridStaySmallInAnyChunking) {
  const Shape shape{14610, 585, 1386};
  for (const Shape& chunk : {Shape{}, Shape{1, 585, 1386}, Shape{14610, 4, 4}, Shape{14610, 1, 1},
                             Shape{61, 98, 231}, Shape{365, 585, 100}}) {
    const Shape block = plan_block(shape, chunk, 0, 1 << 20, 1 << 23);
    EXPECT_LE(block.product(), 1 << 23) << chunk;
    EXPECT_GE(block[0], 8) << chunk;
    EXPECT_GT(block.product(), 1 << 18) << chunk;
  }
  const Shape region = without_axis(plan_block({365, 100, 50}, {}, 0, 1 << 22, 1 << 22, 3), 0);
  EXPECT_GE(cut_into_grid(Box::whole({100, 50}), region, Order::c).size(), 3);
}

}  // namespace
}  // namespace hotloop::io
