#include "hotloop/plot/svg.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace hotloop::io {
namespace {

using ::testing::HasSubstr;

TEST(Svg, TextStaysText) {
  svg::Document document(10, 10);
  document.text({1, 2}, "<b>&\"\x1B\xE9 é\uFFFF", {.colour = "\"/><script"});
  EXPECT_THAT(document.str(), HasSubstr(">&lt;b&gt;&amp;&quot; \uFFFD é\uFFFD</text>"));
  EXPECT_THAT(document.str(), ::testing::Not(HasSubstr("<script")));
}

TEST(Svg, TicksAreRound) {
  const auto labels = [](double from, double to) {
    std::string text;
    for (const svg::Tick& tick : svg::round_ticks(from, to)) text += tick.label + " ";
    return text;
  };
  EXPECT_EQ(labels(0, 0.6), "0 0.1 0.2 0.3 0.4 0.5 0.6 ");
  EXPECT_EQ(labels(110, -7), "0 20 40 60 80 100 ");
  EXPECT_EQ(labels(3, 3), "3 ");
}

TEST(Svg, LinesBreakAtGapsAndHeatMapsStartAtTheBottom) {
  svg::Document document(20, 20);
  document.polyline(std::vector<svg::Point>{{0, 0}, {1, 1}, {2, NAN}, {3, 3}, {4, 4}}, {});
  svg::draw_heat_map(document, {0, 0, 20, 20}, Array(std::vector<double>{0, 0, NAN, 1}).reshape({2, 2}),
                     {0, 1});
  EXPECT_THAT(document.str(), HasSubstr("M0 0L1 1M3 3L4 4"));
  EXPECT_THAT(document.str(), HasSubstr(R"(d="M0 10h20v10h-20z" fill="#440154")"));
  EXPECT_THAT(document.str(), HasSubstr(R"(d="M0 0h10v10h-10z" fill="#dddddd")"));
  EXPECT_THAT(document.str(), HasSubstr(R"(d="M10 0h10v10h-10z" fill="#fde725")"));
}

}  // namespace
}  // namespace hotloop::io
