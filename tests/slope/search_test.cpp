#include "brute_force.hpp"
#include "hotloop/io/section_file.hpp"
#include "reference.hpp"
#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

// HOTLOOP_SLOPE_SECTIONS=1000 makes this a thorough check of a change to the search.
TEST(SlopeSearch, BruteForceFindsNothingLower) {
  const char* wanted = std::getenv("HOTLOOP_SLOPE_SECTIONS");
  const std::uint64_t sections = wanted != nullptr ? std::stoull(wanted) : random_sections;
  std::uint64_t matched = 0;
  for (std::uint64_t seed = 0; seed < sections; ++seed) {
    const Section section = random_section(seed);
    const Options options{
        .method = std::array{Method::bishop, Method::ordinary_effective_weight, Method::janbu_simplified}.at(
            seed % 3)};
    const double searched = factor_of(section, options);
    const double lowest = brute_force(section, options, 8000).factor;
    const double tolerance = 2e-3 * std::max(lowest, 0.5);
    EXPECT_LT(searched, lowest + tolerance) << "seed " << seed;
    matched += lowest < searched + 5 * tolerance ? 1 : 0;
  }
  EXPECT_GE(matched, sections * 3 / 4) << "the brute force is too weak to show anything";
}

TEST(SlopeSearch, BruteForceFindsNothingLowerOnSurveyedGround) {
  for (std::uint64_t seed = 0; seed < random_sections / 3; ++seed) {
    const Section section = densely_surveyed(random_section(seed), seed % 2 == 0 ? 0.01 : 0.2);
    const double lowest = brute_force(section, {}, 3000).factor;
    EXPECT_LT(factor_of(section), lowest + 2e-3 * std::max(lowest, 0.5)) << "seed " << seed;
  }
}

// Each bound is from a search with many times the effort; brute force misses most of them.
TEST(SlopeSearch, FindsNarrowMinima) {
  EXPECT_LT(factor_of(random_section(89)), 0.3073) << "beside a wider one";
  EXPECT_LT(factor_of(random_section(420)), 0.2485) << "at the edge of a load";
  const Options spencer{.method = Method::spencer};
  EXPECT_LT(factor_of(random_section(199), spencer), 1.141) << "on the edge of the circles with a solution";
  EXPECT_LT(factor_of(random_section(763), spencer), 1.82) << "at the end of a crease";
}

TEST(SlopeSearch, BruteForceFindsNothingLowerBySpencer) {
  for (const Section& section : {busy_slope(), io::read_section("apps/examples/levee.json")}) {
    const Options spencer{.method = Method::spencer};
    EXPECT_NEAR(factor_of(section, spencer) / brute_force(section, spencer, 3000).factor, 1, 2e-3);
  }
}

// These known circles lie on islands and slivers among others without a solution.
TEST(SlopeSearch, SpencerFindsMinimaAmongUnsolvedCircles) {
  for (const Executor& executor : all_executors()) {
    for (const auto& [seed, known] : {std::pair(1394, 0.63069), {1850, 1.05188}, {5355, 0.24050}}) {
      const Result result = on_circles(executor, random_section(seed), {.method = Method::spencer});
      EXPECT_LT(result.factor_of_safety, 1.003 * known) << "seed " << seed;
    }
  }
}

// No theta settles on these thin slides, as any balances them.
TEST(SlopeSearch, SpencerGivesTheInfiniteSlopeOnSteepSand) {
  for (const double degrees : {60, 75, 87}) {
    Section section = uniform_slope(degrees, {20, 0, 40});
    section.seismic_kh = 0.02;
    const double tan = tan_deg(degrees);
    const double exact = tan_deg(40) * (1 - section.seismic_kh * tan) / (tan + section.seismic_kh);
    EXPECT_NEAR(factor_of(section, {.method = Method::spencer}) / exact, 1, 5e-3) << degrees;
  }
  const Result shaken = on_circles(Executor(), random_section(12322), {.method = Method::spencer});
  EXPECT_NEAR(shaken.factor_of_safety / shaken.bishop_factor, 1, 1e-3);
}

// Spencer's own survey misses this minimum by a factor of 11.
TEST(SlopeSearch, SpencerSetsOutFromBishopsMinima) {
  const Options spencer{.method = Method::spencer};
  EXPECT_LT(factor_of(random_section(1266), spencer), 0.04);
}

TEST(SlopeSearch, SpencerPassesOverRootsNextToAPole) {
  const Section section = random_section(462);
  const Result result = on_circles(Executor(), section, {.method = Method::spencer});
  EXPECT_EQ(result.bishop_factor, factor_of(section));
  EXPECT_NEAR(result.factor_of_safety, result.bishop_factor, 0.01);
}

// This section has lower roots with a pole in the outer half of the last slice, where no slice's middle sees
// it.
TEST(SlopeSearch, SpencersDivisorIsPositiveUpToTheExit) {
  const Section section = random_section(828);
  const Result found = on_circles(Executor(), section, {.method = Method::spencer});
  const double alpha = std::asin((found.circle.xc - found.exit.x) / found.circle.radius);
  const double angle = alpha - found.interslice_angle_deg * std::numbers::pi / 180;
  const double friction = tan_deg(section.layers[0].friction_angle_deg) / found.factor_of_safety;
  EXPECT_GT(std::cos(angle) + std::sin(angle) * friction, -1e-6);
}

// Taylor's stability numbers c / (F gamma H) for undrained slopes: toe circles, then an unlimited depth.
TEST(SlopeSearch, GivesTaylorsStabilityNumbers) {
  for (const Executor& executor : all_executors()) {
    for (const auto& [degrees, number] : {std::pair{89.999, 0.261}, {75, 0.219}, {60, 0.191}}) {
      const Result result = on_circles(executor, uniform_slope(degrees, {20, 50, 0}));
      EXPECT_NEAR(50 / (result.factor_of_safety * 200), number, 6e-4) << degrees;
      EXPECT_NEAR(result.exit.x, 30, 1e-6);
    }
  }
  const Result deep =
      on_circles(Executor(), {.ground = {{-300, 0}, {0, 0}, {20, 10}, {320, 10}}, .layers = {{20, 50, 0}}});
  EXPECT_NEAR(50 / (deep.factor_of_safety * 200), 0.181, 6e-4);
}

// The critical circle under a strip on clay fails at 5.52 c, whatever the strip's width.
TEST(SlopeSearch, GivesTheBearingCapacityOfAStripOnLevelClay) {
  const Section section{
      .ground = {{0, 0}, {500, 0}}, .layers = {{18, 20, 0}}, .strip_loads = {{311, 313, 100}}};
  EXPECT_NEAR(factor_of(section), 5.52 * 20 / 100, 2e-3);
}

TEST(SlopeSearch, SoilWithoutCohesionSlidesAsAnInfiniteSlope) {
  Section section = uniform_slope(25, {20, 0, 35});
  for (const Method method : all_methods) {
    const Result result = on_circles(Executor(), section, {.method = method});
    EXPECT_NEAR(result.factor_of_safety / (tan_deg(35) / tan_deg(25)), 1, 2e-3) << name_of(method);
    EXPECT_THAT(result.warnings, Contains(HasSubstr("min_depth")));
  }
  section.ru = 0.2;
  section.seismic_kh = 0.1;
  const double t = tan_deg(25);
  EXPECT_NEAR(factor_of(section), (1 - 0.1 * t - 0.2 * (1 + t * t)) * tan_deg(35) / (t + 0.1), 1e-3);
}

TEST(SlopeSearch, KeepsToAMinimumDepth) {
  const Section section = uniform_slope(25, {20, 0, 35});
  double shallower = factor_of(section);
  for (const double depth : {0.5, 2.0, 6.0, 15.0}) {
    const Result result = on_circles(Executor(), section, {.min_depth = depth});
    EXPECT_NEAR(result.depth, depth, 1e-3 * depth);
    EXPECT_GT(result.factor_of_safety, std::exchange(shallower, result.factor_of_safety));
  }
  EXPECT_NEAR(factor_of(busy_slope(), {.min_depth = 0.5}), factor_of(busy_slope()), 1e-4);
  EXPECT_THAT([&] { factor_of(section, {.min_depth = 21}); }, fails_with("no circle fits min_depth"));
}

TEST(SlopeSearch, KeepsToEntryAndExitRanges) {
  const Section levee = io::read_section("apps/examples/levee.json");
  for (const auto& [entry, exit] :
       {std::pair{Range{30, 40}, Range{0, 20}}, {{30, 40}, {45, 76}}, {{36, 36}, {58, 58}}}) {
    const Result result = on_circles(Executor(), levee, {.entry = entry, .exit = exit});
    EXPECT_NEAR(result.entry.x, (entry.from + entry.to) / 2, (entry.to - entry.from) / 2 + 1e-9);
    EXPECT_NEAR(result.exit.x, (exit.from + exit.to) / 2, (exit.to - exit.from) / 2 + 1e-9);
  }
  const double either_side =
      std::min(factor_of(levee, {.exit = Range{0, 35}}), factor_of(levee, {.exit = Range{35, 76}}));
  EXPECT_NEAR(either_side, factor_of(levee), 1e-4);
  EXPECT_THAT(
      [&] {
        factor_of(levee, {.entry = Range{80, 90}});
      },
      fails_with("entry from 80 to 90 lies off the ground"));
}

TEST(SlopeSearch, FindsAThinWeakLayerUnderLongFlatGround) {
  Section section{
      .ground = {{-5000, 0}, {0, 0}, {20, 10}, {7000, 10}}, .base_elevation = -40, .layers = {{20, 25, 30}}};
  const double without = factor_of(section);
  section.layers.push_back({18, 0, 3, {{-5000, -2}, {7000, -2}}});
  section.layers.push_back({22, 200, 40, {{-5000, -2.2}, {7000, -2.2}}});
  const Result result = on_circles(Executor(), section);
  EXPECT_LT(result.factor_of_safety, 0.95 * without);
  EXPECT_NEAR(result.circle.yc - result.circle.radius, -2.2, 1e-6);
}

TEST(SlopeSearch, MirrorImagesAndSurveyCoordinatesChangeNothing) {
  for (const Method method : {Method::bishop, Method::janbu_corrected}) {
    const Result result = on_circles(Executor(), busy_slope(), {.method = method});
    const Result image = on_circles(Executor(), mirrored(busy_slope()), {.method = method});
    EXPECT_EQ(image.factor_of_safety, result.factor_of_safety);
    EXPECT_EQ(image.exit.x, -result.exit.x);
  }
  // A slope that faces the other way within its section takes the other branch of the equations.
  Section facing_right = mirrored(busy_slope());
  facing_right.ground.insert(facing_right.ground.begin(), {{-4000, -1}, {-2000, 13}});
  facing_right.piezometric_line.insert(facing_right.piezometric_line.begin(), {-4000, -1});
  for (const int i : {1, 2})
    facing_right.layers[i].top.insert(facing_right.layers[i].top.begin(), {-4000, -2.0 * i});
  for (const Method method : all_methods) {
    const Options options{.method = method, .exit = Range{-80, 0}};
    EXPECT_NEAR(factor_of(facing_right, options), factor_of(busy_slope(), {.method = method}), 1e-4)
        << name_of(method);
  }
  Section far_away = uniform_slope(40, {20, 10, 25});
  for (Point& point : far_away.ground) point = {point.x + 5e6, point.y + 2e3};
  far_away.base_elevation = 2e3 - 10;
  EXPECT_NEAR(factor_of(far_away), factor_of(uniform_slope(40, {20, 10, 25})), 1e-5);
}

TEST(SlopeSearch, TheCriticalCircleGivesItsFactorBack) {
  for (std::uint64_t seed = 100; seed < 100 + random_sections; ++seed) {
    Section section = random_section(seed);
    const Result found = on_circles(Executor(), section);
    section.circle = found.circle;
    EXPECT_NEAR(factor_of(section), found.factor_of_safety, 1e-5) << "seed " << seed;
  }
}

TEST(SlopeSearch, CountsRejectedCirclesAndWarns) {
  Section section = uniform_slope(30, {20, 0, 42});
  section.layers.push_back({16, 12, 0, {{0, -1}, {100, -1}}});
  const Result result = on_circles(Executor(), section);
  EXPECT_GT(result.circles.low_m_alpha, 0);
  EXPECT_GE(result.min_m_alpha, 0.2 - 1e-9);

  const Result steep = on_circles(Executor(), uniform_slope(85, {20, 20, 30}), {.method = Method::spencer});
  EXPECT_GT(steep.circles.not_converged, 0);
  EXPECT_THAT(steep.warnings, Contains(HasSubstr("bishop finds a lower factor")));
  Section narrow = uniform_slope(30, {20, 40, 0});
  narrow.ground.front().x = 27;
  EXPECT_THAT(on_circles(Executor(), narrow).warnings, Contains(HasSubstr("an end of the section")));
  EXPECT_THAT(on_circles(Executor(), busy_slope()).warnings, ::testing::IsEmpty());
  EXPECT_THAT(
      [] {
        factor_of({.ground = {{0, 0}, {50, 0}}, .layers = {{20, 5, 30}}});
      },
      fails_with("level and unloaded"));
}

TEST(SlopeSearch, HasTheSameBitsOnAnyNumberOfThreads) {
  for (const auto& [section, method] :
       {std::pair(busy_slope(), Method::bishop), std::pair(random_section(1394), Method::spencer)}) {
    const Result one = on_circles(Executor::host(1), section, {.method = method});
    const Result all = on_circles(Executor::host(), section, {.method = method});
    EXPECT_EQ(one.factor_of_safety, all.factor_of_safety);
    EXPECT_EQ(one.circle.xc, all.circle.xc);
    EXPECT_EQ(one.circles.valid, all.circles.valid);
  }
}

}  // namespace
}  // namespace hotloop::slope::testing
