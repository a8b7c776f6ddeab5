#include "brute_force.hpp"
#include "random_walk.hpp"
#include "reference.hpp"
#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::array polyline_methods{Method::janbu_simplified, Method::janbu_corrected, Method::spencer,
                                      Method::morgenstern_price};

TEST(SlopePolylines, ChordsGiveTheFactorOfTheirCircle) {
  for (const Executor& executor : all_executors()) {
    for (const Method method : polyline_methods) {
      for (const Circle& circle : {Circle{29, 22, 25}, Circle{32, 24, 35}}) {
        const Result arc =
            analyze(executor, with_circle(equipped_slope(), circle), {.method = method, .slices = 300});
        EXPECT_EQ(arc.shape, circle.radius > 33 ? SlipShape::cut_circle : SlipShape::circle);
        const Result chords =
            analyze(executor, with_surface(equipped_slope(), arc.surface), {.method = method});
        EXPECT_NEAR(chords.factor_of_safety / arc.factor_of_safety, 1, 1.5e-3) << name_of(method);
        EXPECT_NEAR(chords.entry.x, arc.entry.x, 1e-4);
      }
    }
  }
}

// The block of Hoek and Bray: a plane at 30 degrees under a vertical face, to a crack 4 deep.
TEST(SlopePolylines, ABlockOnAPlaneHasItsClosedForm) {
  Section section{
      .ground = {{-10, 0}, {0, 0}, {0, 10}, {40, 10}}, .layers = {{20, 12, 28}}, .water_unit_weight = 10};
  section.strip_loads = {{2, 8, 10, 40}};
  section.line_loads = {{0, 50, -20}};
  section.tension_crack = {4, 3};
  section.surface = {{0, 0}, {30, 30 * tan_deg(30)}};
  const double sin = 0.5;
  const double cos = std::sqrt(0.75);
  const double width = 6 / tan_deg(30);
  const double down = 20 * width * 7 + 6 * 25 + 50;
  const double out = 20 + 10 * 9 / 2.0;
  for (const bool active : {true, false}) {
    // One leaves through the plane and one through the crack. The third is too short to hold anything.
    section.reinforcement = {
        {{0, 3}, {20, 3}, 100, active}, {{20, 8}, {0, 8}, 60, active}, {{0, 5}, {6, 5}, 500, active}};
    double exact = 1;
    for (int pass = 0; pass < 100; ++pass) {
      const double push = out - 160 / (active ? 1 : exact);
      exact = (12 * width / cos + (down * cos - push * sin) * tan_deg(28)) / (down * sin + push * cos);
    }
    EXPECT_NEAR(factor_of(section, {.method = Method::janbu_sheared}), exact, 1e-5);
    for (const Method method : polyline_methods) {
      EXPECT_NEAR(factor_of(section, {.method = method}), exact, 1e-5) << name_of(method);
      EXPECT_NEAR(factor_of(mirrored(section), {.method = method}), exact, 1e-5) << name_of(method);
    }
  }
}

// Every slice and the whole mass must be in balance, whatever the solver did to find F.
void expect_equilibrium(const Section& section, Method method) {
  const Result result = analyze(Executor(), section, {.method = method});
  const bool has_centre = result.shape != SlipShape::polyline;
  const Point pole = has_centre ? Point{result.circle.xc, result.circle.yc} : Point{0, 40};
  const double way = result.exit.x < result.entry.x ? 1 : -1;
  const bool is_ordinary = method == Method::ordinary || method == Method::ordinary_effective_weight;
  double weight = 0;
  double width = 0;
  double moment = 0;
  SliceRow before;
  for (const SliceRow& row : slice_table(Executor(), section, result)) {
    const double sin = std::sin(row.alpha_deg * std::numbers::pi / 180);
    const double cos = std::cos(row.alpha_deg * std::numbers::pi / 180);
    const double normal = row.normal + row.pore_pressure * row.length;
    const double down = row.vertical - normal * cos - row.shear * sin;
    const double out = row.horizontal + normal * sin - row.shear * cos;
    EXPECT_TRUE(is_ordinary || std::abs(down + row.interslice_shear - before.interslice_shear) < 1e-8);
    EXPECT_TRUE(is_ordinary || std::abs(out + row.interslice_normal - before.interslice_normal) < 1e-8);
    moment += down * way * (row.x - pole.x) + out * (pole.y - row.y) - row.couple;
    weight += row.vertical;
    width += row.width;
    before = row;
  }
  EXPECT_NEAR(width, std::abs(result.entry.x - result.exit.x), 1e-4 * width);
  const bool is_janbu = name_of(method).starts_with("janbu");
  EXPECT_TRUE(is_janbu || std::abs(moment) < 1e-4 * weight * width) << moment;
  EXPECT_TRUE(is_ordinary || method == Method::bishop || std::abs(before.interslice_normal) < 1e-4 * weight)
      << before.interslice_normal;
}

TEST(SlopePolylines, TheTableOfSlicesIsInEquilibrium) {
  // The second faces right even in the kernels' frame, and so takes the other branch of the equations.
  Section facing_right = mirrored(equipped_slope());
  facing_right.ground.insert(facing_right.ground.begin(), {-90, -1});
  for (Polyline* line :
       {&facing_right.piezometric_line, &facing_right.layers[1].top, &facing_right.layers[2].top})
    line->insert(line->begin(), {-90, line->front().y});
  std::vector methods(all_methods.begin(), all_methods.end());
  methods.push_back(Method::janbu_sheared);
  for (const Method method : methods) {
    SCOPED_TRACE(name_of(method));
    std::vector<Section> given{with_circle(equipped_slope(), {29, 22, 25}),
                               with_circle(equipped_slope(), {32, 24, 35})};
    if (method == Method::janbu_sheared) given.clear();
    if (method == Method::janbu_sheared || std::ranges::count(polyline_methods, method) > 0)
      given.push_back(with_surface(equipped_slope(), {{14, 1}, {22, -3}, {38, -1}, {48, 7}, {53, 14}}));
    for (const Section& section : given) {
      Section image = facing_right;
      image.circle = mirrored(section).circle;
      image.surface = mirrored(section).surface;
      expect_equilibrium(section, method);
      expect_equilibrium(image, method);
      EXPECT_NEAR(factor_of(image, {.method = method}) / factor_of(section, {.method = method}), 1, 2e-3);
    }
  }
}

// On a circle no slices slide past each other, so any shear that balances the moments gives nearly one
// factor.
TEST(SlopePolylines, ShearOnTheChordsOfACircleGivesTheRigorousFactor) {
  for (const Executor& executor : all_executors()) {
    for (const Section& section : {uniform_slope(30, {20, 40, 0}), busy_slope(), equipped_slope()}) {
      const Result arc = analyze(executor, with_circle(section, {29, 22, 25}), {.method = Method::spencer});
      const Section chords = with_surface(section, arc.surface);
      const Result sheared = analyze(executor, chords, {.method = Method::janbu_sheared});
      EXPECT_NEAR(sheared.factor_of_safety / arc.factor_of_safety, 1, 0.02);
      EXPECT_GT(sheared.janbu_correction, 1.05);
      EXPECT_NEAR(factor_of(mirrored(chords), {.method = Method::janbu_sheared}), sheared.factor_of_safety,
                  1e-6);
    }
  }
}

TEST(SlopePolylines, ASurfaceOnABoundaryShearsTheWeakerSoil) {
  const auto at = [](double lift) {
    return factor_of(with_surface(seamed_slope(), {{22, 0}, {28, -1.4 + lift}, {49, 4.3 + lift}, {56, 12}}));
  };
  EXPECT_NEAR(at(0), at(-1e-4), 1e-3) << "on the roof";
  EXPECT_NEAR(at(-0.6), at(-0.5999), 1e-3) << "on the floor";
  EXPECT_GT(at(1e-4), 1.5 * at(0));
}

TEST(SlopePolylines, RefusesSurfacesThatCannotMove) {
  const auto given = [](const Polyline& surface, const Options& options = {}) {
    return [=] { analyze(Executor(), with_surface(uniform_slope(45, {20, 30, 0}), surface), options); };
  };
  EXPECT_THAT(given({{30, 0}, {36, 3}, {42, 2}, {50, 10}}), fails_with("surface[1] bends downwards by 36"));
  EXPECT_THAT(given({{26, 0}, {32, -8}, {44, 10}}), fails_with("surface[1] is a corner of 71"));
  EXPECT_THAT(given({{26, 0}, {27, -3}, {40, -2}, {52, 10}}), fails_with("cannot move"));
  EXPECT_THAT(given({{20, 0}, {35, -11}, {60, 10}}),
              fails_with("surface[1] is at y = -11, below base_elevation"));
  EXPECT_THAT(given({{30, 0}, {45, 8}}), fails_with("surface ends 2 under the ground at x = 45"));
  EXPECT_THAT(given({{10, 0}, {20, -1}, {50, 10}}), fails_with("comes out of the ground at x = 30"));
  EXPECT_THAT(given({{10, 20}, {50, 20}}), fails_with("does not pass under the ground"));
  EXPECT_THAT(given({{30, 0}, {50, 10}}, {.method = Method::bishop}), fails_with("holds only for circles"));
  EXPECT_NO_THROW(given({{54, 12}, {30.004, -0.003}})()) << "backwards, too long, and read from a drawing";
}

TEST(SlopePolylines, AVerticalFaceIsTheLimitOfALeaningOne) {
  Section drawn = uniform_slope(89.999, {20, 25, 20});
  drawn.layers.push_back({19, 30, 15, {{0, 0}, {30, 0}, {30.0001, 4}, {100, 5}}});
  drawn.piezometric_line = {{0, 3}, {100, 4}};
  drawn.water_unit_weight = 10;
  const double leaning = factor_of(drawn);
  drawn.ground[2].x = drawn.layers[1].top[2].x = 30;
  EXPECT_NEAR(factor_of(drawn), leaning, 2e-4);
  EXPECT_NEAR(factor_of(mirrored(drawn)), leaning, 2e-4);
  const Section cliff{.ground = {{0, 0}, {0, 10}, {40, 10}}, .layers = {{20, 50, 0}}};
  EXPECT_NEAR(50 / (factor_of(cliff) * 200), 0.261, 6e-4);
}

TEST(SlopePolylineSearch, AWeakSeamGovernsByDefault) {
  for (const Executor& executor : all_executors()) {
    const Result result = analyze(executor, seamed_slope());
    EXPECT_EQ(result.shape, SlipShape::polyline);
    EXPECT_EQ(result.method, Method::spencer);
    EXPECT_LT(result.factor_of_safety, 0.827);
    EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("reaches an end of the section")));
    const Result circles = on_circles(executor, seamed_slope());
    EXPECT_EQ(result.circle_factor, circles.factor_of_safety);
    EXPECT_EQ(result.circle.radius, circles.circle.radius);
    EXPECT_NEAR(factor_of(with_surface(seamed_slope(), result.surface)), result.factor_of_safety, 1e-6);

    const Result bishop = analyze(executor, mirrored(seamed_slope()), {.method = Method::bishop});
    EXPECT_EQ(bishop.factor_of_safety, circles.factor_of_safety);
    EXPECT_NEAR(bishop.polyline_factor, result.factor_of_safety, 1e-3);
    EXPECT_THAT(bishop.warnings, Contains(HasSubstr("no circle is over 2% less safe")));
  }
}

TEST(SlopePolylineSearch, FollowsAThinSeamOverAFold) {
  Section section = uniform_slope(35, {20, 30, 30});
  const Polyline roof{{0, -3}, {30, -3}, {37, -0.2}, {100, 0}};
  section.layers.push_back({18, 0, 6, roof});
  section.layers.push_back({22, 200, 40, roof});
  for (Point& point : section.layers[2].top) point.y -= 0.01;
  const double drawn =
      factor_of(with_surface(section, {{25, 0}, {30, -3}, {37, -0.2}, {41, height_at(roof, 41)}, {49, 10}}));
  const Result found = analyze(Executor(), section, {.min_depth = 3, .exit = Range{20, 28}});
  EXPECT_LT(found.factor_of_safety, drawn);
  EXPECT_NEAR(height_at(found.surface, 37), -0.205, 0.006);
  EXPECT_LE(found.exit.x, 28);
}

TEST(SlopePolylineSearch, ALightLineLoadDoesNotHideASmallSlide) {
  // A tall, gentle slope with a step that cannot stand.
  Section section{.ground = {{0, 0}, {20, 0}, {21, 3}, {30, 3}, {110, 25}, {150, 25}},
                  .layers = {{20, 3, 30}}};
  const double unloaded = analyze(Executor(), section).factor_of_safety;
  ASSERT_LT(unloaded, 1);
  section.line_loads = {{20.9, 0.5, 0}};
  EXPECT_NEAR(analyze(Executor(), section).factor_of_safety, unloaded, 0.01);
  section.line_loads = {{60, 400, 0}};
  EXPECT_THAT(analyze(Executor(), section, {.entry = Range{40, 80}}).warnings,
              Contains(HasSubstr("smallest that is tried at a line load")));
}

TEST(SlopePolylineSearch, ALineLoadActsLikeANarrowStrip) {
  Section section{.ground = {{0, 0}, {30, 0}, {38, 10}, {83, 10}},
                  .base_elevation = -2.6,
                  .layers = {{21, 29, 23.5}, {17, 39, 0, {{0, 0}, {83, 0}}}},
                  .strip_loads = {{41.5, 42.5, 360}}};
  const double spread = analyze(Executor(), section).factor_of_safety;
  section.strip_loads.clear();
  section.line_loads = {{42, 360, 0}};
  EXPECT_NEAR(analyze(Executor(), section).factor_of_safety / spread, 1, 0.1);
}

TEST(SlopePolylineSearch, APointForcePunchesOutNoSliver) {
  Section loaded = uniform_slope(45, {19, 60, 0});
  loaded.line_loads = {{55, 100, 0}};
  EXPECT_GT(analyze(Executor(), loaded).factor_of_safety, 0.75 * factor_of(loaded));
  Section anchored = uniform_slope(52, {19, 45, 0});
  const double unaided = factor_of(anchored);
  anchored.reinforcement = {{{30 + 2 / tan_deg(52), 2}, {45, -1}, 100, true}};
  EXPECT_GT(factor_of(anchored), 0.99 * unaided);
}

TEST(SlopePolylineSearch, ReinforcementPullsOnNoMassThatItPassesOver) {
  Section levee{.ground = {{0, 0}, {30, 0}, {40, 10}, {44, 10}, {45, 0}, {80, 0}}, .layers = {{20, 58, 24}}};
  levee.circle = Circle{31, 3, 2};
  const double unaided = factor_of(levee);
  levee.reinforcement = {{{44, 8}, {30, 5}, 100, true}};
  EXPECT_DOUBLE_EQ(factor_of(levee), unaided);
  levee.circle.reset();
  const double searched = analyze(Executor(), levee).factor_of_safety;
  EXPECT_GT(searched, 1);
  EXPECT_NEAR(analyze(Executor(), mirrored(levee)).factor_of_safety, searched, 1e-6);
}

// Spencer's factor is up to half as high again as Janbu's on these, and many of their neighbours have none.
TEST(SlopePolylineSearch, FollowsASeamUpASteepJoint) {
  for (const auto& [bend, run] : {std::pair{54.0, 4.0}, {54, 6}, {58, 3}, {62, 6}, {62, 10}, {70, 6}}) {
    Section section{.ground = {{0, 0}, {40, 0}, {55, 12}, {120, 12}}};
    const Polyline roof{{0, -1}, {bend, -1}, {bend + run, 14}, {120, 14}};
    section.layers = {{20, 40, 30}, {19, 0, 9, roof}, {20, 40, 30, roof}};
    for (Point& point : section.layers[2].top) point.y -= 0.02;
    const double drawn = factor_of(with_surface(section, {{38, 0}, {40, -1}, roof[1], roof[2]}));
    const Result found = analyze(Executor(), section);
    EXPECT_LT(found.factor_of_safety, 1.005 * drawn) << bend << " " << run;
    EXPECT_EQ(found.method, Method::spencer) << bend << " " << run;
  }
}

TEST(SlopePolylineSearch, WaterInACrackPushesOverNoSliverOfAVerticalFace) {
  const Section section{.ground = {{0, 0}, {20, 0}, {20, 3}, {40, 3}},
                        .layers = {{20, 22, 0}},
                        .water_unit_weight = 10,
                        .tension_crack = {2.5, 2}};
  const double level_slab = 22 * 1.0 / (10 * 2 * 2 / 2.0);
  const Result result = analyze(Executor(), section);
  EXPECT_LT(result.factor_of_safety, level_slab);
  EXPECT_GT(result.factor_of_safety, 0.5 * level_slab);
  EXPECT_THAT(result.warnings, Contains(HasSubstr("narrowest that is tried")));
}

// Only the water pushes, so the slab on the floor has the seam's cohesion times its length over that thrust.
TEST(SlopePolylineSearch, ACrackThatJustReachesASeamFreesASlab) {
  for (const double start : {0.0, -1.7, -4.1, -6.3}) {
    Section section{
        .ground = {{start, 0}, {30, 0}, {38, 10}, {80, 10}},
        .layers = {{20, 150, 0}, {18, 9, 0, {{start, 2.2}, {80, 2.2}}}, {20, 150, 0, {{start, 2}, {80, 2}}}},
        .water_unit_weight = 10,
        .tension_crack = {5, 5}};
    const double by_hand = 9 * 4 / (10 * 5 * 5 / 2.0);
    const Section slab = with_surface(section, {{31.6, 2}, {35.6, 2}});
    for (const Section& facing : {slab, mirrored(slab)})
      EXPECT_NEAR(factor_of(facing, {.method = Method::janbu_simplified}), by_hand, 1e-4);
    EXPECT_NEAR(analyze(Executor(), section).factor_of_safety / by_hand, 0.97, 0.03) << start;
  }
}

// HOTLOOP_SLOPE_SECTIONS=100 makes this a thorough check of a change to the search.
TEST(SlopePolylineSearch, RandomWalksFindNothingLower) {
  const char* wanted = std::getenv("HOTLOOP_SLOPE_SECTIONS");
  const std::uint64_t sections = wanted != nullptr ? std::stoull(wanted) : random_sections / 8;
  std::uint64_t matched = 0;
  for (std::uint64_t seed = 1000; seed < 1000 + sections; ++seed) {
    const Section section = random_seam_section(seed);
    // A skin of the seam, where that comes out of the face, would hide what the search is for.
    const auto [lowest, highest] = std::ranges::minmax(section.ground, {}, &Point::y);
    const double min_depth = 0.15 * (highest.y - lowest.y);
    // With a method named, no squeezed block can stand in for a polyline that was missed.
    const Result found = analyze(Executor(), section, {.method = Method::bishop, .min_depth = min_depth});
    const double searched = std::fmin(found.polyline_factor, found.circle_factor);
    const double walked = lowest_by_random_walks(section, min_depth, wanted != nullptr ? 500'000 : 30'000);
    if (wanted != nullptr) std::cout << concat("seed ", seed, ": ", searched, " against ", walked, "\n");
    EXPECT_LT(searched, 1.01 * walked) << "seed " << seed;
    matched += walked < 1.1 * searched ? 1 : 0;
  }
  EXPECT_GE(matched, sections / 2) << "the walks are too weak to show anything";
}

// Here polylines have a root near 0.5, one near 0.59, or both, and a few more slices change which is found.
TEST(SlopePolylineSearch, AHigherRootDoesNotHideALowerOne) {
  for (const double min_depth : {0.78, 0.8, 0.82, 0.84859, 0.88, 0.92})
    EXPECT_LT(analyze(Executor(), random_seam_section(1004), {.min_depth = min_depth}).factor_of_safety, 0.53)
        << min_depth;
}

TEST(SlopePolylineSearch, APolylineThatSpencerCannotSolveIsNotTakenForSafe) {
  // A clay bank that spreads on a thin, soft layer.
  Section section = uniform_slope(25, {20, 40, 0});
  section.layers.push_back({17, 15, 0, {{0, 0}, {100, 0}}});
  section.base_elevation = -1;
  const Result result = analyze(Executor(), section);
  EXPECT_LT(result.factor_of_safety, 0.96 * result.circle_factor);
  EXPECT_EQ(result.method, Method::janbu_sheared);
  EXPECT_NEAR(factor_of(with_surface(section, result.surface), {.method = result.method}),
              result.factor_of_safety, 1e-6);
  EXPECT_THAT(analyze(Executor(), section, {.method = Method::spencer}).warnings,
              Contains(HasSubstr("that of janbu_sheared")));
}

// By Spencer's method alone, some polylines are a fifth under the circle, which is within 4% of the truth.
TEST(SlopePolylineSearch, UndrainedClayStaysNearItsCircle) {
  for (const Executor& executor : all_executors()) {
    for (const double degrees : {20, 30, 45, 53, 60, 75}) {
      for (const Options& options : {Options(), Options{.method = Method::morgenstern_price}}) {
        const Result result = analyze(executor, uniform_slope(degrees, {20, 40, 0}), options);
        EXPECT_GT(result.factor_of_safety, 0.91 * result.circle_factor) << degrees;
      }
    }
  }
}

}  // namespace
}  // namespace hotloop::slope::testing
