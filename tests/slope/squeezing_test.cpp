#include "brute_force.hpp"
#include "hotloop/core/random.hpp"
#include "reference.hpp"
#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Options by_squeezing{.method = Method::squeezing};

/// Stiff clay, with a soft seam that comes out of the face.
Section undermined(double degrees = 60, double roof = 2.8, double thickness = 0.8) {
  Section section = uniform_slope(degrees, {20, 70, 0});
  section.layers.push_back({18, 2, 5, {{0, roof}, {100, roof}}});
  section.layers.push_back({20, 70, 0, {{0, roof - thickness}, {100, roof - thickness}}});
  return section;
}

// A cliff with 7 of cover on 1 of seam, both undrained. The back goes `lean` in for each unit up.
TEST(SlopeSqueezing, ABlockAtItsFactorIsInBalanceByHand) {
  for (const auto& [run, lean] : {std::pair{3.0, 1.0}, {6, 0.4}, {9, 1e-4}}) {
    const Section cliff{
        .ground = {{-20, 0}, {0, 0}, {0, 10}, {60, 10}},
        .layers = {{20, 60, 0}, {20, 10, 0, {{-20, 3}, {60, 3}}}, {20, 60, 0, {{-20, 2}, {60, 2}}}},
        .surface = {{0, 2}, {1e-3, 2}, {run, 2}, {run + lean, 3}, {run + 8 * lean, 10}}};
    const double sin = 1 / std::hypot(1.0, lean);
    const double cos = lean * sin;
    const double length = 7 / sin;
    const double middle = run + 4.5 * lean;
    for (const Executor& executor : all_executors()) {
      const double factor = analyze(executor, cliff, {Method::squeezing, 400}).factor_of_safety;
      const double seam = 10 / factor;
      // The floor carries half of the seam, and Prandtl's 1.5 + 2 x / thickness times its strength.
      const double even = (20 * 7.5 - 1.5 * seam) * run;
      const double rising = seam * run * run;
      const double wedge = 20 * 32 * lean;
      const double on_heel = seam * (2 * run + 1.5 * cos * cos) / sin;
      const double shear = (even - rising + wedge) * sin - seam * run * cos - seam / sin;
      const double moment = even * (middle - run / 2) - rising * (middle - 2 * run / 3) +
                            wedge * (middle - run - 8 * lean / 3) + seam * run * 4.5 - on_heel * 4 / sin -
                            20 * sin * std::pow(length, 3) / 12;
      EXPECT_GT(moment, 0);
      EXPECT_NEAR(std::hypot(shear, moment / (0.55 * length)) / (60 * length / factor), 1, 2e-3) << run;
    }
  }
}

// Limit analysis gives 0.99, and the least safe slide about 1.5.
TEST(SlopeSqueezing, GovernsByDefault) {
  for (const Executor& executor : all_executors()) {
    const Result result = analyze(executor, undermined());
    EXPECT_EQ(result.method, Method::squeezing);
    EXPECT_NEAR(result.factor_of_safety, 0.99, 0.05);
    EXPECT_EQ(result.polyline_factor, result.factor_of_safety);
    EXPECT_EQ(result.circle_factor, on_circles(executor, undermined()).factor_of_safety);
    EXPECT_THAT(result.warnings, IsEmpty());
  }
}

TEST(SlopeSqueezing, ANamedMethodKeepsItsFactorAndWarns) {
  const double squeezed = analyze(Executor(), undermined()).factor_of_safety;
  for (const Method method : {Method::bishop, Method::spencer, Method::janbu_corrected}) {
    const Result named = analyze(Executor(), undermined(), {.method = method});
    EXPECT_GT(named.factor_of_safety, 1.2 * squeezed);
    EXPECT_NEAR(named.squeezing_factor, squeezed, 3e-3);
    EXPECT_THAT(named.warnings, Contains(HasSubstr("squeezed out")));
  }
}

TEST(SlopeSqueezing, LeavesThinSeamsAndGentleSlopesToTheUsualMethods) {
  for (const Section& section : {undermined(60, 2.8, 0.05), undermined(20), seamed_slope(), busy_slope()})
    EXPECT_TRUE(std::isnan(analyze(Executor(), section).squeezing_factor));
}

TEST(SlopeSqueezing, DoesNotDependOnHowTheSectionIsDrawn) {
  const double factor = analyze(Executor(), undermined()).factor_of_safety;
  Section split = undermined();
  for (const double y : {2.1, 2.3, 2.5, 2.7})
    split.layers.insert(split.layers.begin() + 2, {18, 2, 5, {{0, y}, {100, y}}});
  Section with_low_side_behind = undermined();
  with_low_side_behind.ground.insert(with_low_side_behind.ground.end() - 1, {60, 10});
  with_low_side_behind.ground.back().y = -1;
  for (const Section& section :
       {mirrored(undermined()), split, with_low_side_behind, densely_surveyed(undermined(), 0.01)})
    EXPECT_NEAR(analyze(Executor(), section).factor_of_safety, factor, 0.02);
  Section vertical = undermined(89.99);
  const double leaning = analyze(Executor(), vertical).factor_of_safety;
  vertical.ground[2].x = 30;
  EXPECT_NEAR(analyze(Executor(), vertical).factor_of_safety, leaning, 2e-3);
}

TEST(SlopeSqueezing, UnderStillWaterOnlyTheBuoyantWeightCounts) {
  Section submerged = undermined();
  submerged.piezometric_line = {{0, 15}, {100, 15}};
  submerged.water_unit_weight = 10;
  Section buoyant = undermined();
  for (Layer& layer : buoyant.layers) layer.unit_weight -= 10;
  const Result dry = analyze(Executor(), buoyant);
  EXPECT_EQ(dry.method, Method::squeezing);
  EXPECT_NEAR(analyze(Executor(), submerged).factor_of_safety / dry.factor_of_safety, 1, 0.02);
}

TEST(SlopeSqueezing, ItsBlockCanBeGivenAgainAndItsSlicesBalance) {
  Section equipped = undermined(80, -0.2, 2);
  equipped.layers[0].cohesion = equipped.layers[2].cohesion = 120;
  equipped.piezometric_line = {{0, 1}, {30, 1}, {100, 5}};
  equipped.water_unit_weight = 9.81;
  equipped.seismic_kh = 0.05;
  equipped.line_loads = {{34, 50, -10}};
  equipped.reinforcement = {{{31, 5}, {60, 3}, 40, false}};
  equipped.tension_crack = {1, 0.5};
  for (const Section& section : {undermined(), equipped, mirrored(equipped)}) {
    const Result found = analyze(Executor(), section);
    ASSERT_EQ(found.method, Method::squeezing);
    EXPECT_NEAR(factor_of(with_surface(section, found.surface), by_squeezing), found.factor_of_safety, 1e-5);
    const std::vector<SliceRow> rows = slice_table(Executor(), section, found);
    EXPECT_NEAR(rows.back().interslice_normal, 0, 1e-6);
    EXPECT_NEAR(rows.back().interslice_shear, 0, 1e-6);
    // Bending takes some of the strength of the back, but the shear on it never exceeds that.
    double shear = 0;
    double strength = 0;
    for (const SliceRow& row : rows) {
      if (row.layer != 0 || row.alpha_deg < 30) continue;
      shear += row.shear;
      strength += row.cohesion * row.length / found.factor_of_safety;
    }
    EXPECT_GT(shear, 0);
    EXPECT_LT(shear, 1.001 * strength);
  }
}

// The factors are those of limit analysis.
TEST(SlopeSqueezing, FollowsALensAndBothFacesOfALevee) {
  const auto levee = [](double floor) {
    return Section{
        .ground = {{0, 0}, {30, 0}, {40, 10}, {44, 10}, {54, 0}, {80, 0}},
        .layers = {{20, 100, 0}, {18, 10, 0, {{0, 3}, {80, 3}}}, {20, 100, 0, {{0, floor}, {80, floor}}}}};
  };
  Section lens = uniform_slope(60.5, {20, 114, 0});
  lens.layers.push_back({18, 11, 0, {{0, 0.75}, {29, 0.75}, {37.5, -2.1}, {100, -2.1}}});
  lens.layers.push_back({20, 114, 0, {{0, -2.1}, {100, -2.1}}});
  for (const auto& [section, factor] : {std::pair{levee(1.5), 0.91}, {levee(2.5), 2.35}, {lens, 1.48}})
    EXPECT_NEAR(analyze(Executor(), section).factor_of_safety / factor, 0.98, 0.07) << factor;
}

TEST(SlopeSqueezing, MoreStrengthOrReinforcementNeverLowersTheFactor) {
  Section section = undermined(80, 3, 2);
  section.layers[1] = {18, 6, 13, section.layers[1].top};
  section.reinforcement = {{{30.7, 3.5}, {50, -1}, 0}};
  for (const bool active : {true, false}) {
    section.reinforcement[0].active = active;
    for (const Axis& axis : {Axis{"layers[0].cohesion", {40, 46, 52, 58, 64}},
                             Axis{"reinforcement[0].capacity", {0, 50, 200, 800}}}) {
      const std::vector<double> factors =
          analyze_trials(Executor(), section, grid_trials({&axis, 1})).factors();
      for (std::size_t i = 1; i < factors.size(); ++i)
        EXPECT_GT(factors[i], 0.997 * factors[i - 1]) << axis.parameter << i;
    }
  }
}

TEST(SlopeSqueezing, TheSearchKeepsToItsLimits) {
  const Result free = analyze(Executor(), undermined());
  const Result far_back = analyze(Executor(), undermined(), {.entry = Range{free.entry.x + 2, 90}});
  EXPECT_EQ(far_back.method, Method::squeezing);
  EXPECT_NEAR(far_back.entry.x, free.entry.x + 2, 0.2);
  EXPECT_GT(far_back.factor_of_safety, free.factor_of_safety);
  EXPECT_LE(analyze(Executor(), undermined(), {.exit = Range{0, 30}}).exit.x, 30);
  EXPECT_GE(analyze(Executor(), undermined(), {.min_depth = 9}).depth, 9);
}

TEST(SlopeSqueezing, NoBlockOfAGridIsLowerThanTheSearchs) {
  Random random(3);
  for (std::uint64_t i = 0; i < random_sections / 3; ++i) {
    const double degrees = random.uniform(55, 89);
    const double roof = random.uniform(2, 4);
    const double thickness = random.uniform(0.8, 1.8);
    Section section = undermined(degrees, roof, thickness);
    section.layers[0].cohesion = random.uniform(70, 120);
    section.layers[1].cohesion = random.uniform(2, 8);
    const double floor = roof - thickness;
    const double mouth = 30 + roof / tan_deg(degrees);
    double lowest = HUGE_VAL;
    for (int step = 0; step < 25; ++step) {
      for (const double lean : {0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0}) {
        const double heel = mouth + 2 * std::pow(1.1, step);
        if (heel + (10 - floor) * lean < section.ground[2].x) continue;
        const Polyline block{{30 + floor / tan_deg(degrees), floor},
                             {mouth, floor},
                             {heel, floor},
                             {heel + thickness * lean, roof},
                             {heel + (10 - floor) * lean, 10}};
        lowest = std::fmin(lowest, factor_of(with_surface(section, block), by_squeezing));
      }
    }
    const Result found = analyze(Executor(), section);
    EXPECT_LT(found.factor_of_safety, (found.method == Method::squeezing ? 1.005 : 1.06) * lowest) << i;
  }
}

TEST(SlopeSqueezing, EachTrialOfAStudyHasItsOwnStrengths) {
  const std::vector<Axis> axes{{"layers[1].cohesion", {2, 4, 70}}};
  const Study study = analyze_trials(Executor(), undermined(), grid_trials(axes));
  Section fixed = undermined();
  Options options;
  fix_critical_circle(Executor(), fixed, options);
  const Study on_one_block = analyze_trials(Executor(), fixed, grid_trials(axes), options);
  for (std::size_t i = 0; i < 3; ++i) {
    Section section = undermined();
    section.layers[1].cohesion = axes[0].values[i];
    EXPECT_EQ(study.slips[i].factor_of_safety, analyze(Executor(), section).factor_of_safety);
    EXPECT_EQ(study.slips[i].method == Method::squeezing, i < 2);
  }
  EXPECT_NEAR(on_one_block.slips[0].factor_of_safety, study.slips[0].factor_of_safety, 1e-6);
  EXPECT_GT(on_one_block.slips[1].factor_of_safety, study.slips[1].factor_of_safety);
}

TEST(SlopeSqueezing, RefusesWhatIsNoBlock) {
  const auto given = [](const Polyline& surface) {
    return [=] { analyze(Executor(), with_surface(undermined(), surface), by_squeezing); };
  };
  EXPECT_THAT(given({}), fails_with("only for a given surface"));
  EXPECT_THAT(given({{30, 0}, {40, 2}, {50, 10}}), fails_with("surface has 3 points"));
  EXPECT_THAT(given({{30, 0}, {32, -1}, {38, -1}, {39, 0}, {49, 10}}), fails_with("run along a seam"));
}

}  // namespace
}  // namespace hotloop::slope::testing
