#include <cmath>

#include "hotloop/io/json.hpp"
#include "hotloop/io/json_writer.hpp"
#include "hotloop/io/svg.hpp"
#include "support/executors.hpp"

namespace hotloop::io {
namespace {

using hotloop::testing::fails_with;
using ::testing::HasSubstr;

TEST(Json, ParsesWhatEditorsSave) {
  const Json parsed = parse_json(
      "\xEF\xBB\xBF{\"a\": [1, -2, 2.5, null, true], // note\r\n \"b\": {\"c\": \"\\u00e9\"}}\r\n", "j");
  EXPECT_EQ(parsed.dump(), R"({"a":[1,-2,2.5,null,true],"b":{"c":"é"}})");
}

TEST(Json, ErrorsGiveLineAndColumn) {
  const auto refuses = [](const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { parse_json(text, "j", 10); }, fails_with(cause));
  };
  refuses("{\n \"a\": 1,\n}", "j, line 12, column 1: not valid JSON: unexpected '}'");
  refuses("[1, NaN]", "line 10, column 5: not valid JSON: invalid literal");
  refuses("[1e999]", "number overflow");
  refuses("{\"a\": 1, \"a\": 2}", "column 12: the key 'a' occurs twice");
  refuses(std::string(1'000'000, '['), "column 65: nested deeper than the limit of 64");
  refuses(std::string("[1]\0[2]", 7), "NUL");
  refuses(std::string("[1]\0", 4), "NUL");
  refuses("[1", "unexpected end of input");
  refuses(" ", "is empty");
}

TEST(Json, WritesValidTextInOrder) {
  const Array values = Array(std::vector<float>{0.1F, NAN, 3, -INFINITY}).reshape({2, 2}).transposed();
  const JsonValue object =
      JsonValue::object({{"z", "a\"\n\xE9"}, {"a", INT64_MAX}, {"ok", true}, {"shape", values.shape()}})
          .set("v", values);
  EXPECT_EQ(object.text(),
            "{\"z\": \"a\\\"\\n\uFFFD\", \"a\": 9223372036854775807, \"ok\": true, \"shape\": [2, 2], \"v\": "
            "[[0.1, 3], [null, null]]}");
}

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
