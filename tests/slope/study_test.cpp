#include "hotloop/io/slope_results.hpp"
#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

Study sweep_of(const Section& section, const std::vector<Axis>& axes, const Executor& executor = Executor()) {
  return analyze_trials(executor, section, grid_trials(axes), {.circles_only = true});
}

TEST(SlopeStudy, EachPointOfASweepIsItsOwnAnalysis) {
  const std::vector<Axis> axes{
      {"layers[2].cohesion", {5, 60}}, {"strip_loads[0].x_from", {45, 41}}, {"seismic_kh", {0, 0.1, 0.15}}};
  for (const Executor& executor : all_executors()) {
    for (const std::optional<Circle>& circle : {std::optional<Circle>{}, {{29, 22, 25}}}) {
      Section section = busy_slope();
      section.circle = circle;
      const Study study = sweep_of(section, axes, executor);
      ASSERT_EQ(study.slips.size(), 12);
      Counts counts;
      for (std::size_t i = 0; i < 12; ++i) {
        section.layers[2].cohesion = axes[0].values[i / 6];
        section.strip_loads[0].x_from = axes[1].values[i / 3 % 2];
        section.seismic_kh = axes[2].values[i % 3];
        const Result alone = on_circles(executor, section);
        EXPECT_EQ(study.slips[i].factor_of_safety, alone.factor_of_safety) << i;
        EXPECT_EQ(study.slips[i].circle.radius, alone.circle.radius) << i;
        counts += alone.circles;
      }
      EXPECT_EQ(study.circles.valid, counts.valid);
    }
  }
}

TEST(SlopeStudy, TrialsSearchBothKindsAsSingleAnalysesDo) {
  Section section = seamed_slope();
  const Trials trials{{"layers[1].cohesion"}, {0, 45}};
  const Study study = analyze_trials(Executor(), section, trials);
  EXPECT_EQ(study.slips[1].shape, SlipShape::circle);
  EXPECT_EQ(reliability_of(study.slips).failures, 1);
  const Result alone = analyze(Executor::host(1), section);
  EXPECT_EQ(study.slips[0].factor_of_safety, alone.factor_of_safety);
  EXPECT_EQ(study.critical_polylines[0].size(), alone.surface.size());

  section.surface = alone.surface;
  const Study fixed = analyze_trials(Executor(), section, trials);
  EXPECT_NEAR(fixed.slips[0].factor_of_safety, alone.factor_of_safety, 1e-6);
  section.layers[1].cohesion = 45;
  EXPECT_EQ(fixed.slips[1].factor_of_safety, factor_of(section));
}

TEST(SlopeStudy, EveryParameterMovesTheFactorTheRightWay) {
  const Section section = with_circle(equipped_slope(), {29, 22, 25});
  const std::vector<Axis> safer{{"layers[*].cohesion", {10, 11}},
                                {"layers[1].friction_angle_deg", {20, 21}},
                                {"layers[0].unit_weight", {19, 18}},
                                {"strip_loads[*].pressure", {20, 10}},
                                {"strip_loads[0].x_to", {50, 46}},
                                {"seismic_kh", {0.1, 0}},
                                {"water_unit_weight", {10, 9}},
                                {"piezometric_rise", {0, -5}},
                                {"strip_loads[0].pressure_to", {60, 20}},
                                {"line_loads[0].vertical", {90, 10}},
                                {"horizontal", {-25, 25}},
                                {"line_loads[0].x", {42, 25}},
                                {"reinforcement[*].capacity", {10, 50}},
                                {"tension_crack.water_depth", {2, 1}}};
  for (const Axis& axis : safer) {
    const std::vector<double> factors = sweep_of(section, {axis}).factors();
    EXPECT_GT(factors[1], factors[0]) << axis.parameter;
  }
  const std::vector<double> by_ru = sweep_of(uniform_slope(30, {20, 5, 30}), {{"ru", {0.3, 0}}}).factors();
  EXPECT_GT(by_ru[1], by_ru[0]);
}

TEST(SlopeStudy, RefusesBadParametersBeforeAnyWork) {
  const auto sweep = [](const std::vector<Axis>& axes) { return [axes] { sweep_of(busy_slope(), axes); }; };
  EXPECT_THAT(sweep({{"cohesion", {1}}}), fails_with("which of the 3 layers"));
  EXPECT_THAT(sweep({{"layers[3].cohesion", {1}}}), fails_with("layers[0].cohesion to layers[2].cohesion"));
  EXPECT_THAT(sweep({{"phi", {1}}}), fails_with("unknown parameter 'phi'"));
  EXPECT_THAT(sweep({{"layers[1].cohesion", {1}}, {"layers[*].cohesion", {1}}}), fails_with("varied twice"));
  EXPECT_THAT(sweep({{"layers[1].cohesion", {1, -1, 2}}}), fails_with("layers[1].cohesion is -1"));
  EXPECT_THAT(sweep({{"layers[1].cohesion", {1, NAN, 2}}}), fails_with("layers[1].cohesion is nan"));
  EXPECT_THAT(sweep({{"layers[0].friction_angle_deg", {80, 90}}}), fails_with("friction_angle_deg is 90"));
  EXPECT_THAT(sweep({{"strip_loads[0].x_from", {45, 50}}}), fails_with("x_to is 50"));
  EXPECT_THAT(sweep({}), fails_with("no parameter"));
  EXPECT_TRUE(sweep_of(busy_slope(), {{"seismic_kh", {}}}).slips.empty());
}

// Undrained, the factor is proportional to the cohesion, so the probability of failure is known exactly.
TEST(SlopeStudy, MonteCarloHasTheExactProbabilityWithinItsStandardError) {
  Section section = uniform_slope(45, {20, 45, 0});
  Options options{.circles_only = true};
  fix_critical_circle(Executor(), section, options);
  const double limit = 45 / factor_of(section);
  const double log_sd = std::sqrt(std::log(1 + 0.04));
  const auto below = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
  const std::vector<std::pair<RandomVariable, double>> cases{
      {{"cohesion", Distribution::normal, 45, 9}, below((limit - 45) / 9)},
      {{"cohesion", Distribution::lognormal, 45, 9}, below(std::log(limit / 45) / log_sd + log_sd / 2)},
      {{"cohesion", Distribution::uniform, 20, 70}, (limit - 20) / 50}};
  for (const auto& [variable, exact] : cases) {
    const Reliability result =
        reliability_of(analyze_trials(Executor(), section, random_trials({&variable, 1}, 20'000, 1)).slips);
    EXPECT_NEAR(result.probability_of_failure, exact, 3.5 * result.standard_error);
    EXPECT_NEAR(result.standard_error, std::sqrt(exact * (1 - exact) / 20'000), 1e-4);
    EXPECT_NEAR(result.mean, 45 / limit, 0.01);
  }
}

TEST(SlopeStudy, DrawsFollowTheSeedAndKeepTheWeakestSoils) {
  const std::vector<RandomVariable> variables{{"cohesion", Distribution::normal, 2, 2},
                                              {"ru", Distribution::uniform, 0, 0.3}};
  const Trials trials = random_trials(variables, 20'000, 5);
  EXPECT_EQ(trials.rows(0, 100).values, random_trials(variables, 100, 5).values);
  EXPECT_NE(trials.rows(0, 100).values, random_trials(variables, 100, 6).values);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(trials.values, 0.0)) / 20'000, 0.1587, 0.01);
  EXPECT_THAT(
      [] {
        random_trials(std::vector<RandomVariable>{{"cohesion", Distribution::normal, 2, -1}}, 10);
      },
      fails_with("standard deviation of -1"));
  EXPECT_THAT(
      [] {
        random_trials(std::vector<RandomVariable>{{"cohesion", Distribution::uniform, -2, 1}}, 10);
      },
      fails_with("outside the range"));
}

TEST(SlopeStudy, TrialsWithoutAFactorCountAsFailures) {
  Section section = uniform_slope(30, {20, 0, 42});
  section.layers.push_back({16, 12, 0, {{0, -1}, {100, -1}}});
  section.circle = Circle{36, 11, 20};
  const Study study = sweep_of(section, {{"layers[1].cohesion", {12, 200}}});
  EXPECT_EQ(study.slips[0].status, Status::low_m_alpha);
  EXPECT_EQ(study.circles.low_m_alpha, 1);
  EXPECT_THAT(study.warnings, ::testing::ElementsAre(::testing::HasSubstr("1 of 2 trials")));
  const Reliability reliability = reliability_of(study.slips);
  EXPECT_EQ(reliability.unresolved, 1);
  EXPECT_EQ(reliability.probability_of_failure, 0.5);
}

TEST(SlopeStudy, SpencersUnsolvedCirclesAreNotTakenAsSafe) {
  Section section = uniform_slope(85, {20, 20, 30});
  const Options spencer{.method = Method::spencer, .circles_only = true};
  const std::vector<Axis> axes{{"cohesion", {10, 28, 60}}};
  const std::vector<double> bishop = sweep_of(section, axes).factors();
  const Study study = analyze_trials(Executor(), section, grid_trials(axes), spencer);
  for (std::size_t i = 0; i < bishop.size(); ++i) EXPECT_EQ(study.slips[i].bishop_factor, bishop[i]);
  EXPECT_THAT(study.warnings,
              ::testing::Contains(::testing::HasSubstr("in 3 of 3 trials bishop finds a lower")));
  const Reliability reliability = reliability_of(study.slips);
  EXPECT_EQ(reliability.unresolved, 1);
  EXPECT_EQ(reliability.failures, 2);

  Options options = spencer;
  EXPECT_THAT(fix_critical_circle(Executor(), section, options),
              ::testing::Contains(::testing::HasSubstr("bishop finds a lower")));
}

TEST(SlopeStudy, TrialsWarnAsSingleAnalysesDo) {
  EXPECT_THAT(
      sweep_of(uniform_slope(25, {20, 0, 35}), {{"cohesion", {0, 10}}}).warnings,
      ::testing::ElementsAre(::testing::HasSubstr("in 1 of 2 trials the critical slide is very shallow")));
}

TEST(SlopeStudy, NamesEveryMethodThatGoverns) {
  Study study;
  for (const Method method : {Method::janbu_sheared, Method::bishop, Method::spencer, Method::bishop})
    study.slips.push_back({.method = method});
  EXPECT_EQ(io::method_of(study), "bishop+spencer+janbu_sheared");
}

}  // namespace
}  // namespace hotloop::slope::testing
