#include <cstring>
#include <numeric>
#include <random>

#include "crop/reference.hpp"
#include "support/executors.hpp"

namespace hotloop::crop {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();
constexpr std::array all_models{Model::logistic, Model::staged, Model::degree_days};

Outputs outputs_for(const Array& temperature, int axis = 0) {
  Shape cells = temperature.shape();
  cells.erase(axis);
  const DType precision = precision_of(temperature.dtype());
  return {Array::empty(precision, temperature.shape()), Array::empty(precision, cells),
          Array::empty(DType::int32, cells)};
}

Outputs developed(const Array& temperature, const Options& options,
                  const Executor& executor = Executor::host()) {
  Outputs outputs = outputs_for(temperature, options.axis);
  develop(executor, temperature, outputs, options);
  return outputs;
}

bool same_bits(const Array& a, const Array& b) {
  return a.shape() == b.shape() && std::memcmp(a.contiguous().raw(), b.contiguous().raw(), a.bytes()) == 0;
}

// Days by cells, with a few missing days and every parameter different in every cell.
struct Field {
  Array temperature;
  Options options;
  std::vector<reference::Cell> cells;

  Field(Model model, DType dtype, Index days, Index count) : options{.model = model}, cells(count) {
    std::mt19937 random(static_cast<unsigned>(days * 1000 + count));
    const auto between = [&](double low, double high) {
      return static_cast<float>(std::uniform_real_distribution(low, high)(random));
    };
    std::vector<double> values(days * count);
    for (double& value : values) value = random() % 2000 == 0 ? no_value : between(-5, 38);
    temperature = Array(std::move(values)).reshape({days, count}).as(dtype);
    for (auto& cell : cells) {
      cell = {model,
              {"", between(40, 70), between(0.2, 0.5), between(15, 20), between(0.4, 0.6), between(15, 17),
               between(0, 0.4)},
              between(-90, 90),
              between(5, 12),
              static_cast<int>(random() % 60),
              model == Model::degree_days ? between(500, 3500) : between(0.5, 3),
              between(25, 40)};
      cell.end = cell.start + static_cast<int>(random() % 800);
    }
    const auto of_cells = [&](auto value) {
      std::vector<double> all;
      all.reserve(cells.size());
      for (const auto& cell : cells) all.push_back(value(cell));
      return Array(std::move(all));
    };
    options.start = of_cells([](auto& c) { return c.start; }).as(DType::int64);
    options.end = of_cells([](auto& c) { return c.end; });
    options.threshold = of_cells([](auto& c) { return c.threshold; });
    if (model == Model::degree_days) {
      options.base = of_cells([](auto& c) { return c.base; });
      options.cutoff = of_cells([](auto& c) { return c.cutoff; });
      return;
    }
    options.g = of_cells([](auto& c) { return c.cultivar.g; });
    options.a = of_cells([](auto& c) { return c.cultivar.a; });
    options.th = of_cells([](auto& c) { return c.cultivar.th; });
    if (model == Model::logistic) return;
    options.b = of_cells([](auto& c) { return c.cultivar.b; });
    options.lc = of_cells([](auto& c) { return c.cultivar.lc; });
    options.dvi_star = of_cells([](auto& c) { return c.cultivar.dvi_star; });
    options.latitude = of_cells([](auto& c) { return c.latitude; });
  }
};

TEST(CropReference, GivesValuesWorkedByHand) {
  EXPECT_DOUBLE_EQ(reference::rate({}, 17.8, 0, 0), 0.5 / 51.3);
  EXPECT_DOUBLE_EQ(reference::rate({.model = Model::staged}, 16.4, 1.5, 0), (1 - std::exp(-0.71)) / 30.7);
  EXPECT_NEAR(reference::day_length(0, 80), 12.11, 0.01);
  EXPECT_NEAR(reference::day_length(51.5, 171), 16.64, 0.05);  // London at midsummer
  EXPECT_EQ(reference::day_length(80, 171), 24);
}

void expect_reference(const Executor& executor, const Field& field, double tolerance) {
  const Outputs outputs = developed(field.temperature, field.options, executor);
  const auto finals = outputs.final.to_vector<double>();
  const auto first_days = outputs.first_day.to_vector<int>();
  for (Index cell = 0; cell < std::ssize(field.cells); ++cell) {
    const auto expected =
        reference::develop(field.cells[cell], field.temperature.at(1, cell).to_vector<double>());
    const auto index = outputs.index.at(1, cell).to_vector<double>();
    for (std::size_t day = 0; day < index.size(); ++day) {
      const double wanted = expected.index[day];
      if (std::isnan(wanted) && std::isnan(index[day])) continue;
      ASSERT_NEAR(index[day], wanted, tolerance * std::max(wanted, 1.0))
          << "cell " << cell << ", day " << day;
    }
    EXPECT_THAT(finals[cell],
                ::testing::NanSensitiveDoubleNear(expected.final, tolerance * std::fmax(expected.final, 1)));
    EXPECT_EQ(first_days[cell], expected.first_day) << "cell " << cell;
  }
}

TEST(Crop, MatchesTheReference) {
  for (const Executor& executor : testing::all_executors()) {
    for (const Model model : all_models) {
      for (const auto& [days, cells] : {std::pair{365, 203}, {400, 1}, {1, 70}, {0, 5}, {5, 0}}) {
        SCOPED_TRACE(concat(model_name(model), ", ", days, " x ", cells));
        expect_reference(executor, Field(model, DType::float64, days, cells), 1e-12);
        expect_reference(executor, Field(model, DType::float32, days, cells), 1e-5);
      }
    }
  }
}

TEST(Crop, BitsDependOnNeitherLayoutNorThreadsNorOutputs) {
  for (const Model model : all_models) {
    Field field(model, DType::float32, 200, 597);
    const Outputs plain = developed(field.temperature, field.options);
    EXPECT_TRUE(same_bits(plain.index, developed(field.temperature, field.options, Executor::host(1)).index));

    const Array first_day = Array::empty(DType::int32, {597});
    develop(Executor::host(), field.temperature, {.first_day = first_day}, field.options);
    EXPECT_TRUE(same_bits(plain.first_day, first_day));

    // The rates of a few stations are found before the scan.
    for (Index begin = 0, end = 1; end < 300; begin = std::exchange(end, end + 1 + end / 7 % 6)) {
      Options of_stations = field.options;
      for (const Parameter& parameter : parameters()) {
        PerCell& values = of_stations.*parameter.member;
        if (values) values = values.values().slice(0, begin, end);
      }
      const Outputs stations = developed(field.temperature.slice(1, begin, end), of_stations);
      EXPECT_TRUE(same_bits(plain.index.slice(1, begin, end), stations.index) &&
                  same_bits(plain.final.slice(0, begin, end), stations.final) &&
                  same_bits(plain.first_day.slice(0, begin, end), stations.first_day))
          << "stations " << begin << " to " << end;
    }

    field.options.axis = 1;
    const Outputs time_last = developed(field.temperature.transposed().copy(), field.options);
    EXPECT_TRUE(same_bits(plain.index, time_last.index.transposed()));
    EXPECT_TRUE(same_bits(plain.first_day, time_last.first_day));
  }
}

TEST(Crop, ResumesWithTheBitsOfOneCall) {
  for (const Executor& executor : testing::all_executors()) {
    for (const auto& [model, cells] : {std::pair{Model::logistic, 130},
                                       {Model::logistic, 1},
                                       {Model::staged, 130},
                                       {Model::degree_days, 130},
                                       {Model::degree_days, 2}}) {
      Field field(model, DType::float32, 365, cells);
      const Outputs whole = developed(field.temperature, field.options, executor);
      const Outputs pieces = outputs_for(field.temperature);
      for (const auto& [begin, end] : {std::pair{0, 1}, {1, 33}, {33, 33}, {33, 200}, {200, 365}}) {
        field.options.day = begin;
        field.options.resume = begin > 0;
        develop(executor, field.temperature.slice(0, begin, end),
                {pieces.index.slice(0, begin, end), pieces.final, pieces.first_day}, field.options);
      }
      EXPECT_TRUE(same_bits(whole.index, pieces.index) && same_bits(whole.final, pieces.final) &&
                  same_bits(whole.first_day, pieces.first_day));
    }
  }
}

TEST(Crop, EachStageHasTheDayOfACallOfItsOwn) {
  for (const Executor& executor : testing::all_executors()) {
    for (const auto& [model, cells] :
         {std::pair{Model::staged, 70}, {Model::logistic, 2}, {Model::logistic, 130}}) {
      Field field(model, DType::float32, 300, cells);
      const std::vector<PerCell> stages{2.0, field.options.threshold, 0.0, 0.5, 0.5001, no_value, 1e9};
      // Time lies between two axes of cells, and the days come in two blocks.
      const Array days = field.temperature.broadcast_to({3, 300, cells});
      const Outputs outputs{
          {}, Array::empty(DType::float32, {3, cells}), Array::empty(DType::int32, {7, 3, cells})};
      Options options = field.options;
      options.threshold = {};
      options.stages = stages;
      options.axis = 1;
      for (const auto& [begin, end] : {std::pair{0, 100}, {100, 300}}) {
        options.day = begin;
        options.resume = begin > 0;
        develop(executor, days.slice(1, begin, end), outputs, options);
      }
      for (Index stage = 0; stage < std::ssize(stages); ++stage) {
        field.options.threshold = stages[stage];
        const Array alone = developed(field.temperature, field.options, executor).first_day;
        EXPECT_TRUE(same_bits(outputs.first_day.at(0, stage), alone.broadcast_to({3, cells}))) << stage;
      }
    }
  }
}

// The mean over a day of a sine curve between the two levels, by the midpoint rule.
double integrated_sine(double low, double high, double base, double cutoff) {
  constexpr int points = 4000;
  double sum = 0;
  for (int i = 0; i < points; ++i) {
    const double t = (low + high) / 2 + (high - low) / 2 * std::cos(std::numbers::pi * (i + 0.5) / points);
    sum += std::clamp(t, base, cutoff) - base;
  }
  return sum / points;
}

TEST(Crop, CountsDegreeDaysFromTheExtremes) {
  std::vector<double> low{10, 5, 30, 12, 15}, high{10, 35, 30, 28, 5};
  std::mt19937 random(low.size());
  while (low.size() < 80) {
    low.push_back(std::uniform_real_distribution(-5.0, 33.0)(random));
    high.push_back(low.back() + std::uniform_real_distribution(0.0, 25.0)(random));
  }
  for (const Executor& executor : testing::all_executors()) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      // As one day of many cells, and as the days of one.
      const auto rates = [&](const Options& options, int axis = 0) {
        const Array index = Array::empty(dtype, {1, 80});
        Options along = options;
        along.axis = axis;
        along.unit = Unit::celsius;
        develop_from_extremes(executor, Array(low).as(dtype).reshape({1, 80}),
                              Array(high).as(dtype).reshape({1, 80}), {index}, along);
        return index.to_vector<double>();
      };
      const auto maize = rates({.model = Model::maize}), mean = rates({.model = Model::degree_days});
      const auto sine = rates({.model = Model::single_sine, .cutoff = 30.0});
      const auto uncut = rates({.model = Model::single_sine});
      for (std::size_t i = 0; i < low.size(); ++i) {
        EXPECT_NEAR(maize[i], (std::clamp(low[i], 10.0, 30.0) + std::clamp(high[i], 10.0, 30.0)) / 2 - 10,
                    1e-5);
        EXPECT_NEAR(mean[i], std::max((low[i] + high[i]) / 2 - 10, 0.0), 1e-5);
        EXPECT_NEAR(sine[i], integrated_sine(low[i], high[i], 10, 30), 1e-5) << low[i] << " to " << high[i];
        EXPECT_NEAR(uncut[i], integrated_sine(low[i], high[i], 10, 99), 1e-5);
      }
      EXPECT_NEAR(rates({.model = Model::single_sine, .cutoff = 30.0}, 1).back(),
                  std::reduce(sine.begin(), sine.end()), 1e-3);
    }
  }
}

TEST(Crop, RefusesFahrenheitWhereverItLiesAndHoweverSparse) {
  for (const Executor& executor : testing::all_executors()) {
    const Array days = Array::scalar(no_value).broadcast_to({100, 100}).copy();
    days.slice(1, 40, 42).assign(Array::scalar(55.0));
    EXPECT_THAT([&] { developed(days.to(executor.memory()), {}, executor); },
                fails_with("with --units or units="));
  }
  // Degree days that replace the temperatures are not taken for them.
  const Array days = Array::scalar(11.0).broadcast_to({70, 9}).copy();
  EXPECT_NO_THROW(develop(Executor::host(), days, {days}, {.model = Model::degree_days}));
}

TEST(Crop, OnlyMissingDaysFromTheStartOnMatter) {
  const Array days =
      Array(std::vector{no_value, 14.0, 16.0, no_value, 20.0}).with_new_axis(1).broadcast_to({5, 5});
  const Outputs outputs = developed(days, {.model = Model::degree_days,
                                           .start = std::vector{0.0, 1.0, 1.0, 4.0, no_value},
                                           .threshold = std::vector{1, 10, 11, 11, 1}});
  EXPECT_THAT(outputs.first_day.to_vector<int>(),
              ElementsAre(missing_day_first, 2, missing_day_first, never_reached, missing_day_first));
  const auto nan = ::testing::IsNan();
  EXPECT_THAT(outputs.index.at(1, 1).to_vector<double>(), ElementsAre(0, 4, 10, nan, nan));
  EXPECT_THAT(outputs.final.to_vector<double>(), ElementsAre(nan, nan, nan, 10, nan));
}

TEST(Crop, ACellThatStartsBeforeTheFirstDayLacksDays) {
  const Array days = Array::scalar(20.0).broadcast_to({3, 2});
  const Outputs outputs =
      developed(days, {.model = Model::degree_days, .start = std::vector{99, 100}, .day = 100});
  EXPECT_THAT(outputs.first_day.to_vector<int>(), ElementsAre(missing_day_first, 100));
}

TEST(Crop, ConvertsUnitsAndNeverTakesOneForAnother) {
  for (const Executor& executor : testing::all_executors()) {
    const auto final_of = [&](double value, Unit unit) {
      const Array days = std::vector{value, value};
      return developed(days, {.model = Model::degree_days, .unit = unit}, executor)
          .final.to_vector<double>()[0];
    };
    EXPECT_NEAR(final_of(298.15, Unit::kelvin), 30, 1e-12);
    EXPECT_NEAR(final_of(77, Unit::fahrenheit), 30, 1e-12);
    EXPECT_THAT([&] { final_of(288, Unit::celsius); },
                fails_with("288 Celsius is no air temperature; if the data is in kelvin"));
    EXPECT_THAT([&] { final_of(77, Unit::celsius); }, fails_with("in Fahrenheit"));
    EXPECT_THAT([&] { final_of(15, Unit::kelvin); }, fails_with("in Celsius"));
    EXPECT_THAT([&] { final_of(-9999, Unit::celsius); }, fails_with("mark it as missing"));
    EXPECT_THAT([&] { final_of(INFINITY, Unit::celsius); }, fails_with("inf Celsius"));
  }
}

TEST(Crop, FindsOneBadValueAmongMany) {
  const Array days = Array::scalar(20.0F).broadcast_to({50, 1001}).copy();
  days.at(0, 37).at(0, 1000).assign(Array::scalar(-99.9));
  EXPECT_THAT([&] { developed(days, {}); }, fails_with("on day 37, -99.9 Celsius"));
  EXPECT_NO_THROW(developed(days, {.start = 38}));
  const auto first_days = developed(days, {.fill_value = -99.9}).first_day.to_vector<int>();
  EXPECT_THAT(std::vector(first_days.end() - 2, first_days.end()),
              ElementsAre(never_reached, missing_day_first));
  EXPECT_THAT([&] { developed(days, {.fill_value = -9999}); }, fails_with("-99.9 Celsius"));
  EXPECT_THAT([&] { developed(days, {.fill_value = 0}); }, fails_with("could be a temperature"));
}

TEST(Crop, KnowsTheSpellingsOfUnits) {
  for (const char* text : {"degC", "°C", "degrees_Celsius", "Deg C", "celsius", "degree_C", "℃"})
    EXPECT_EQ(find_unit(text), Unit::celsius) << text;
  for (const char* text : {"K", "degK", "Kelvin", "degrees K"})
    EXPECT_EQ(find_unit(text), Unit::kelvin) << text;
  for (const char* text : {"degF", "°F", "degrees_Fahrenheit"})
    EXPECT_EQ(find_unit(text), Unit::fahrenheit) << text;
  for (const char* text : {"", "degrees", "0.1 degC", "K/day", "mm"}) EXPECT_FALSE(find_unit(text)) << text;
}

TEST(Crop, RefusesBadArguments) {
  const Array days = Array::scalar(20.0).broadcast_to({4, 3});
  const auto with = [&](const Options& options) { return [&days, options] { developed(days, options); }; };
  EXPECT_THAT(with({.g = 0.0}), fails_with("g is 0"));
  EXPECT_THAT(with({.g = std::vector{50.0, 60.0}}), fails_with("g has shape (2,)"));
  EXPECT_THAT(with({.base = 5.0}), fails_with("the logistic model has no parameter base"));
  EXPECT_THAT(with({.model = Model::staged}), fails_with("needs a latitude"));
  EXPECT_THAT(with({.model = Model::staged, .latitude = 135.0}), fails_with("latitude is 135"));
  EXPECT_THAT(with({.start = -1.0}), fails_with("start is -1"));
  EXPECT_THAT(with({.start = 3.0, .end = 2.0}), fails_with("end is 2"));
  EXPECT_THAT(with({.model = Model::maize}), fails_with("needs the daily minimum and maximum"));
  EXPECT_THAT(with({.model = Model::degree_days, .cutoff = 5.0}), fails_with("cutoff is 5"));
  EXPECT_THAT(with({.model = Model::degree_days, .cutoff = 86.0}), fails_with("are in Celsius"));
  EXPECT_THAT(with({.start = 0.5}), fails_with("start is 0.5"));
  EXPECT_THAT([&] { develop(Executor::host(), days, {.final = Array::empty(DType::float64, {4})}); },
              fails_with("final has shape (4,)"));
  EXPECT_THAT([&] { develop(Executor::host(), days, {}, {.resume = true}); }, fails_with("to resume"));
  EXPECT_THAT([] { find_cultivar("Basmati"); }, fails_with("Koshihikari, Nipponbare"));
  EXPECT_EQ(find_cultivar("ir36").g, 65.6);
}

}  // namespace
}  // namespace hotloop::crop
