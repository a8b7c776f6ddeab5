#include "brute_force.hpp"
#include "hotloop/core/random.hpp"
#include "reference.hpp"
#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

std::vector<double> circles_round(const Circle& circle, int count) {
  Random random(3);
  std::vector<double> circles;
  for (int i = 0; i < count; ++i) {
    circles.insert(circles.end(), {circle.xc + random.uniform(-25, 25), circle.yc + random.uniform(-15, 15),
                                   circle.radius + random.uniform(-15, 10)});
  }
  return circles;
}

TEST(SlopeMethods, AgreeWithThePlainReference) {
  for (const Executor& executor : all_executors()) {
    for (const Method method : all_methods) {
      for (const Circle& circle : {Circle{29, 22, 25}, Circle{23, 14, 14.5}, Circle{36, 20, 15}}) {
        if (method == Method::morgenstern_price) continue;  // The table of slices checks that.
        SCOPED_TRACE(concat(name_of(method), " at ", circle.xc));
        const Section section = with_circle(busy_slope(), circle);
        const Result result = analyze(executor, section, {.method = method});
        const double expected =
            reference_factor(section, circle, result.entry.x, result.exit.x, method, 2000);
        EXPECT_NEAR(result.factor_of_safety / expected, 1, 1e-3);
        // More slices than a thread keeps, so that each pass cuts them again.
        EXPECT_NEAR(factor_of(section, {.method = method, .slices = 2000}) / expected, 1, 4e-4);
      }
    }
  }
}

TEST(SlopeMethods, AgreeWithThePlainReferenceOnRandomSections) {
  for (std::uint64_t seed = 0; seed < random_sections / 3; ++seed) {
    const Section section = random_section(seed);
    const Method method = seed % 2 == 0 ? Method::bishop : Method::janbu_simplified;
    const Result result = on_circles(Executor(), section, {.method = method, .min_depth = 1});
    EXPECT_NEAR(result.factor_of_safety,
                reference_factor(section, result.circle, result.entry.x, result.exit.x, method),
                3e-3 * std::max(result.factor_of_safety, 0.3))
        << "seed " << seed;
  }
}

// Under a plane, the mass is a circular segment: its moment is (2/3) gamma (R sin(half angle))^3 sin(beta).
TEST(SlopeMethods, UndrainedSegmentHasItsClosedForm) {
  const Section section{
      .ground = {{-40, -30}, {40, 30}}, .layers = {{20, 30, 0}}, .circle = Circle{-4.8, 6.4, 10}};
  const double exact = 30 * 100 * 2 * std::acos(0.8) / (2.0 / 3 * 20 * 216 * 0.6);
  for (const Method method : {Method::ordinary, Method::bishop, Method::spencer}) {
    EXPECT_NEAR(factor_of(section, {.method = method}) / exact, 1, 3e-4) << name_of(method);
    EXPECT_NEAR(factor_of(section, {.method = method, .slices = 5000}) / exact, 1, 1e-7) << name_of(method);
  }
}

TEST(SlopeMethods, DrownedSlopeIsADryOneOfBuoyantWeight) {
  for (const double level : {10.0, 500.0}) {
    for (const double cohesion : {0.0, 6.0}) {
      Section drowned = uniform_slope(cohesion > 0 ? 80 : 25, {20, cohesion, 32});
      drowned.piezometric_line = {{0, level}, {100, level}};
      drowned.water_unit_weight = 10;
      const Section dry = uniform_slope(cohesion > 0 ? 80 : 25, {10, cohesion, 32});
      for (const Method method :
           {Method::bishop, Method::janbu_simplified, Method::ordinary_effective_weight}) {
        EXPECT_NEAR(factor_of(drowned, {.method = method}) / factor_of(dry, {.method = method}), 1, 2e-3)
            << name_of(method) << " under " << level << " with cohesion " << cohesion;
      }
    }
  }
}

TEST(SlopeMethods, FactorIsContinuousAsACircleSinksThroughLayers) {
  constexpr int count = 40'000;
  std::vector<double> circles;
  for (int i = 0; i < count; ++i) circles.insert(circles.end(), {29, 22, 22.5 + 4.0 * i / count});
  std::vector<double> factors(count);
  factors_of_safety(Executor(), busy_slope(), Array(circles.data(), {count, 3}), factors);
  for (int i = 1; i < count; ++i) ASSERT_NEAR(factors[i], factors[i - 1], 1e-3) << i;
}

TEST(SlopeMethods, ACircleHasTheSameBitsAloneAndAmongOthers) {
  constexpr int count = 301;
  const std::vector<double> circles = circles_round({30, 22, 24}, count);
  for (const Executor& executor : all_executors()) {
    for (const Method method :
         {Method::ordinary, Method::janbu_corrected, Method::spencer, Method::morgenstern_price}) {
      const Section section = method == Method::morgenstern_price ? equipped_slope() : busy_slope();
      std::vector<double> factors(count);
      const Counts counts = factors_of_safety(executor, section, Array(circles.data(), {count, 3}), factors,
                                              {.method = method});
      EXPECT_EQ(counts.valid,
                std::ranges::count_if(factors, [](double factor) { return !std::isnan(factor); }));
      EXPECT_THAT(counts.valid, ::testing::AllOf(::testing::Gt(50), ::testing::Lt(count)));
      for (Index i = 0; i < count; ++i) {
        std::vector<double> alone(1);
        factors_of_safety(executor, section, Array(&circles[3 * i], {1, 3}), alone, {.method = method});
        ASSERT_THAT(alone[0], ::testing::NanSensitiveDoubleNear(factors[i], 0))
            << name_of(method) << " " << i;
      }
    }
  }
}

TEST(SlopeMethods, TakesStridedEmptyAndSenselessCircles) {
  const std::vector<double> by_column{29, NAN, 29, 29, 22, 22, HUGE_VAL, 22, 25, 25, 25, -25};
  std::vector<double> factors(4);
  const Array circles = Array(by_column.data(), {3, 4}).transposed();
  EXPECT_EQ(factors_of_safety(Executor(), busy_slope(), circles, factors).valid, 1);
  EXPECT_EQ(factors[0], factor_of(with_circle(busy_slope(), {29, 22, 25})));
  EXPECT_TRUE(std::isnan(factors[1]) && std::isnan(factors[2]) && std::isnan(factors[3]));
  EXPECT_EQ(factors_of_safety(Executor(), busy_slope(), circles.slice(0, 0, 0), std::vector<double>{}).valid,
            0);
  EXPECT_THAT([&] { factors_of_safety(Executor(), busy_slope(), circles.transposed(), factors); },
              fails_with("(n, 3)"));
}

TEST(SlopeMethods, AMassEndsWhereItsCircleTouchesTheToe) {
  const Section section = uniform_slope(45, {20, 12, 25});
  const Result touching = analyze(Executor(), with_circle(section, {24, 20, std::hypot(6, 20)}));
  EXPECT_NEAR(touching.exit.x, 30, 1e-6);
  const Result beneath = analyze(Executor(), with_circle(section, {24, 20, std::hypot(6, 20) + 0.01}));
  EXPECT_NEAR(beneath.exit.x, 18, 0.05);
  EXPECT_GT(beneath.factor_of_safety, 1.2 * touching.factor_of_safety);
}

TEST(SlopeMethods, TheLeastSafeOfSeveralMassesCounts) {
  const Section valley{.ground = {{-30, 8}, {-6, 8}, {0, 0}, {4, 0}, {10, 9}, {40, 9}},
                       .layers = {{20, 15, 25}},
                       .circle = Circle{2, 14, 13}};
  const Result result = analyze(Executor(), valley);
  EXPECT_GT(result.exit.x, 4);
  EXPECT_THAT(result.warnings, ::testing::ElementsAre(::testing::HasSubstr("more than once")));
  EXPECT_NEAR(factor_of(mirrored(valley)), result.factor_of_safety, 1e-12);
}

TEST(SlopeMethods, SaysWhyACircleHasNoFactor) {
  const auto analysis = [](const Circle& circle) {
    return [circle] { analyze(Executor(), with_circle(uniform_slope(45, {20, 12, 25}), circle)); };
  };
  EXPECT_THAT(analysis({30, 50, 10}), fails_with("does not cut the ground"));
  EXPECT_THAT(analysis({35, 5, 10}), fails_with("does not come out"));
  EXPECT_THAT(analysis({10, 60, 65}), fails_with("does not come out"));
  EXPECT_THAT(analysis({70, 15, 10}), fails_with("nothing drives"));
  const Section steep = with_circle(uniform_slope(80, {20, 40, 2}), {31, 10, 10.5});
  EXPECT_THAT([&] { factor_of(steep, {.method = Method::spencer}); }, fails_with("did not converge"));
}

TEST(SlopeMethods, ASteepExitThroughFrictionalSoilIsRejected) {
  Section section = with_circle(uniform_slope(30, {20, 0, 42}), {36, 11, 20});
  section.layers.push_back({16, 60, 0, {{0, -1}, {100, -1}}});
  EXPECT_THAT([&] { factor_of(section); }, fails_with("m_alpha"));
  const Result allowed = analyze(Executor(), section, {.min_m_alpha = 0});
  EXPECT_THAT(allowed.min_m_alpha, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(0.2)));
}

}  // namespace
}  // namespace hotloop::slope::testing
